/* SPDX-License-Identifier: MIT */
/* The parts of `tickwire config`. */
#ifndef TW_TOOLS_CONFIG_H
#define TW_TOOLS_CONFIG_H

#include "../module.h"

#define CONFIG_COMMAND "tickwire config"

/* What is set to on or off. All but the first are ethtool's private flags, under their names. */
struct toggle {
	const char *name;
	enum tw_genl_attribute needs; /* an offload's engine, and otherwise 0 */
};

/* Ends with a NULL name. */
extern const struct toggle toggles[];

/* Shows the ports from `first` to before `end`, with their cards. Returns the exit status. */
int show_ports(const struct facts *first, const struct facts *end, bool as_json);

#endif
