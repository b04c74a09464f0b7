// SPDX-License-Identifier: MIT
/* No stack at all: it copies and checks the payload, and copies and sums it into an answer. */
#include <err.h>
#include <string.h>

#include "subject.h"
#include "wire/checksum.h"

struct headers {
	struct tw_eth_header eth;
	struct tw_ip_header ip;
	struct tw_tcp_header tcp;
} __attribute__((packed, may_alias));

static uint8_t buffer[PROBE_MSS], answer[PROBE_FRAME_BYTES];

void subject_expect(const uint8_t *frame, size_t bytes)
{
	(void)frame;
	(void)bytes;
}

void subject_start(void)
{
}

static uint64_t header_sum(const struct headers *headers, size_t bytes)
{
	return tw_sum_add(tw_sum(&headers->ip.source, 2 * sizeof(struct tw_addr) + TCPH_BYTES),
			  (TW_PROTO_TCP + TCPH_BYTES + bytes) << 8);
}

static void reply(const struct headers *in, size_t bytes)
{
	struct headers *out = (struct headers *)answer;
	uint64_t sum = tw_copy_sum(out + 1, buffer, bytes);

	*out = *in;
	memcpy(out->eth.destination, in->eth.source, MAC_BYTES);
	memcpy(out->eth.source, in->eth.destination, MAC_BYTES);
	out->ip.source = in->ip.destination; /* which leaves the IP checksum as it is */
	out->ip.destination = in->ip.source;
	out->tcp.source_port = in->tcp.destination_port;
	out->tcp.destination_port = in->tcp.source_port;
	out->tcp.seq = in->tcp.ack;
	out->tcp.ack = tw_be32(tw_be32(in->tcp.seq) + bytes);
	out->tcp.checksum = 0;
	out->tcp.checksum = tw_sum_finish(tw_sum_add(sum, header_sum(out, bytes)));
	wire_transmit(out, sizeof(*out) + bytes);
}

/* A SYN's option counts as its payload, and is sent back like one. */
void subject_receive(const uint8_t *frame, size_t bytes)
{
	const struct headers *in = (const struct headers *)frame;

	if (bytes <= sizeof(*in))
		return;
	bytes -= sizeof(*in);
	if (!tw_sum_intact(tw_sum_add(tw_copy_sum(buffer, in + 1, bytes), header_sum(in, bytes))))
		errx(1, "a request has a wrong checksum");
	reply(in, bytes);
}
