// SPDX-License-Identifier: MIT
#include "native/route.h"

#include "native/address.h"
#include "native/device.h"

static __be32 mask_of(unsigned int prefix)
{
	return prefix ? tw_be32(~0U << (32 - prefix)) : 0;
}

static void widen_near(struct tw_routes *routes, struct tw_addr network, __be32 mask)
{
	uint32_t unlike = tw_be32(network.v4 ^ routes->near.v4);

	routes->near_mask &= mask & mask_of(unlike ? __builtin_clz(unlike) : 32);
}

/* A device's own two addresses are near too, whether or not a route has them. */
static void find_near(struct tw_routes *routes)
{
	routes->near = routes->list[0].device->address;
	routes->near_mask = mask_of(32);
	for (const struct tw_route *route = routes->list; route < routes->list + routes->count;
	     route++) {
		widen_near(routes, route->device->address, mask_of(route->device->prefix));
		if (route->mask)
			widen_near(routes, route->network, route->mask);
	}
}

int tw_route_add(struct tickwire_context *context, struct tw_device *device, struct tw_addr network,
		 unsigned int prefix, struct tw_addr gateway)
{
	const struct tw_route route = {
		{ network.v4 & mask_of(prefix) }, mask_of(prefix), gateway, device
	};
	struct tw_routes *routes = context->routes;
	uint32_t at = 0;

	tw_hops_changed(context);
	for (; at < routes->count && tw_be32(routes->list[at].mask) >= tw_be32(route.mask); at++) {
		struct tw_route *old = &routes->list[at];

		if (old->device == device && old->mask == route.mask &&
		    tw_addr_equal(old->network, route.network)) {
			*old = route;
			return 0;
		}
	}
	if (routes->count == TW_MAX_ROUTES)
		return tw_raw_fail(ENOSPC, "a context has at most %d routes. Use shorter prefixes",
				   TW_MAX_ROUTES);
	memmove(&routes->list[at + 1], &routes->list[at], (routes->count++ - at) * sizeof(route));
	routes->list[at] = route;
	find_near(routes);
	return 0;
}

static int add(struct tickwire_context *context, int number, struct tw_addr network,
	       unsigned int prefix, struct tw_addr gateway)
{
	const struct tw_route *way;

	if ((uint32_t)number >= context->device_count)
		return tw_raw_fail(ENODEV, "the context has no device %d. Add it first", number);
	if (prefix > 32)
		return tw_raw_fail(EINVAL, "the prefix cannot be %u. Give at most 32", prefix);
	way = tw_route_find(context, context->devices[number], gateway);
	if (!tw_addr_is_any(gateway) &&
	    (!way || !tw_addr_is_any(way->gateway) || !tw_is_other_host(context, gateway)))
		return tw_raw_fail(
			ENETUNREACH,
			"the gateway %s is no host on the cable of device %d. Choose one "
			"in its subnet",
			tw_address_text(gateway, 0).text, number);
	return tw_route_add(context, context->devices[number], network, prefix, gateway);
}

TW_EXPORT int tickwire_add_route(struct tickwire_context *context, int device,
				 const struct tickwire_address *network, unsigned int prefix,
				 const struct tickwire_address *gateway)
{
	static const struct tickwire_address none;
	int error;

	gateway = gateway ?: &none;
	error = tw_address_check(network) ?: tw_address_check(gateway) ?: tw_enter(context);
	if (error)
		return error;
	return tw_leave(context,
			add(context, device, tw_addr_of(network), prefix, tw_addr_of(gateway)));
}
