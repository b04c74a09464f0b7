// SPDX-License-Identifier: MIT
/* Making connections. */
#include "native/address.h"
#include "native/claim.h"
#include "native/connection.h"
#include "native/open.h"
#include "native/request.h"
#include "native/route.h"

/* After so many ports that are in use, a card claims more before it looks on. */
#define PATIENCE 64

/* Timestamps keep a closed connection's segments out of the next (RFC 7323 5.2). */
static bool make_way(struct tickwire_context *context, const struct tw_tuple *tuple, bool insist)
{
	struct tw_endpoint *old = tw_find_connection(context, tuple);

	if (!old)
		return true;
	if (!old->lingering || !(insist || old->remains.timestamps))
		return false;
	tw_endpoint_free(context, old);
	return true;
}

static __be16 port_at(const struct tw_device *device, uint32_t at)
{
	return tw_be16(device->blocks[at / TW_BLOCK_PORTS] * TW_BLOCK_PORTS + at % TW_BLOCK_PORTS);
}

/* RFC 6056 3.3.3 */
static bool try_ports(struct tickwire_context *context, struct tw_device *device,
		      struct tw_tuple *tuple, uint32_t tries, bool stamped)
{
	uint32_t total = device->block_count * TW_BLOCK_PORTS;
	uint32_t offset =
		((uint64_t)tuple->remote.v4 << 16 | tuple->remote_port) * context->port_key >> 40;

	for (tries = tw_min(tries, total); tries; tries--) {
		uint32_t at = (offset + device->port_cursor++) % total;
		uint32_t ports = tuple->remote_port | (uint32_t)port_at(device, at) << 16;

		/* The next dial will most likely be to the same place. */
		__builtin_prefetch(
			tw_bucket(context, tw_sum_load(tuple, 8), ports + (tw_be16(1) << 16)));
		/* As the one word that the table will read. */
		memcpy((uint8_t *)tuple + offsetof(struct tw_tuple, remote_port), &ports,
		       sizeof(ports));
		if (!context->bound[tw_be16(tuple->local_port)] &&
		    (stamped ? make_way(context, tuple, false)
			     : !tw_find_connection(context, tuple)))
			return true;
	}
	return false;
}

static int choose_port(struct tickwire_context *context, struct tw_device *device,
		       struct tw_tuple *tuple, bool stamped)
{
	int error = 0;

	tuple->local = device->address;
	if (try_ports(context, device, tuple, PATIENCE, stamped))
		return 0;
	if (device->card && device->block_count < TW_BLOCKS)
		error = tw_claim_block(context, device);
	if (try_ports(context, device, tuple, UINT32_MAX, stamped))
		return 0;
	if (!device->block_count)
		return error;
	return tw_raw_fail(EADDRNOTAVAIL, "every local port has a connection to %s. Close some",
			   tw_address_text(tuple->remote, tuple->remote_port).text);
}

static int find_request(struct tickwire_context *context, tickwire_stream handle,
			struct tw_endpoint **request, struct tw_tuple *tuple)
{
	*request = tw_endpoint_of(context, handle);
	if (!*request || (*request)->kind != TW_ENDPOINT_REQUEST || (*request)->error)
		return tw_raw_fail(*request ? EINVAL : EBADF,
				   "on_behalf_of is no request that waits for an answer. Take one "
				   "from a transparent listener");
	*tuple = tw_tuple_reversed(&(*request)->tuple);
	/* The host that asks has judged that the old connection is over. */
	if (!make_way(context, tuple, true))
		return tw_raw_fail(EADDRINUSE, "there is already a connection on behalf of %s",
				   tw_address_text(tuple->local, tuple->local_port).text);
	return 0;
}

static int find_device(const struct tickwire_context *context, const struct tw_tuple *tuple,
		       struct tw_device **device)
{
	const struct tw_route *route = tw_route_find(context, NULL, tuple->remote);

	if (!tuple->remote_port || !tw_is_other_host(context, tuple->remote))
		return tw_raw_fail(EINVAL,
				   "cannot connect to %s. Give another host's address and port",
				   tw_address_text(tuple->remote, tuple->remote_port).text);
	if (!route)
		return tw_raw_fail(ENETUNREACH, "no device leads to %s. Add one, or a route",
				   tw_address_text(tuple->remote, 0).text);
	*device = route->device;
	return 0;
}

static int start(struct tickwire_context *context, const struct tickwire_options *options,
		 struct tw_endpoint *endpoint, const struct tw_endpoint *request)
{
	struct tw_tcp_config config;

	tw_connection_config(context, endpoint, options, &config);
	if (tw_segment_route(context, endpoint) == -EHOSTUNREACH)
		return tw_raw_fail(EHOSTUNREACH,
				   "the next hop to %s does not answer ARP. Try later",
				   tw_address_text(endpoint->tuple.remote, 0).text);
	if (request) {
		tw_request_imitate(request, &config);
		endpoint->parent = request->handle;
		endpoint->claim = tw_claim_share(request->claim);
	}
	tw_tcp_connect(&endpoint->body->tcp, &context->io, &config);
	return 0;
}

static int dial(struct tickwire_context *context, const struct tickwire_options *options,
		struct tickwire_dial *item)
{
	struct tw_tuple tuple = { .remote = tw_addr_of(&item->remote),
				  .remote_port = item->remote.port };
	struct tw_endpoint *request = NULL, *endpoint;
	struct tw_device *device = NULL;
	int error = item->on_behalf_of ? find_request(context, item->on_behalf_of, &request, &tuple)
				       : tw_address_check(&item->remote);

	item->stream = 0;
	error = error ?: find_device(context, &tuple, &device);
	if (!error && !request)
		error = choose_port(context, device, &tuple,
				    !(options->flags & TICKWIRE_NO_TIMESTAMPS));
	if (error)
		return error;
	endpoint = tw_connection_create(context, device, &tuple);
	if (!endpoint)
		return tw_fail_no_stream(context);
	error = start(context, options, endpoint, request);
	if (error) {
		tw_endpoint_free(context, endpoint);
		return error;
	}
	endpoint->user = item->user;
	item->stream = tw_endpoint_hand_over(context, endpoint);
	tw_connection_update(context, endpoint);
	return 0;
}

TW_EXPORT int tickwire_connect(struct tickwire_context *context,
			       const struct tickwire_options *options, struct tickwire_dial *dials,
			       unsigned int count)
{
	int error = options ? tw_options_check(options, TW_ENDPOINT_CONNECTION) : 0, done = 0;

	if (!error && count && !dials)
		error = tw_fail_null("list of dials");
	error = error ?: tw_enter_with(context, dials, count);
	if (error)
		return error;
	tw_read_clock(context);
	for (unsigned int at = 0; at < count; at++) {
		dials[at].result = dial(context, options ?: &tw_usual_options, &dials[at]);
		done += !dials[at].result;
	}
	return tw_leave(context, done);
}
