// SPDX-License-Identifier: MIT
#include "cable/faults.h"

#include <stdlib.h>
#include <string.h>

#include "card/random.h"
#include "card/packet.h"

bool fault_rate_parse(const char *text, double *rate)
{
	char *end;
	double value = strtod(text, &end);

	if (end == text || *end || !(value >= 0 && value <= 1))
		return false;
	*rate = value;
	return true;
}

/* A fault that is off draws no number, so traffic before it is turned on does not shift it. */
static bool strikes(struct strand *strand, double rate, uint64_t *counter)
{
	if (rate <= 0 || seeded_fraction(&strand->random) >= rate)
		return false;
	(*counter)++;
	return true;
}

/*
 * Flips a bit where the receiver's checksums should find it: after the Ethernet header, and not
 * in IPv4's padding. Nothing but the FCS protects ARP, so a corrupt ARP frame is lost instead.
 */
static bool corrupt(struct strand *strand, uint8_t *frame, size_t bytes)
{
	uint16_t type = load_be16(frame + ETHER_TYPE);
	uint8_t *packet = frame + ETHER_BYTES;
	size_t span = bytes - ETHER_BYTES;
	uint64_t bit;

	if (type == TYPE_ARP)
		return false;
	if (type == TYPE_IPV4 && span >= IPV4_BYTES) {
		size_t total = load_be16(packet + IPV4_LENGTH);

		if (total >= IPV4_BYTES && total < span)
			span = total;
	}
	bit = seeded_next(&strand->random) % (span * 8);
	packet[bit / 8] ^= 1u << bit % 8;
	return true;
}

static void release(struct strand *strand)
{
	uint8_t frame[CARD_MAX_FRAME];
	size_t bytes = strand->held_bytes;

	/* Delivery can bring another frame to this strand, and that one may be held in its turn. */
	memcpy(frame, strand->held, bytes);
	strand->held_bytes = 0;
	strand->deliver(strand->context, frame, bytes);
}

void strand_carry(struct strand *strand, int64_t now, const uint8_t *frame, size_t bytes)
{
	const struct fault_rates *rates = strand->rates;
	struct fault_counters *counters = strand->counters;
	bool overtakes = strand->held_bytes;
	uint8_t copy[CARD_MAX_FRAME];

	if (bytes <= ETHER_BYTES || bytes > CARD_MAX_FRAME) {
		strand->deliver(strand->context, frame, bytes);
		return;
	}
	if (strikes(strand, rates->loss, &counters->lost))
		return;
	if (strikes(strand, rates->corrupt, &counters->corrupted)) {
		frame = memcpy(copy, frame, bytes);
		if (!corrupt(strand, copy, bytes))
			return;
	}
	if (strikes(strand, rates->duplicate, &counters->duplicated))
		strand->deliver(strand->context, frame, bytes);
	if (!strand->held_bytes && strikes(strand, rates->reorder, &counters->reordered)) {
		memcpy(strand->held, frame, bytes);
		strand->held_bytes = bytes;
		strand->held_until = now + STRAND_HOLD_NS;
		return;
	}
	strand->deliver(strand->context, frame, bytes);
	if (overtakes && strand->held_bytes)
		release(strand);
}

int64_t strand_deadline(const struct strand *strand)
{
	return strand->held_bytes ? strand->held_until : CARD_NEVER;
}

void strand_advance(struct strand *strand, int64_t now)
{
	if (strand_deadline(strand) <= now)
		release(strand);
}
