/* SPDX-License-Identifier: MIT */
/* What a flow is called in messages, and as a file. */
#ifndef TW_TOOLS_FLOW_NAMES_H
#define TW_TOOLS_FLOW_NAMES_H

#include <stdbool.h>
#include <tickwire/mirror.h>

struct flow_name {
	char chars[160];
};

/* 10.0.0.1:80>10.0.0.2:5000, with IPv6 addresses in brackets. */
struct flow_name flow_label(const struct tw_mirror_flow *flow);
/* 10.0.0.1.80-10.0.0.2.5000, and then .NUMBER unless that is 0. */
struct flow_name flow_file_name(const struct tw_mirror_flow *flow, uint64_t number);
bool is_flow_file_name(const char *name);

#endif
