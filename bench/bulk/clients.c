// SPDX-License-Identifier: MIT
#include "clients.h"

#include <string.h>

#include "card/random.h"
#include "harness.h"

#define PORTS_A_HOST 16
#define FIRST_PORT   32768
#define STAMP_BYTES  12
#define MAX_OPTIONS  (STAMP_BYTES + sizeof(syn_options))

/* RFC 7323, appendix A */
static const uint8_t stamp_start[] = { 1, 1, 8, 10 };
/* An MSS of 1,460, SACK, and a window scale of 7 */
static const uint8_t syn_options[] = { 2, 4, 5, 180, 1, 1, 4, 2, 1, 3, 3, 7 };

/* Each host has a run of ports, at a place of its own among Linux's ephemeral ones. */
static uint16_t port_of(uint32_t number)
{
	uint64_t host = number / PORTS_A_HOST;

	return FIRST_PORT + seeded_next(&host) % 1750 * PORTS_A_HOST + number % PORTS_A_HOST;
}

/* No two requests are alike. */
static void make_request(uint8_t *to, uint32_t number, uint32_t seq)
{
	uint64_t random = (uint64_t)number << 32 | seq;

	for (size_t at = 0; at < CLIENTS_REQUEST_BYTES; at += sizeof(random)) {
		uint64_t word = seeded_next(&random);

		memcpy(to + at, &word, sizeof(word));
	}
}

static size_t put_options(uint8_t *to, const struct client *client, uint8_t flags)
{
	memcpy(to, stamp_start, sizeof(stamp_start));
	store_be32(to + 4, harness_clock() / 1000);
	store_be32(to + 8, client->stamp);
	if (!(flags & FLAG_SYN))
		return STAMP_BYTES;
	memcpy(to + STAMP_BYTES, syn_options, sizeof(syn_options));
	return MAX_OPTIONS;
}

/* With FLAG_PSH it carries a request. */
static void send_segment(struct clients *clients, uint32_t number, uint8_t flags)
{
	uint8_t tcp[TCPH_BYTES + MAX_OPTIONS + CLIENTS_REQUEST_BYTES] = { 0 };
	struct client *client = &clients->all[number];
	struct parcel parcel = { FIRST_HOST + number / PORTS_A_HOST, PROTOCOL_TCP, tcp,
				 TCPH_BYTES + put_options(tcp + TCPH_BYTES, client, flags) };

	store_be16(tcp + L4_SRC_PORT, port_of(number));
	store_be16(tcp + L4_DST_PORT, CLIENTS_PORT);
	store_be32(tcp + TCPH_SEQ, client->seq);
	store_be32(tcp + TCPH_ACK, client->ack);
	tcp[TCPH_OFFSET] = parcel.bytes / 4 << 4;
	tcp[TCPH_FLAGS] = flags;
	store_be16(tcp + TCPH_WINDOW, flags & FLAG_SYN ? 64240 : 502);
	if (flags & FLAG_PSH) {
		make_request(tcp + parcel.bytes, number, client->seq);
		parcel.bytes += CLIENTS_REQUEST_BYTES;
	}
	store_be16(tcp + TCPH_CHECKSUM, ~parcel_sum(&parcel));
	gateway_wrap(cable_add(clients->gateway.to_subject, GATEWAY_HEADERS + parcel.bytes),
		     &parcel);
}

void clients_start(struct clients *clients, uint32_t count)
{
	clients->all = harness_allocate(count * sizeof(*clients->all));
	clients->count = count;
}

static void send_and_wait(struct clients *clients, uint32_t number, uint8_t flags, uint32_t length)
{
	send_segment(clients, number, flags);
	clients->all[number].seq += length;
	clients->all[number].waiting = true;
	clients->waiting++;
}

void clients_connect(struct clients *clients, uint32_t number)
{
	uint64_t random = number;

	clients->all[number].seq = seeded_next(&random);
	send_and_wait(clients, number, FLAG_SYN, 1);
}

void clients_ask(struct clients *clients, uint32_t number)
{
	send_and_wait(clients, number, FLAG_ACK | FLAG_PSH, CLIENTS_REQUEST_BYTES);
}

static uint32_t number_of(const struct clients *clients, const struct parcel *parcel)
{
	uint16_t port = load_be16(parcel->data + L4_DST_PORT);
	uint32_t number = (parcel->host - FIRST_HOST) * PORTS_A_HOST + port % PORTS_A_HOST;

	if (parcel->protocol != PROTOCOL_TCP || number >= clients->count || port != port_of(number))
		errx(1, "the server sent a segment that is for no client");
	if (!settings.offload && parcel_sum(parcel) != 0xffff)
		errx(1, "the server sent a segment with a wrong checksum");
	if (parcel->data[TCPH_FLAGS] & (FLAG_RST | FLAG_FIN))
		errx(1, "the server ended connection %u", number);
	return number;
}

static uint32_t find_stamp(const uint8_t *option, const uint8_t *end)
{
	while (option + 6 <= end && *option != stamp_start[2])
		option += *option > 1 && option[1] ? option[1] : 1;
	if (option + 6 > end)
		errx(1, "the server sent a segment with no timestamp");
	return load_be32(option + 2);
}

static void check_echo(const struct client *client, uint32_t number, const uint8_t *echo,
		       size_t bytes)
{
	uint8_t request[CLIENTS_REQUEST_BYTES];

	make_request(request, number, client->seq - sizeof(request));
	if (bytes != sizeof(request) || memcmp(echo, request, bytes) != 0)
		errx(1, "an echo of %zu bytes differs from what was sent", bytes);
}

/* A server that was kept from its core for long may resend, and such copies are passed over. */
static void hear(struct clients *clients, const struct parcel *parcel)
{
	uint32_t number = number_of(clients, parcel), seq = load_be32(parcel->data + TCPH_SEQ);
	const uint8_t *tcp = parcel->data, *payload = tcp + (size_t)(tcp[TCPH_OFFSET] >> 4) * 4;
	size_t bytes = tcp + parcel->bytes - payload;
	struct client *client = &clients->all[number];
	bool syn = tcp[TCPH_FLAGS] & FLAG_SYN;

	if (!client->waiting || load_be32(tcp + TCPH_ACK) != client->seq ||
	    (!syn && (!bytes || seq != client->ack)))
		return;
	if (!syn)
		check_echo(client, number, payload, bytes);
	client->ack = seq + syn + bytes;
	client->stamp = find_stamp(tcp + TCPH_BYTES, payload);
	client->waiting = false;
	clients->waiting--;
	send_segment(clients, number, FLAG_ACK);
}

void clients_hear(struct clients *clients)
{
	struct parcel parcel;

	while (gateway_take(&clients->gateway, &parcel))
		hear(clients, &parcel);
}
