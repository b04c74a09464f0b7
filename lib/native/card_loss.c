// SPDX-License-Identifier: MIT
/* A card's port has left the namespace or the machine, and the lease has ended for good. */
#include "native/card.h"
#include "native/claim.h"
#include "native/connection.h"
#include "native/request.h"

static bool has_other_device(const struct tickwire_context *context, const struct tw_device *device)
{
	for (uint32_t number = 0; number < context->device_count; number++) {
		const struct tw_device *other = context->devices[number];

		if (other != device && !tw_device_is_lost(other))
			return true;
	}
	return false;
}

static bool hears_only(const struct tickwire_context *context, const struct tw_endpoint *endpoint,
		       const struct tw_device *device)
{
	const struct tw_device *home = tw_device_with(context, endpoint->tuple.local);

	/* A wildcard stream and a transparent listener have no home, and hear every device. */
	return home ? home == device : !has_other_device(context, device);
}

/* False if there is no memory to do it with. */
static bool end_connection(struct tickwire_context *context, struct tw_endpoint *endpoint)
{
	struct tw_body *body;

	/* TIME-WAIT would keep the claim, and the next listener would take it for a live one. */
	if (endpoint->claim)
		tw_claim_put(context, endpoint->claim);
	endpoint->claim = NULL;
	if (endpoint->lingering)
		return true;
	body = tw_use(context, endpoint);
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

	/* So the next dial asks the driver for ports, and hears why there are none. */
	device->block_count = 0;
	for (uint32_t index = 1; index <= context->high_water; index++) {
		struct tw_endpoint *endpoint = &context->endpoints[index];

		if (!endpoint->in_table || endpoint->error)
			continue;
		if (endpoint->kind == TW_ENDPOINT_CONNECTION) {
			if (endpoint->device == device)
				all_told &= end_connection(context, endpoint);
		} else if (endpoint->kind == TW_ENDPOINT_REQUEST) {
			if (endpoint->device == device)
				tw_request_fail(context, endpoint, ECONNABORTED);
		} else if (hears_only(context, endpoint, device)) {
			endpoint->error = ENODEV;
			tw_endpoint_announce(context, endpoint, TICKWIRE_FAILED);
		}
	}
	device->card->lost = all_told;
}
