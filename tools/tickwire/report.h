/* SPDX-License-Identifier: MIT */
/* What `tickwire stat` knows, as JSON. docs/usage.md describes the fields. */
#ifndef TW_TOOLS_REPORT_H
#define TW_TOOLS_REPORT_H

#include <json-c/json.h>

#include "stack/map.h"
#include "stacks.h"

/* Reads the arena without its lock, and without trusting it. */
json_object *report_stack(const struct stack_entry *entry, const struct tw_stack *stack);

/* Prints an array of such reports for people. */
void print_reports(json_object *stacks);

#endif
