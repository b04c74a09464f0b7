// SPDX-License-Identifier: MIT
/* What must hold whatever the input does. Each payload byte follows from its sequence number. */
#include "../../unit/stack/audit.h"
#include "card/random.h"
#include "world.h"

#define PERIOD (1U << 22) /* divides 2^32, and is more than a stream can hold */
/* All that an input can write, in the smallest segments, many times over. */
#define MOST_FRAMES 1000000
/* Longer than a closed connection can spend on all its retries. */
#define DRAIN_US 3600000000ULL

static uint64_t pattern[(PERIOD + MOST_BYTES) / sizeof(uint64_t)];
static uint32_t salt, frames;

__attribute__((constructor)) static void make_pattern(void)
{
	uint64_t state = 0;

	for (size_t i = 0; i < PERIOD / sizeof(*pattern); i++)
		pattern[i] = seeded_next(&state);
	memcpy(pattern + PERIOD / sizeof(*pattern), pattern, MOST_BYTES);
}

/* The salt keeps bytes that an earlier input left in a chunk from passing for the right ones. */
void oracle_start(const uint8_t *input, size_t size)
{
	salt = tw_siphash(&(struct tw_siphash_key){ 0 }, input, size);
	frames = 0;
}

const uint8_t *inbound_at(uint32_t seq)
{
	return (const uint8_t *)pattern + (seq + salt) % PERIOD;
}

const uint8_t *outbound_at(uint32_t seq)
{
	return inbound_at(seq + PERIOD / 3);
}

static struct flow *flow_of(struct tw_tuple tuple)
{
	for (struct flow *flow = flows; flow < flows + FLOWS; flow++)
		if (tw_tuple_equal(&flow->tuple, &tuple))
			return flow;
	return NULL;
}

static void mark(struct marks *marks, uint32_t seq)
{
	require(marks->count < TW_COUNT(marks->seqs));
	marks->seqs[marks->count++] = seq;
}

static bool is_marked(const struct marks *marks, uint32_t seq)
{
	for (size_t i = 0; i < marks->count; i++)
		if (marks->seqs[i] == seq)
			return true;
	return false;
}

static void note_said(struct flow *flow, const struct tw_segment *segment)
{
	uint32_t end = segment->seq + tw_segment_space(segment);

	if (segment->flags & TW_TCP_SYN)
		mark(&flow->syns, segment->seq);
	if (segment->flags & TW_TCP_FIN)
		mark(&flow->fins, end - 1);
	if ((segment->flags & TW_TCP_SYN) || tw_seq_after(end, flow->said_end))
		flow->said_end = end;
	flow->said_ack = segment->ack;
	flow->said_window = segment->window;
}

static void put_payload(uint8_t *ip, size_t bytes, struct tw_span payload, uint32_t seq)
{
	if (!memcmp(payload.data, inbound_at(seq), payload.length))
		return;
	memcpy(ip + (payload.data - ip), inbound_at(seq), payload.length);
	forge_repair(ip, bytes);
}

void oracle_inject(uint8_t *frame, size_t bytes)
{
	uint8_t *ip = frame + forge_link_bytes(frame);
	struct tw_packet packet;

	/* The card pads a short frame, and its FCS could complete a packet. */
	if (bytes < TW_MIN_FRAME) {
		memset(frame + bytes, 0, TW_MIN_FRAME - bytes);
		bytes = TW_MIN_FRAME;
	}
	if (tw_parse(ip, frame + bytes - ip, &packet)) {
		packet.protocol = 0;
	} else if (packet.protocol == TW_PROTO_UDP) {
		put_payload(ip, frame + bytes - ip, packet.udp, packet.udp.length);
	} else if (packet.protocol == TW_PROTO_TCP) {
		put_payload(ip, frame + bytes - ip, packet.tcp.payload[0],
			    packet.tcp.seq + !!(packet.tcp.flags & TW_TCP_SYN));
		if (flow_of(packet.tuple))
			note_said(flow_of(packet.tuple), &packet.tcp);
	}
	rig_receive(&host, frame, bytes);
	/* The rig has no driver that would make up for a lapped ring, or drop from a full backlog.
	 */
	if (host.position - host.stack->arena.cursor[0] > TW_RING_SLOTS / 2)
		rig_settle();
}

