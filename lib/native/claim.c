// SPDX-License-Identifier: MIT
#include "native/claim.h"

#include <stdlib.h>

#include "native/card.h"

_Static_assert(TW_LEASE_BLOCK == TW_BLOCK_PORTS, "one kind of block");

static bool is_same(const struct tw_lease_claim *a, const struct tw_lease_claim *b)
{
	return a->kind == b->kind && a->protocol == b->protocol && a->port == b->port &&
	       tw_addr_equal(a->addr, b->addr) && a->share == b->share;
}

static void give_up(struct tickwire_context *context, struct tw_claim *claim)
{
	for (uint32_t at = 0; at < 2 * context->device_count; at++)
		if (claim->numbers[at / 2][at % 2] >= 0)
			tw_lease_unclaim(&context->devices[at / 2]->card->lease,
					 claim->numbers[at / 2][at % 2]);
	tw_cards_follow(context);
	free(claim);
}

static bool concerns(const struct tw_lease_claim *what, const struct tw_device *device)
{
	return device->card && (what->kind != TW_CLAIM_PORT || tw_addr_is_any(what->addr) ||
				tw_addr_equal(what->addr, device->address));
}

/* The first card picks a port that was left open, and the others must have it free too. */
static int claim_on(struct tw_device *device, struct tw_claim *claim)
{
	struct tw_lease_claim part = claim->what;
	int *numbers = claim->numbers[device->number];

	if (part.kind == TW_CLAIM_PORT)
		part.addr = device->address;
	numbers[0] = tw_lease_claim(&device->card->lease, &part);
	claim->what.port = part.port;
	if (numbers[0] < 0 || part.kind != TW_CLAIM_TO_HOST)
		return tw_min(numbers[0], 0);
	part.kind = TW_CLAIM_FROM_HOST;
	numbers[1] = tw_lease_claim(&device->card->lease, &part);
	return tw_min(numbers[1], 0);
}

static int create(struct tickwire_context *context, struct tw_lease_claim *what,
		  struct tw_claim **result)
{
	struct tw_claim *claim = malloc(sizeof(*claim));
	int error = 0;

	if (!claim)
		return tw_raw_fail(ENOMEM, "there is no memory to claim a port. Free some");
	*claim = (struct tw_claim){ .next = context->claims, .users = 1, .what = *what };
	memset(claim->numbers, 0xff, sizeof(claim->numbers));
	for (uint32_t number = 0; number < context->device_count && !error; number++)
		if (concerns(what, context->devices[number]))
			error = claim_on(context->devices[number], claim);
	if (error) {
		give_up(context, claim);
		return error;
	}
	tw_cards_follow(context);
	what->port = claim->what.port;
	*result = context->claims = claim;
	return 0;
}

int tw_claim_get(struct tickwire_context *context, struct tw_lease_claim *what,
		 struct tw_claim **claim)
{
	for (*claim = context->claims; *claim; *claim = (*claim)->next) {
		if (is_same(&(*claim)->what, what)) {
			tw_claim_share(*claim);
			return 0;
		}
	}
	for (uint32_t number = 0; number < context->device_count; number++)
		if (concerns(what, context->devices[number]))
			return create(context, what, claim);
	return 0;
}

void tw_claim_put(struct tickwire_context *context, struct tw_claim *claim)
{
	struct tw_claim **link = &context->claims;

	if (--claim->users)
		return;
	while (*link != claim)
		link = &(*link)->next;
	*link = claim->next;
	give_up(context, claim);
}

void tw_claims_free(struct tickwire_context *context)
{
	while (context->claims) {
		struct tw_claim *claim = context->claims;

		context->claims = claim->next;
		free(claim);
	}
}

int tw_claim_block(struct tickwire_context *context, struct tw_device *device)
{
	struct tw_lease_claim block = { TW_CLAIM_BLOCK, TW_PROTO_TCP, device->address, 0, 0 };
	int number = tw_lease_claim(&device->card->lease, &block);

	if (number < 0)
		return number;
	device->blocks[device->block_count++] = tw_be16(block.port) / TW_BLOCK_PORTS;
	tw_cards_follow(context);
	return 0;
}

static bool covers(const struct tw_claim *claim, const struct tw_device *device,
		   const struct tw_tuple *tuple)
{
	const struct tw_lease_claim *what = &claim->what;
	struct tw_addr addr = what->kind == TW_CLAIM_PORT ? device->address : what->addr;

	return tw_addr_equal(tuple->local, addr) && tuple->local_port == what->port &&
	       tw_share_takes(what->share, tuple);
}

bool tw_claims_cover(const struct tickwire_context *context, const struct tw_device *device,
		     const struct tw_packet *packet)
{
	const struct tw_tuple back = tw_tuple_reversed(&packet->tuple);

	for (const struct tw_claim *claim = context->claims; claim; claim = claim->next) {
		const int *numbers = claim->numbers[device->number];

		if (claim->what.protocol == packet->protocol &&
		    ((numbers[0] >= 0 && covers(claim, device, &packet->tuple)) ||
		     (numbers[1] >= 0 && covers(claim, device, &back))))
			return true;
	}
	return packet->protocol == TW_PROTO_TCP &&
	       tw_addr_equal(packet->tuple.local, device->address) &&
	       memchr(device->blocks, tw_be16(packet->tuple.local_port) / TW_BLOCK_PORTS,
		      device->block_count);
}
