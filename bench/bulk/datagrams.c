// SPDX-License-Identifier: MIT
#include "datagrams.h"

#include <string.h>

#include "card/random.h"

#define FIRST_PORT 40000

static void make(struct datagram *datagram, unsigned int peer, uint64_t *random)
{
	uint8_t udp[UDPH_BYTES + DATAGRAM_BYTES] = { 0 };
	const struct parcel parcel = { FIRST_HOST + peer, PROTOCOL_UDP, udp, sizeof(udp) };

	datagram->host = parcel.host;
	datagram->port = FIRST_PORT + peer;
	for (size_t i = 0; i < DATAGRAM_BYTES; i++)
		datagram->payload[i] = udp[UDPH_BYTES + i] = seeded_next(random);
	store_be16(udp + L4_SRC_PORT, datagram->port);
	store_be16(udp + L4_DST_PORT, DATAGRAM_PORT);
	store_be16(udp + UDPH_LENGTH, sizeof(udp));
	store_be16(udp + UDPH_CHECKSUM, (uint16_t)~parcel_sum(&parcel) ?: 0xffff); /* RFC 768 */
	gateway_wrap(datagram->frame, &parcel);
}

void datagrams_start(struct datagrams *traffic, struct gateway gateway)
{
	uint64_t random = 0;

	if (settings.peers > DATAGRAM_POOL)
		errx(2, "datagrams can have at most %d peers", DATAGRAM_POOL);
	traffic->gateway = gateway;
	traffic->burst = traffic->pool;
	for (unsigned int i = 0; i < DATAGRAM_POOL; i++)
		make(&traffic->pool[i], i % settings.peers, &random);
}

void datagrams_next(struct datagrams *traffic)
{
	traffic->burst = traffic->pool + (traffic->burst - traffic->pool + BURST) % DATAGRAM_POOL;
}

void datagrams_offer(struct datagrams *traffic)
{
	datagrams_next(traffic);
	for (size_t i = 0; i < BURST; i++)
		memcpy(cable_add(traffic->gateway.to_subject, DATAGRAM_FRAME),
		       traffic->burst[i].frame, DATAGRAM_FRAME);
}

void datagrams_check_payload(const struct datagrams *traffic, size_t number, const void *data,
			     size_t bytes)
{
	if (bytes != DATAGRAM_BYTES || memcmp(data, traffic->burst[number].payload, bytes) != 0)
		errx(1, "a datagram of %zu bytes differs from what was sent", bytes);
}

/* Swapping the addresses and ports changes neither the length nor the checksum. */
static bool is_reply(const struct parcel *parcel, const struct datagram *datagram)
{
	const uint8_t *sent = datagram->frame + GATEWAY_HEADERS, *udp = parcel->data;

	return parcel->protocol == PROTOCOL_UDP && parcel->host == datagram->host &&
	       load_be16(udp + L4_SRC_PORT) == DATAGRAM_PORT &&
	       load_be16(udp + L4_DST_PORT) == datagram->port &&
	       load_be16(udp + UDPH_LENGTH) == load_be16(sent + UDPH_LENGTH) &&
	       (settings.offload ||
		load_be16(udp + UDPH_CHECKSUM) == load_be16(sent + UDPH_CHECKSUM));
}

void datagrams_check_sent(struct datagrams *traffic)
{
	struct parcel parcel;

	for (size_t i = 0; i < BURST; i++) {
		if (!gateway_take(&traffic->gateway, &parcel))
			errx(1, "the subject sent %zu datagrams of %d", i, BURST);
		if (!is_reply(&parcel, &traffic->burst[i]))
			errx(1, "the subject sent a datagram with a wrong header or checksum");
		datagrams_check_payload(traffic, i, parcel.data + UDPH_BYTES,
					parcel.bytes - UDPH_BYTES);
	}
	if (gateway_take(&traffic->gateway, &parcel))
		errx(1, "the subject sent more than a burst");
}
