// SPDX-License-Identifier: MIT
/* A card's port has left the namespace or the machine, and the lease has ended for good. */
#include "native/card.h"
#include "native/connection.h"

static bool has_other_device(const struct tickwire_context *context, const struct tw_device *device)
{
	for (uint32_t number = 0; number < context->device_count; number++) {
		const struct tw_device *other = context->devices[number];

		if (other != device && !(other->card && other->card->lost))
			return true;
	}
	return false;
}

static bool hears_only(const struct tickwire_context *context, const struct tw_endpoint *endpoint,
		       const struct tw_device *device)
{
	if (tw_addr_is_any(endpoint->tuple.local))
		return !has_other_device(context, device);
	return tw_addr_equal(endpoint->tuple.local, device->address);
}

/* False if there is no memory to do it with. */
static bool abort_connection(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	struct tw_body *body = tw_use(context, endpoint);

	if (!body)
		return false;
	/* In TIME-WAIT it has ended well. */
	if (tw_tcp_state(&body->tcp) != TW_TCP_TIME_WAIT) {
		tw_tcp_abort(&body->tcp, &context->io, ECONNABORTED);
		tw_connection_update(context, endpoint);
	}
	return true;
}

void tw_card_lose(struct tickwire_context *context, struct tw_device *device)
{
	bool all_told = true;

	for (uint32_t index = 1; index <= context->high_water; index++) {
		struct tw_endpoint *endpoint = &context->endpoints[index];
		enum tw_endpoint_kind kind = endpoint->kind;

		if (!endpoint->in_table || endpoint->error)
			continue;
		if (kind == TW_ENDPOINT_CONNECTION) {
			if (!endpoint->lingering && endpoint->device == device)
				all_told &= abort_connection(context, endpoint);
		} else if (kind != TW_ENDPOINT_REQUEST && hears_only(context, endpoint, device)) {
			endpoint->error = ENODEV;
			tw_endpoint_announce(context, endpoint, TICKWIRE_FAILED);
		}
	}
	device->card->lost = all_told;
}
