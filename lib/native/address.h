/* SPDX-License-Identifier: MIT */
/* Between the API's addresses and the stack's. */
#ifndef TW_NATIVE_ADDRESS_H
#define TW_NATIVE_ADDRESS_H

#include "native/public.h"

static inline struct tickwire_address tw_local_address(const struct tw_tuple *tuple)
{
	return (struct tickwire_address){ .port = tuple->local_port, .ip = tuple->local.v4 };
}

static inline struct tickwire_address tw_remote_address(const struct tw_tuple *tuple)
{
	return (struct tickwire_address){ .port = tuple->remote_port, .ip = tuple->remote.v4 };
}

static inline struct tw_addr tw_addr_of(const struct tickwire_address *address)
{
	return (struct tw_addr){ address->ip };
}

/* For messages. A port of 0 is left out. */
struct tw_address_text {
	char text[TICKWIRE_ADDRESS_TEXT];
};

struct tw_address_text tw_address_text(struct tw_addr addr, __be16 port);

/* Returns 0 if there is an address, of a kind that is known. Explains. */
int tw_address_check(const struct tickwire_address *address);

#endif
