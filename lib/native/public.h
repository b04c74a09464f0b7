/* SPDX-License-Identifier: MIT */
#ifndef TW_NATIVE_PUBLIC_H
#define TW_NATIVE_PUBLIC_H

#include "base/compiler.h"
#include "raw/internal.h"
#include "tickwire/tickwire.h"

/* Checking the arguments of the calls that <tickwire/tickwire.h> declares. */
static inline bool tw_all_zero(const void *data, size_t bytes)
{
	uint8_t bits = 0;

	for (size_t at = 0; at < bytes; at++)
		bits |= ((const uint8_t *)data)[at];
	return !bits;
}

/* Whether the caller has cleared a structure's room for growth. */
#define tw_reserved_clear(structure) \
	tw_all_zero((structure)->reserved, sizeof((structure)->reserved))

static inline int tw_fail_null(const char *what)
{
	return tw_raw_fail(EINVAL, "the %s is NULL. Pass one", what);
}

static inline int tw_fail_unknown(const char *what)
{
	return tw_raw_fail(
		EINVAL,
		"the %s has a flag or a reserved member that this library does not know. "
		"Clear the structure first, or use a later library",
		what);
}

#endif
