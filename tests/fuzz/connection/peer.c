// SPDX-License-Identifier: MIT
/* The peer's steps. Numbers are relative to the connection, or few would get past its checks. */
#include "world.h"

#define MOST_PAYLOAD 8900
#define FLOOD_SYNS   130 /* just over the handshakes that a short backlog allows */

static uint32_t take_near(const struct flow *flow, bool ours)
{
	const uint32_t theirs[] = { flow->heard_end, flow->heard_seq, flow->said_ack,
				    flow->said_ack + (1U << 31) };
	const uint32_t own[] = { flow->heard_ack, flow->said_end, flow->heard_edge,
				 flow->heard_ack + (1U << 31) };
	uint32_t code = take(1), base = (ours ? own : theirs)[code % 4];

	switch (code / 4 % 4) {
	case 0:
		return base;
	case 1:
		return base + take_size(1 << 22);
	case 2:
		return base - take_size(1 << 22);
	default:
		return base + take(4);
	}
}

static void add_stamps(struct forged *segment, struct flow *flow, uint32_t step, uint32_t age)
{
	flow->said_stamp += step;
	forge_option(segment, FORGE_TIMESTAMPS,
		     (uint32_t[]){ flow->said_stamp, flow->heard_stamp - age }, 2, 4);
}

static void add_sack(struct forged *segment, const struct flow *flow)
{
	size_t count = 2 * (1 + (size_t)take(1) % 4);
	uint32_t edges[8];

	for (size_t i = 0; i < count; i += 2) {
		edges[i] = take_near(flow, false);
		edges[i + 1] = take(1) % 4 ? edges[i] + take_size(1 << 20) : take_near(flow, false);
	}
	forge_option(segment, FORGE_SACK, edges, count, 4);
}

static void add_options(struct forged *segment, struct flow *flow, uint32_t which)
{
	if (which & 1)
		add_stamps(segment, flow, 1, 0);
	if (which & 2)
		forge_option(segment, FORGE_SACK_PERMITTED, NULL, 0, 0);
	if (which & 4)
		forge_option(segment, FORGE_MSS, (uint32_t[]){ take_size(UINT16_MAX) }, 1, 2);
	if (which & 8)
		forge_option(segment, FORGE_SCALE, (uint32_t[]){ take(1) }, 1, 1);
	if (which & 16)
		add_sack(segment, flow);
	if (which & 32) {
		uint32_t step = take(4);

		add_stamps(segment, flow, step, take(4));
	}
	for (uint32_t count = which & 64 ? take(1) : 0;
	     count && segment->option_bytes < FORGE_OPTION_BYTES; count--)
		segment->options[segment->option_bytes++] = take(1);
}

static size_t write_frame(uint8_t *frame, struct forged *segment)
{
	segment->payload = inbound_at(segment->seq + !!(segment->flags & TW_TCP_SYN));
	return forge_tcp(frame, &host, segment);
}

static void say(struct forged *segment)
{
	uint8_t frame[RIG_FRAME_BYTES];

	oracle_inject(frame, write_frame(frame, segment));
}

/* What a peer that behaves would send next. */
static struct forged usual(struct flow *flow, uint32_t ack)
{
	struct forged segment = { .tuple = flow->tuple,
				  .seq = flow->heard_ack,
				  .ack = ack,
				  .window = flow->said_window,
				  .flags = TW_TCP_ACK };

	if (flow->stamps)
		add_stamps(&segment, flow, 1, 0);
	return segment;
}

/* A whole handshake, so that a few bytes of input reach an established connection. */
void peer_handshake(void)
{
	struct flow *flow = take_flow();
	bool answers = (flow - flows) % 2;
	struct forged segment = { .tuple = flow->tuple, .flags = TW_TCP_SYN, .window = UINT16_MAX };
	uint32_t which = take(1);

	segment.seq = (take(1) << 30) - 1000;
	add_options(&segment, flow, which % 16);
	if (which & 16)
		segment.flags |= answers ? TW_TCP_ECE : TW_TCP_ECE | TW_TCP_CWR;
	if (answers) {
		program_open(flow);
		segment.flags |= TW_TCP_ACK;
		segment.ack = flow->heard_end;
	}
	say(&segment);
	rig_settle();
	if (answers)
		return;
	segment = usual(flow, flow->heard_end);
	say(&segment);
	rig_settle();
	program_open(flow);
}

static struct forged take_segment(void)
{
	struct flow *flow = take_flow();
	struct forged segment = { .tuple = flow->tuple };
	uint32_t which = take(1);

	segment.flags = take(1) ^ TW_TCP_ACK;
	segment.seq = take_near(flow, true);
	segment.ack = take_near(flow, false);
	segment.window = take_size(UINT16_MAX);
	segment.length = take_size(MOST_PAYLOAD);
	segment.ecn = which & 128 ? take(1) % 4 : 0;
	segment.urgent = segment.flags & TW_TCP_URG ? take(2) : 0;
	add_options(&segment, flow, which);
	return segment;
}

void peer_segment(void)
{
	struct forged segment = take_segment();

	say(&segment);
}

