/* SPDX-License-Identifier: MIT */
#ifndef EMU_LOGIC_CATALOG_H
#define EMU_LOGIC_CATALOG_H

#include <tickwire/logic.h>

extern const struct tw_logic logic_none;
extern const struct tw_logic logic_trigger;
extern const struct tw_logic logic_stac_t0;
extern const struct tw_logic logic_price_rule;

/* Takes a built-in name or a shared object's path. Fails with cause and cure in `error`. */
bool logic_find(const char *name, struct tw_logic *logic, char *error, size_t error_bytes);
/* Copies what the plug-in `name` defines, in whichever revision of the interface. */
bool logic_import(const char *name, const struct tw_logic *defined, struct tw_logic *logic,
		  char *error, size_t error_bytes);

#endif
