/* SPDX-License-Identifier: MIT */
/*
 * The libexanic interface, over <tickwire/raw.h>. Link with -lexanic. docs/raw.md is the manual.
 * A call that fails returns NULL or -1, and exanic_get_last_error() gives cause and cure.
 */
#ifndef EXANIC_EXANIC_H
#define EXANIC_EXANIC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "pcie_if.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct exanic {
	volatile uint32_t *registers; /* BAR 0 */
	uint32_t tick_hz;
} exanic_t;

const char *exanic_get_last_error(void);

/* "exanic0", "exanic1" and so on. A process has one counted handle for each card. */
exanic_t *exanic_acquire_handle(const char *device_name);
void exanic_retain_handle(exanic_t *exanic);
void exanic_release_handle(exanic_t *exanic);

volatile uint32_t *exanic_get_devkit_registers(exanic_t *exanic);
char *exanic_get_devkit_memory(exanic_t *exanic);
volatile uint32_t *exanic_get_extended_devkit_registers(exanic_t *exanic);
char *exanic_get_extended_devkit_memory(exanic_t *exanic);

/* `reg` is the offset in BAR 0, divided by 4. Outside the BAR, reading gives all ones. */
uint32_t exanic_register_read(exanic_t *exanic, int reg);
void exanic_register_write(exanic_t *exanic, int reg, uint32_t val);

exanic_hardware_id_t exanic_get_hw_type(exanic_t *exanic);
exanic_function_id_t exanic_get_function_id(exanic_t *exanic);
uint32_t exanic_get_caps(exanic_t *exanic);
int exanic_get_num_ports(exanic_t *exanic);

/* `mac` gets 6 bytes. */
int exanic_get_mac_addr(exanic_t *exanic, int port, uint8_t *mac);
int exanic_get_interface_name(exanic_t *exanic, int port, char *name, size_t len);
int exanic_find_port_by_interface_name(const char *name, char *device, size_t len, int *port);

#ifdef __cplusplus
}
#endif

#endif
