/* SPDX-License-Identifier: MIT */
/*
 * Talking to the module's generic netlink family. Calls return 0 or a negative errno, which is
 * -ENOENT without the module, -EPROTO with one of another version and -ECONNREFUSED
 * without netlink.
 */
#ifndef TW_TOOLS_MODULE_H
#define TW_TOOLS_MODULE_H

#include <net/if.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "uapi/layout.h"
#include "uapi/netlink.h"

struct nl_msg;
struct tw_diagnosis;

struct module {
	struct nl_sock *netlink;
	int family;
};

/* The attributes of one answer. Those that it lacks are 0 or empty. */
struct facts {
	uint32_t number[TW_ATTR_COUNT];
	char interface[IF_NAMESIZE]; /* these three can hold any bytes at all */
	char bus[32];
	char serial[32];
};

struct port_list {
	size_t count;
	struct facts port[TW_MAX_PORTS]; /* in the order of their cards and numbers */
};

/* Close it even if this fails. */
int module_open(struct module *module);
void module_close(struct module *module);
/* Starts a capture that lasts until `module` is closed, or gets its newest counts. */
int module_capture(struct module *module, unsigned int ifindex, struct facts *counts);

/* Calls `take` for each answer to one of the dumps of uapi/netlink.h. */
int ask_module(int command, int (*take)(struct nl_msg *message, void *argument), void *argument);
/* Works with a module of another version too. One that is too old to say gives 0. */
int ask_abi(uint32_t *abi);
int list_ports(struct port_list *list);
/* `name` is an interface, or such as exanic0:1. NULL, after saying so, if there is no such port. */
const struct facts *find_port(const struct port_list *list, const char *name, const char *command);

/* For an error of these calls or of the device; -ENODEV for no port, and -ENXIO for no device. */
struct tw_diagnosis module_diagnose(int error);
/* Says that, and returns EXIT_FAILURE. */
int module_failure(const char *command, int error);

#endif
