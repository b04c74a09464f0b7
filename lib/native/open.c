// SPDX-License-Identifier: MIT
#include "native/open.h"

#include "native/address.h"
#include "native/claim.h"
#include "native/device.h"
#include "native/endpoint.h"
#include "native/route.h"

#define TCP_FLAGS (TICKWIRE_NAGLE | TICKWIRE_RENO | TICKWIRE_NO_TIMESTAMPS | TICKWIRE_NO_SACK)

/* RFC 6335 6 */
#define FIRST_DYNAMIC_PORT 49152U
#define DYNAMIC_PORTS	   16384U

const struct tickwire_options tw_usual_options;

int tw_options_check(const struct tickwire_options *options, enum tw_endpoint_kind kind)
{
	if ((options->flags & ~(TCP_FLAGS | TICKWIRE_TRANSPARENT)) || !tw_reserved_clear(options))
		return tw_fail_unknown("set of options");
	if (kind == TW_ENDPOINT_UDP && options->flags)
		return tw_raw_fail(EINVAL, "the flags are for TCP. Clear them for UDP");
	if (tw_max(options->send_buffer, options->receive_buffer) > TW_TCP_MAX_LIMIT)
		return tw_raw_fail(EINVAL, "a buffer cannot hold %u bytes. Ask for at most %lu",
				   tw_max(options->send_buffer, options->receive_buffer),
				   TW_TCP_MAX_LIMIT);
	if (options->share >= (options->shares ?: 1))
		return tw_raw_fail(EINVAL, "there is no share %u among %u. Count them from 0",
				   options->share, options->shares ?: 1);
	return 0;
}

int tw_fail_no_stream(const struct tickwire_context *context)
{
	if (context->counters.streams < context->max_streams)
		return tw_raw_fail(ENOMEM, "there is no memory for a stream. Free some");
	return tw_raw_fail(EMFILE,
			   "all %u streams of the context are in use. Close some, or raise "
			   "max_streams",
			   context->max_streams);
}

static int check_local(const struct tickwire_context *context, const struct tw_lease_claim *what)
{
	const struct tw_address_text local = tw_address_text(what->addr, what->port);

	if (what->kind == TW_CLAIM_TO_HOST &&
	    (!what->port || !tw_is_other_host(context, what->addr)))
		return tw_raw_fail(
			EINVAL,
			"a transparent listener cannot have %s. Give another host's address "
			"and port",
			local.text);
	if (what->kind == TW_CLAIM_PORT && !tw_addr_is_any(what->addr) &&
	    !tw_device_with(context, what->addr))
		return tw_raw_fail(
			EADDRNOTAVAIL,
			"no device of the context has the address of %s. Add that device "
			"first",
			local.text);
	if (what->share && !what->port)
		return tw_raw_fail(EINVAL, "a port that is shared cannot be left at 0. Choose one");
	return 0;
}

/* A stream on "any" and one on an address of the context's own would compete. */
static bool is_taken(const struct tickwire_context *context, enum tw_endpoint_kind kind,
		     struct tw_addr addr, __be16 port)
{
	const struct tw_addr any = { 0 };

	if (tw_find_bound(context, kind, addr, port))
		return true;
	if (!tw_addr_is_any(addr))
		return tw_device_with(context, addr) && tw_find_bound(context, kind, any, port);
	for (uint32_t number = 0; number < context->device_count; number++)
		if (tw_find_bound(context, kind, context->devices[number]->address, port))
			return true;
	return false;
}

static __be16 free_port(const struct tickwire_context *context, enum tw_endpoint_kind kind,
			struct tw_addr addr)
{
	uint32_t start = tw_siphash(&context->key, &context->serial, sizeof(context->serial));

	for (uint32_t tries = 0; tries < DYNAMIC_PORTS; tries++) {
		__be16 port = tw_be16(FIRST_DYNAMIC_PORT + (start + tries) % DYNAMIC_PORTS);

		if (!is_taken(context, kind, addr, port))
			return port;
	}
	return 0;
}

static int fail_taken(const struct tw_lease_claim *what)
{
	return tw_raw_fail(
		EADDRINUSE, "the context already uses %s. Close that, or choose another port",
		what->port ? tw_address_text(what->addr, what->port).text : "every free port");
}

static int take_port(struct tickwire_context *context, enum tw_endpoint_kind kind,
		     struct tw_lease_claim *what, struct tw_claim **claim)
{
	int error;

	if (what->port && is_taken(context, kind, what->addr, what->port))
		return fail_taken(what);
	error = tw_claim_get(context, what, claim);
	if (error)
		return error;
	what->port = what->port ?: free_port(context, kind, what->addr);
	if (!what->port || is_taken(context, kind, what->addr, what->port))
		return fail_taken(what);
	if (what->share && !*claim)
		return tw_raw_fail(EOPNOTSUPP, "only a card can share a port among contexts. Leave "
					       "`shares` at 0, and give each context a device");
	return 0;
}

int tw_bind(struct tickwire_context *context, enum tw_endpoint_kind kind,
	    const struct tickwire_address *local, const struct tickwire_options *options,
	    struct tw_endpoint **endpoint)
{
	int error = tw_address_check(local) ?: tw_options_check(options, kind);
	struct tw_claim *claim = NULL;
	struct tw_lease_claim what;

	if (error)
		return error;
	what = (struct tw_lease_claim){
		.kind = options->flags & TICKWIRE_TRANSPARENT ? TW_CLAIM_TO_HOST : TW_CLAIM_PORT,
		.protocol = kind == TW_ENDPOINT_UDP ? TW_PROTO_UDP : TW_PROTO_TCP,
		.addr = tw_addr_of(local),
		.port = local->port,
		.share = TW_SHARE(options->share, (options->shares ?: 1) - 1),
	};
	error = check_local(context, &what) ?: take_port(context, kind, &what, &claim);
	*endpoint = error ? NULL : tw_endpoint_alloc(context, kind);
	if (!*endpoint) {
		if (claim)
			tw_claim_put(context, claim);
		return error ?: tw_fail_no_stream(context);
	}
	(*endpoint)->tuple = (struct tw_tuple){ .local = what.addr, .local_port = what.port };
	(*endpoint)->claim = claim;
	tw_endpoint_enter(context, *endpoint);
	return 0;
}