static void note_heard(struct flow *flow, const struct tw_segment *segment, const uint8_t *frame)
{
	const uint8_t *stamps = forge_find_option(frame, FORGE_TIMESTAMPS);
	const uint8_t *scale = forge_find_option(frame, FORGE_SCALE);
	uint32_t end = segment->seq + tw_segment_space(segment);
	bool syn = segment->flags & TW_TCP_SYN;

	if (syn)
		flow->heard_scale = scale ? *scale : 0;
	if (syn || tw_seq_after(end, flow->heard_end))
		flow->heard_end = end;
	flow->heard_seq = segment->seq;
	flow->heard_ack = segment->ack;
	flow->heard_edge = segment->ack + (segment->window << (syn ? 0 : flow->heard_scale));
	flow->stamps = stamps;
	if (stamps)
		flow->heard_stamp = forge_number(stamps, 4);
}

static void check_sack(const uint8_t *sack)
{
	for (int at = 0; sack && at < sack[-1] - 2; at += 8)
		require(tw_seq_before(forge_number(sack + at, 4), forge_number(sack + at + 4, 4)));
}

static void hear_segment(const struct tw_packet *packet, const uint8_t *frame, size_t bytes)
{
	struct flow *flow = flow_of(tw_tuple_reversed(&packet->tuple));
	const struct tw_segment *segment = &packet->tcp;

	require(!memcmp(segment->payload[0].data, outbound_at(segment->seq), segment->length));
	require(!(segment->flags & TW_TCP_SYN) || !(segment->flags & (TW_TCP_FIN | TW_TCP_RST)));
	check_sack(forge_find_option(frame, FORGE_SACK));
	if (!flow || (segment->flags & TW_TCP_RST))
		return;
	note_heard(flow, segment, frame);
	memcpy(flow->quote, frame + FORGE_LINK, tw_min(bytes - FORGE_LINK, sizeof(flow->quote)));
}

void oracle_hear(struct node *from, const uint8_t *frame, size_t bytes)
{
	struct tw_packet packet;

	require(++frames < MOST_FRAMES);
	require(bytes - FORGE_LINK <= from->mtu);
	require(tw_parse(frame + FORGE_LINK, bytes - FORGE_LINK, &packet) == TW_PARSED);
	if (packet.protocol == TW_PROTO_TCP)
		hear_segment(&packet, frame, bytes);
	else
		require(!memcmp(packet.udp.data, outbound_at(packet.udp.length),
				packet.udp.length));
}

/* Nothing has been read or written yet, so the numbers have moved only by what has arrived. */
bool oracle_follow(struct flow *flow)
{
	const struct tw_sock *sock = flow->handle.sock;

	if (!sock || flow->connected || !(sock->shared.state & TW_STATE_CONNECTED))
		return sock && flow->connected;
	flow->read_seq =
		tw_tcp_ack_number(&sock->tcp) - sock->shared.rx.tail - sock->tcp.fin_received;
	flow->write_seq = tw_tcp_next_seq(&sock->tcp);
	flow->connected = true;
	require(is_marked(&flow->syns, flow->read_seq - 1));
	return true;
}

void oracle_check_end(const struct flow *flow)
{
	require(!flow->handle.sock->tcp.fin_received || is_marked(&flow->fins, flow->read_seq));
}

void oracle_settle(void)
{
	const char *fault;

	rig_settle();
	fault = audit(&host);
	if (fault)
		fuzz_fail(fault, __FILE__, __LINE__);
}

void oracle_check_clean(void)
{
	struct tw_pool pool = tw_pool_of(host.stack);

	rig_pass(DRAIN_US);
	require(rig_sockets(&host) == 0);
	require(tw_pool_used(&pool) == 0);
	require(host.stack->timer_count == 0 && host.stack->arena.deadline == TW_NEVER);
	require(host.stack->arena.lock == 0);
}
