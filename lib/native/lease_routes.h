/* SPDX-License-Identifier: MIT */
#ifndef TW_NATIVE_LEASE_ROUTES_H
#define TW_NATIVE_LEASE_ROUTES_H

#include "native/lease.h"

/*
 * Fills in the routes of Linux's main table that lead through this interface. If there are too
 * many, those with the longest prefixes are left out.
 */
int tw_lease_read_routes(struct tw_lease *lease, uint32_t ifindex);

#endif