/* A run of segments, which overlap, touch or leave holes. */
void peer_data(void)
{
	struct flow *flow = take_flow();
	struct forged segment = usual(flow, flow->said_ack);
	uint32_t code = take(1), stride;

	segment.seq = take_near(flow, true);
	segment.length = take_size(MOST_PAYLOAD);
	segment.flags |= code & 0x80 ? TW_TCP_PSH : 0;
	segment.ecn = code >> 5 & 3;
	stride = code & 0x10 ? take_size(2 * MOST_PAYLOAD) : segment.length;
	for (uint32_t count = 1 + code % 16; count; count--, segment.seq += stride)
		say(&segment);
}

/* Acknowledges a share of what is outstanding, perhaps several times. */
void peer_ack(void)
{
	struct flow *flow = take_flow();
	uint32_t code = take(1), outstanding = flow->heard_end - flow->said_ack;
	struct forged segment = usual(flow, flow->heard_end - outstanding / 7 * (code % 8));

	if (code % 8 == 7)
		segment.ack = flow->said_ack;
	segment.flags |= (code & 0x20 ? TW_TCP_ECE : 0) | (code & 0x40 ? TW_TCP_FIN : 0);
	if (code & 0x80)
		segment.window = take_size(UINT16_MAX);
	for (uint32_t count = 1 + code / 8 % 4; count; count--)
		say(&segment);
}

/* A run of duplicate ACKs, each with a block further on. */
void peer_sack(void)
{
	struct flow *flow = take_flow();
	uint32_t count = 1 + take(1) % 48, start = take_near(flow, false);
	uint32_t length = take_size(1 << 16), stride = length + take_size(1 << 16);

	for (; count; count--, start += stride) {
		struct forged segment = usual(flow, flow->said_ack);

		forge_option(&segment, FORGE_SACK, (uint32_t[]){ start, start + length }, 2, 4);
		say(&segment);
	}
}

/* Perhaps changes a few bytes of the headers, and perhaps makes the checksums right again. */
static void inject_mangled(uint8_t *frame, size_t bytes)
{
	uint32_t code = take(1);
	size_t link;

	for (uint32_t count = code % 4; count; count--) {
		size_t at = take(1) % bytes;

		frame[at] ^= take(1);
	}
	if (code & 4)
		bytes = tw_max(bytes - take(1) % bytes, (size_t)FORGE_LINK);
	if (code & 8)
		bytes = forge_tag(frame, bytes, take(2));
	link = forge_link_bytes(frame);
	if (!(code & 16) && bytes > link)
		forge_repair(frame + link, bytes - link);
	oracle_inject(frame, bytes);
}

void peer_mangled(void)
{
	struct forged segment = take_segment();
	uint8_t frame[RIG_FRAME_BYTES];

	inject_mangled(frame, write_frame(frame, &segment));
}

void peer_icmp(void)
{
	static const uint8_t types[] = { 3, 11, 12, 4 };
	const struct flow *flow = take_flow();
	uint8_t frame[RIG_FRAME_BYTES], quote[QUOTE_BYTES];
	uint32_t code = take(1), mtu = take_size(UINT16_MAX), seq = tw_be32(take_near(flow, false));

	memcpy(quote, flow->quote, sizeof(quote));
	memcpy(quote + sizeof(struct tw_ip_header) + offsetof(struct tw_tcp_header, seq), &seq,
	       sizeof(seq));
	inject_mangled(frame, forge_icmp(frame, &host, types[code / 16 % 4], (code + 4) % 16, mtu,
					 quote, code & 128 ? take(1) % QUOTE_BYTES : 28));
}

void peer_datagram(void)
{
	const struct tw_addr targets[] = {
		host.addr, GROUP, { ~0U }, { host.addr.v4 | tw_be32(0xff) }
	};
	size_t which = take(1) % TW_COUNT(targets), length = take_size(MOST_PAYLOAD), bytes;
	const struct tw_tuple tuple = { host.peer->addr, targets[which], tw_be16(PEER_PORT),
					tw_be16(UDP_PORT) };
	uint8_t frame[RIG_FRAME_BYTES];

	bytes = forge_udp(frame, &host, &tuple, inbound_at(length), length);
	frame[0] |= which != 0; /* the group bit of the MAC address */
	inject_mangled(frame, bytes);
}

void peer_raw(void)
{
	const uint8_t *mac = tw_board(host.stack)->port[0].mac;
	uint8_t frame[RIG_FRAME_BYTES] = { 0 };
	size_t bytes = FORGE_LINK + take(1);

	memcpy(frame, mac, 6);
	for (size_t at = 12; at < bytes; at++)
		frame[at] = take(1);
	inject_mangled(frame, bytes);
}

/* Fills the listener with handshakes, after which it has only cookies. */
void peer_flood(void)
{
	struct forged syn = { .tuple = flows->tuple, .flags = TW_TCP_SYN };

	/* It is slow, so it needs a key byte, and is not repeated while it lasts. */
	if (take(1) % 8 || rig_sockets(&host) >= FLOOD_SYNS - 2)
		return;
	for (uint16_t i = 0; i < FLOOD_SYNS; i++) {
		syn.tuple.remote_port = tw_be16(20000 + i);
		say(&syn);
	}
}
