/* SPDX-License-Identifier: MIT */
/* What the calls on lists of struct tickwire_io share. */
#ifndef TW_NATIVE_ITEMS_H
#define TW_NATIVE_ITEMS_H

#include "native/connection.h"

/* Returns the item's result. The connection is in focus. */
typedef int32_t tw_item_step(struct tickwire_context *context, struct tw_endpoint *endpoint,
			     struct tickwire_io *item);

struct tw_item_call {
	tw_item_step *step;
	uint32_t flags; /* that an item may have */
	bool sends;
};

TW_INLINE int32_t tw_do_item(struct tickwire_context *context, struct tickwire_io *item,
			     struct tw_item_call call)
{
	struct tw_endpoint *endpoint = tw_endpoint_of(context, item->stream);

	if (tw_unlikely(!endpoint))
		return -EBADF;
	if (tw_unlikely((item->flags & ~call.flags) | item->reserved))
		return -EINVAL;
	if (tw_likely(endpoint->kind == TW_ENDPOINT_CONNECTION))
		return tw_use(context, endpoint) ? call.step(context, endpoint, item) : -ENOMEM;
	if (endpoint->kind != TW_ENDPOINT_REQUEST)
		return -EINVAL;
	endpoint->starved |= call.sends;
	return -(endpoint->error ?: EAGAIN);
}

/* `call` is a constant. */
TW_INLINE int tw_do_items(struct tickwire_context *context, struct tickwire_io *items,
			  unsigned int count, struct tw_item_call call)
{
	int error = tw_enter_with(context, items, count), done = 0;

	if (error)
		return error;
	if (call.sends)
		tw_read_clock(context);
	for (struct tickwire_io *item = items; count; count--, item++) {
		item->result = tw_do_item(context, item, call);
		done += item->result >= 0;
	}
	return tw_leave(context, done);
}

#endif
