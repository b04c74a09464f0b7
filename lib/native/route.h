/* SPDX-License-Identifier: MIT */
/* Which device, and which neighbour on its cable, leads to an address. */
#ifndef TW_NATIVE_ROUTE_H
#define TW_NATIVE_ROUTE_H

#include "native/state.h"

#define TW_MAX_ROUTES 256

struct tw_route {
	struct tw_addr network;
	__be32 mask;
	struct tw_addr gateway; /* "any" on the device's own cable */
	struct tw_device *device;
};

/* Longest prefix first, and otherwise in the order in which they came. */
struct tw_routes {
	uint32_t count;
	/* The least network that holds all but the default routes. */
	struct tw_addr near;
	__be32 near_mask;
	struct tw_route list[TW_MAX_ROUTES];
};

/* It replaces the device's route to the same network. Explains. */
int tw_route_add(struct tickwire_context *context, struct tw_device *device, struct tw_addr network,
		 unsigned int prefix, struct tw_addr gateway);

/* Through `device`, or through any if that is NULL. */
static inline const struct tw_route *tw_route_find(const struct tickwire_context *context,
						   const struct tw_device *device,
						   struct tw_addr to)
{
	const struct tw_route *route = context->routes->list;

	for (uint32_t left = context->routes->count; left; left--, route++)
		if ((to.v4 & route->mask) == route->network.v4 &&
		    (!device || route->device == device))
			return route;
	return NULL;
}

/* If so, it is another host, and only default routes lead to it. */
static inline bool tw_route_is_far(struct tw_addr near, __be32 near_mask, struct tw_addr to)
{
	return ((to.v4 ^ near.v4) & near_mask) && (uint8_t)to.v4 && !tw_is_odd_source(to);
}

static inline struct tw_addr tw_route_next_hop(const struct tw_route *route, struct tw_addr to)
{
	return tw_addr_is_any(route->gateway) ? to : route->gateway;
}

/* Whether a packet may be sent there: to one host, which is not the context itself. */
static inline bool tw_is_other_host(const struct tickwire_context *context, struct tw_addr to)
{
	for (uint32_t number = 0; number < context->device_count; number++)
		if (tw_addr_equal(to, context->devices[number]->address) ||
		    tw_addr_equal(to, context->devices[number]->broadcast))
			return false;
	return !tw_addr_is_any(to) && !tw_is_odd_source(to);
}

/* Makes every stream look up its next hop again. */
static inline void tw_hops_changed(struct tickwire_context *context)
{
	context->hop_version = context->hop_version + 1 ?: 1;
}

#endif
