// SPDX-License-Identifier: MIT
/*
 * Usage: mirror-capture CONNECTIONS MOST_SEGMENTS
 * Writes a seeded capture of interleaved downloads to standard output, and the number of bytes in
 * their streams to standard error. Some segments come late and some twice, but none is lost.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "card/random.h"
#include "card/packet.h"

#define AT_ONCE	      256
#define MSS	      1448
#define REQUEST_BYTES 200
#define HEADERS	      (ETHER_BYTES + IPV4_BYTES + TCPH_BYTES)
#define NOISE_BYTES   65536

enum end {
	CLIENT,
	SERVER
};

struct span {
	uint32_t sequence, bytes;
};

struct connection {
	uint32_t number;
	uint32_t next[2];
	unsigned int left; /* segments. With none, the connection is over */
	struct span late;  /* held back, unless it is empty */
};

static uint64_t dice, microseconds, stream_bytes;
static uint32_t most_segments;
static uint8_t noise[NOISE_BYTES + MSS];

static uint32_t below(uint32_t limit)
{
	return seeded_next(&dice) % limit;
}

static void put_record(const uint8_t *frame, uint32_t bytes)
{
	const uint32_t header[] = { 1700000000 + microseconds / 1000000, microseconds % 1000000,
				    bytes, bytes };

	microseconds += 10;
	fwrite(header, sizeof(header), 1, stdout);
	fwrite(frame, bytes, 1, stdout);
}

static void put(const struct connection *connection, enum end from, struct span span, uint8_t flags)
{
	const uint32_t addresses[] = { 0x0a010000 + connection->number / 100, 0x0a000001 };
	const uint16_t ports[] = { 40000 + connection->number % 100, 9129 };
	uint8_t frame[HEADERS + MSS] = { 0 }, *ip = frame + ETHER_BYTES, *tcp = ip + IPV4_BYTES;
	size_t length = TCPH_BYTES + span.bytes;
	uint64_t sum = PROTOCOL_TCP + length;

	store_be16(frame + ETHER_TYPE, TYPE_IPV4);
	packet_start_ipv4(ip, PROTOCOL_TCP, IPV4_BYTES + length);
	store_be32(ip + IPV4_SRC, addresses[from]);
	store_be32(ip + IPV4_DST, addresses[!from]);
	store_be16(ip + IPV4_CHECKSUM, ~packet_sum(ip, IPV4_BYTES));
	store_be16(tcp + L4_SRC_PORT, ports[from]);
	store_be16(tcp + L4_DST_PORT, ports[!from]);
	store_be32(tcp + TCPH_SEQ, span.sequence);
	store_be32(tcp + TCPH_ACK, from == CLIENT && connection->late.bytes
					   ? connection->late.sequence
					   : connection->next[!from]);
	tcp[TCPH_OFFSET] = TCPH_BYTES / 4 << 4;
	tcp[TCPH_FLAGS] = flags;
	store_be16(tcp + TCPH_WINDOW, UINT16_MAX);
	memcpy(tcp + TCPH_BYTES, noise + span.sequence % NOISE_BYTES, span.bytes);
	sum += packet_sum(ip + IPV4_SRC, 8) + packet_sum(tcp, length);
	store_be16(tcp + TCPH_CHECKSUM, ~packet_fold(sum));
	put_record(frame, HEADERS + span.bytes);
}

static struct span next_span(struct connection *connection, enum end from, uint32_t bytes)
{
	connection->next[from] += bytes;
	stream_bytes += bytes;
	return (struct span){ connection->next[from] - bytes, bytes };
}

static void put_flags(struct connection *connection, enum end from, uint8_t flags)
{
	put(connection, from, next_span(connection, from, 0), flags);
	connection->next[from] += !!(flags & (FLAG_SYN | FLAG_FIN));
}

static void begin(struct connection *connection, uint32_t number)
{
	*connection = (struct connection){ .number = number, .left = 1 + below(most_segments) };
	connection->next[CLIENT] = below(INT32_MAX);
	connection->next[SERVER] = below(INT32_MAX);
	put_flags(connection, CLIENT, FLAG_SYN);
	put_flags(connection, SERVER, FLAG_SYN | FLAG_ACK);
	put(connection, CLIENT, next_span(connection, CLIENT, REQUEST_BYTES), FLAG_ACK | FLAG_PSH);
}

static void step(struct connection *connection)
{
	struct span span = next_span(connection, SERVER, below(2) ? MSS : 64 + below(MSS - 64));

	if (!connection->late.bytes && !below(20))
		connection->late = span;
	else
		for (int copies = below(100) ? 1 : 2; copies; copies--)
			put(connection, SERVER, span, FLAG_ACK);
	if (--connection->left % 2)
		put_flags(connection, CLIENT, FLAG_ACK);
	if (connection->late.bytes && (!connection->left || !below(4))) {
		put(connection, SERVER, connection->late, FLAG_ACK);
		connection->late.bytes = 0;
	}
	if (!connection->left) {
		put_flags(connection, SERVER, FLAG_FIN | FLAG_ACK);
		put_flags(connection, CLIENT, FLAG_FIN | FLAG_ACK);
	}
}

int main(int argc, char **argv)
{
	static const uint32_t header[] = { 0xa1b2c3d4, 2 | 4 << 16, 0, 0, 65535, 1 };
	static struct connection connections[AT_ONCE];
	unsigned long count = argc == 3 ? strtoul(argv[1], NULL, 10) : 0, begun = 0, ended = 0;

	most_segments = count ? strtoul(argv[2], NULL, 10) : 0;
	if (!most_segments) {
		fputs("Usage: mirror-capture CONNECTIONS MOST_SEGMENTS\n", stderr);
		return 2;
	}
	for (size_t at = 0; at < sizeof(noise); at++)
		noise[at] = at < NOISE_BYTES ? below(256) : noise[at - NOISE_BYTES];
	fwrite(header, sizeof(header), 1, stdout);
	while (ended < count) {
		struct connection *connection = &connections[below(AT_ONCE)];

		if (connection->left) {
			step(connection);
			ended += !connection->left;
		} else if (begun < count) {
			begin(connection, begun++);
		}
	}
	fprintf(stderr, "%lu\n", (unsigned long)stream_bytes);
	return fflush(stdout) || ferror(stdout);
}
