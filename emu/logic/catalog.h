/* SPDX-License-Identifier: MIT */
#ifndef EMU_LOGIC_CATALOG_H
#define EMU_LOGIC_CATALOG_H

#include "logic/logic.h"

extern const struct logic logic_none;
extern const struct logic logic_trigger;

/* Takes a built-in name or a shared object's path. Returns NULL with the reason in `error`. */
const struct logic *logic_find(const char *name, char *error, size_t error_bytes);

#endif
