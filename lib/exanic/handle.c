// SPDX-License-Identifier: MIT
/* A card's handle, and what can be asked of it. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "exanic/internal.h"

#define NAME_BYTES sizeof("exanic4294967295")

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the list and the counts */
static struct tw_exanic *handles;

const char *exanic_get_last_error(void)
{
	return tw_raw_error();
}

void *tw_exanic_allocate(size_t bytes)
{
	void *memory = calloc(1, bytes);

	if (!memory)
		tw_raw_explain("out of memory. Free some, and try again");
	return memory;
}

static const char *card_name(const struct tw_raw_card_info *info, char name[NAME_BYTES])
{
	snprintf(name, NAME_BYTES, "exanic%u", info->number);
	return name;
}

static struct tw_exanic *find(const char *name)
{
	struct tw_exanic *handle = handles;
	char own[NAME_BYTES];

	while (handle && strcmp(card_name(&handle->info, own), name) != 0)
		handle = handle->next;
	return handle;
}

/* The raw API takes the names of ports too, but a handle is a card's. */
static int open_card(struct tw_exanic *handle, const char *name)
{
	char own[NAME_BYTES];
	void *registers;

	if (tw_raw_open(name, &handle->card) < 0)
		return -1;
	tw_raw_describe(handle->card, &handle->info);
	if (strcmp(card_name(&handle->info, own), name) != 0)
		return tw_raw_fail(1, "\"%s\" is not a card's name. Use \"%s\"", name, own);
	if (tw_raw_window(handle->card, TW_RAW_CARD_REGISTERS, &registers) < 0)
		return -1;
	handle->public = (exanic_t){ .registers = registers, .tick_hz = handle->info.tick_rate };
	return 0;
}

static void destroy(struct tw_exanic *handle)
{
	tw_raw_close(handle->card);
	free(handle);
}

static struct tw_exanic *create(const char *name)
{
	struct tw_exanic *handle = tw_exanic_allocate(sizeof(*handle));

	if (!handle)
		return NULL;
	if (open_card(handle, name)) {
		destroy(handle);
		return NULL;
	}
	handle->next = handles;
	handles = handle;
	return handle;
}

exanic_t *exanic_acquire_handle(const char *device_name)
{
	const char *name = device_name ?: "";
	struct tw_exanic *handle;

	pthread_mutex_lock(&lock);
	handle = find(name) ?: create(name);
	if (handle)
		handle->count++;
	pthread_mutex_unlock(&lock);
	return handle ? &handle->public : NULL;
}

void exanic_retain_handle(exanic_t *exanic)
{
	pthread_mutex_lock(&lock);
	tw_exanic(exanic)->count++;
	pthread_mutex_unlock(&lock);
}

void exanic_release_handle(exanic_t *exanic)
{
	struct tw_exanic **link = &handles;

	pthread_mutex_lock(&lock);
	while (*link && *link != tw_exanic(exanic))
		link = &(*link)->next;
	if (*link && !--(*link)->count) {
		*link = (*link)->next;
		destroy(tw_exanic(exanic));
	}
	pthread_mutex_unlock(&lock);
}

static void *window(exanic_t *exanic, enum tw_raw_window which)
{
	void *start;

	return tw_raw_window(tw_exanic(exanic)->card, which, &start) < 0 ? NULL : start;
}

volatile uint32_t *exanic_get_devkit_registers(exanic_t *exanic)
{
	return window(exanic, TW_RAW_LOGIC_REGISTERS);
}

char *exanic_get_devkit_memory(exanic_t *exanic)
{
	return window(exanic, TW_RAW_LOGIC_MEMORY);
}

volatile uint32_t *exanic_get_extended_devkit_registers(exanic_t *exanic)
{
	tw_raw_explain("BAR 1 of exanic%u, if it has one, is kept for the driver. Put the logic's "
		       "registers in the ordinary window",
		       tw_exanic(exanic)->info.number);
	return NULL;
}

char *exanic_get_extended_devkit_memory(exanic_t *exanic)
{
	return window(exanic, TW_RAW_LOGIC_EXTRA_MEMORY);
}

/* An index that is too large must not wrap around to a register that exists. */
static uint32_t offset_of(int reg)
{
	return tw_min((uint32_t)reg, UINT32_MAX / 4) * 4;
}

uint32_t exanic_register_read(exanic_t *exanic, int reg)
{
	uint32_t value = UINT32_MAX;

	tw_raw_read_register(tw_exanic(exanic)->card, offset_of(reg), &value);
	return value;
}

void exanic_register_write(exanic_t *exanic, int reg, uint32_t val)
{
	tw_raw_write_register(tw_exanic(exanic)->card, offset_of(reg), val);
}

exanic_hardware_id_t exanic_get_hw_type(exanic_t *exanic)
{
	return tw_exanic(exanic)->info.board_kind;
}

exanic_function_id_t exanic_get_function_id(exanic_t *exanic)
{
	return tw_exanic(exanic)->info.image_kind;
}

uint32_t exanic_get_caps(exanic_t *exanic)
{
	return tw_exanic(exanic)->info.abilities;
}

int exanic_get_num_ports(exanic_t *exanic)
{
	return (int)tw_exanic(exanic)->info.ports;
}

int exanic_get_mac_addr(exanic_t *exanic, int port, uint8_t *mac)
{
	struct tw_raw_port_info info;

	if (tw_raw_describe_port(tw_exanic(exanic)->card, port, &info))
		return -1;
	memcpy(mac, info.mac, sizeof(info.mac));
	return 0;
}

static int give_name(char *to, size_t room, const char *name)
{
	size_t bytes = strlen(name) + 1;

	if (bytes > room)
		return tw_raw_fail(1, "no room for \"%s\". Give a buffer of %zu bytes", name,
				   bytes);
	memcpy(to, name, bytes);
	return 0;
}

int exanic_get_interface_name(exanic_t *exanic, int port, char *name, size_t len)
{
	struct tw_raw_port_info info;

	if (tw_raw_describe_port(tw_exanic(exanic)->card, port, &info))
		return -1;
	return give_name(name, len, info.interface);
}

int exanic_find_port_by_interface_name(const char *name, char *device, size_t len, int *port)
{
	struct tw_raw_card_info info;
	struct tw_raw_card *card;
	char own[NAME_BYTES];
	int number = tw_raw_open(name, &card);

	if (number < 0)
		return -1;
	tw_raw_describe(card, &info);
	tw_raw_close(card);
	*port = number;
	return give_name(device, len, card_name(&info, own));
}
