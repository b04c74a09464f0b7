/* SPDX-License-Identifier: MIT */
#ifndef TW_BASE_ZERO_H
#define TW_BASE_ZERO_H

#include <stdbool.h>
#include <stddef.h>

static inline bool tw_bytes_are_zero(const void *start, size_t bytes)
{
	for (const unsigned char *at = start; bytes; bytes--)
		if (*at++)
			return false;
	return true;
}

/* A reserved member can be given a meaning later only if it is refused now. */
#define tw_is_zero(member) tw_bytes_are_zero(&(member), sizeof(member))

#endif
