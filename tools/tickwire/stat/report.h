/* SPDX-License-Identifier: MIT */
/* What `tickwire stat` knows, as JSON. docs/stat.md describes the fields. */
#ifndef TW_TOOLS_REPORT_H
#define TW_TOOLS_REPORT_H

#include "../json.h"
#include "../stacks.h"
#include "processes.h"
#include "stack/map.h"
#include "tables.h"

/* Reads the arena without its lock, and without trusting it. */
json_object *report_stack(const struct stack_entry *entry, const struct tw_stack *stack);

/*
 * An array, with an object for each process. `stacks` is an array of the reports above, in whose
 * sockets it notes who holds them.
 */
json_object *report_processes(const struct process *list, const struct table *table,
			      json_object *stacks);

/* Adds an object to the array for each port that a native context holds. Returns 0 or -errno. */
int report_leases(json_object *leases);

/* An array, with an object for each of the driver's interfaces in this namespace. */
json_object *report_ports(void);

/* Prints the object of all such arrays for people, with TCP's figures if `info`. */
void print_reports(json_object *all, bool info);

#endif
