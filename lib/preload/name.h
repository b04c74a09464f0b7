/* SPDX-License-Identifier: MIT */
/* IPv4 socket addresses, in their own form or mapped into IPv6's. */
#ifndef TW_PRELOAD_NAME_H
#define TW_PRELOAD_NAME_H

#include <netinet/in.h>
#include <string.h>

#include "stack/api.h"

/* Linux accepts an IPv6 name without its scope, as RFC 2133 had it. */
#define TW_NAME6_LEAST offsetof(struct sockaddr_in6, sin6_scope_id)

struct tw_name {
	struct tw_addr addr;
	__be16 port;
	sa_family_t family; /* as it was written; AF_UNSPEC if it is no IPv4 name */
};

/* IPv6's wildcard counts only if `local`: as a destination it means IPv6's loopback. */
static inline struct tw_name tw_name_read(const void *name, socklen_t bytes, bool local)
{
	const struct sockaddr_in6 *six = name;
	const struct sockaddr_in *four = name;

	if (!name || bytes < sizeof(*four) || bytes > sizeof(struct sockaddr_storage))
		return (struct tw_name){ 0 };
	if (tw_likely(four->sin_family == AF_INET))
		return (struct tw_name){ { four->sin_addr.s_addr }, four->sin_port, AF_INET };
	if (six->sin6_family == AF_INET6 && bytes >= TW_NAME6_LEAST &&
	    (IN6_IS_ADDR_V4MAPPED(&six->sin6_addr) ||
	     (local && IN6_IS_ADDR_UNSPECIFIED(&six->sin6_addr))))
		return (struct tw_name){ { six->sin6_addr.s6_addr32[3] },
					 six->sin6_port,
					 AF_INET6 };
	return (struct tw_name){ 0 };
}

static inline sa_family_t tw_family(struct tw_handle handle)
{
	return handle.sock->shared.options.flags & TW_OPTION_INET6 ? AF_INET6 : AF_INET;
}

/* Writes as much as fits in `*bytes`, and leaves the whole length there. */
static inline void tw_name_write(struct tw_name from, void *name, socklen_t *bytes)
{
	if (tw_likely(from.family == AF_INET)) {
		struct sockaddr_in four = { AF_INET, from.port, { from.addr.v4 }, { 0 } };

		if (tw_likely(*bytes >= sizeof(four)))
			memcpy(name, &four, sizeof(four));
		else
			memcpy(name, &four, *bytes);
		*bytes = sizeof(four);
	} else {
		struct sockaddr_in6 six = {
			.sin6_family = AF_INET6,
			.sin6_port = from.port,
			.sin6_addr.s6_addr32 = { 0, 0, tw_be32(0xffff), from.addr.v4 },
		};

		memcpy(name, &six, tw_min((size_t)*bytes, sizeof(six)));
		*bytes = sizeof(six);
	}
}

#endif
