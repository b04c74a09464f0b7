// SPDX-License-Identifier: MIT
/* What an ACK says has arrived: cumulatively, by SACK (RFC 2018) and twice (RFC 2883). */
#include "tcp/rack.h"
#include "tcp/rtt.h"

/* RFC 8985 6.2, steps 1 to 3, for the last `bytes` of a burst. */
static inline void deliver(struct tw_tcp *tcp, const struct tw_tcp_io *io,
			   struct tw_tcp_burst burst, uint32_t bytes, struct tw_delivery *delivery)
{
	struct tw_tcp_rack *rack = &tcp->rack;
	uint32_t rtt = tw_stamp_age(burst.stamp, io->now);

	if (burst.stamp & TW_SACKED)
		return;
	delivery->bytes += bytes;
	delivery->fack = tw_seq_later(delivery->fack, burst.end);
	if (burst.stamp & TW_RESENT) {
		delivery->resent = true;
		if (rtt < rack->min_rtt)
			return; /* too soon: an earlier copy has arrived */
	} else {
		delivery->rtt = tw_max32(delivery->rtt, rtt);
		if (!rack->min_rtt || rtt < rack->min_rtt)
			rack->min_rtt = rtt;
		if (tw_seq_before(burst.end, rack->fack))
			rack->reordering = true;
	}
	if (tw_sent_after(burst, rack->latest)) {
		rack->latest = burst;
		rack->rtt = rtt;
	}
}

static void take_cumulative(struct tw_tcp *tcp, const struct tw_tcp_io *io,
			    struct tw_delivery *delivery)
{
	const struct tw_tcp_burst *bursts = tw_bursts(tcp, io);
	uint32_t seq = tcp->snd_una - delivery->acked;
	size_t whole = 0;

	while (seq != tcp->snd_una) {
		struct tw_tcp_burst part = bursts[whole];

		if (tw_seq_after(part.end, tcp->snd_una))
			part.end = tcp->snd_una;
		else
			whole++;
		deliver(tcp, io, part, part.end - seq, delivery);
		tw_scoreboard_discount(tcp, part.stamp, part.end - seq);
		seq = part.end;
	}
	tw_scoreboard_drop(tcp, io, whole);
}

static void take_block(struct tw_tcp *tcp, const struct tw_tcp_io *io, struct tw_seq_range block,
		       struct tw_delivery *delivery)
{
	size_t first = tw_scoreboard_find(tcp, io, block.start), next;
	const struct tw_tcp_burst *bursts = tw_bursts(tcp, io);
	bool start_fits, end_fits;

	/* Most blocks are repeats. */
	if ((bursts[first].stamp & TW_SACKED) && !tw_seq_after(block.end, bursts[first].end))
		return;
	start_fits = tw_scoreboard_split(tcp, io, block.start);
	end_fits = tw_scoreboard_split(tcp, io, block.end);
	if (!start_fits || !end_fits)
		io->counters->drop_sack_no_room++;

	first = tw_scoreboard_find(tcp, io, block.start) + !start_fits;
	next = tw_scoreboard_find(tcp, io, block.end);
	if (first >= next)
		return;
	bursts = tw_bursts(tcp, io);
	for (size_t i = first; i < next; i++)
		deliver(tcp, io, bursts[i], bursts[i].end - tw_burst_start(tcp, bursts, i),
			delivery);
	tw_scoreboard_mark(tcp, io, first, next, (bursts[first].stamp & ~TW_MARKS) | TW_SACKED);
}

/* Whether a block is not empty, and lies from `low` to `high`. */
static bool lies_within(struct tw_seq_range block, uint32_t low, uint32_t high)
{
	return block.start - low < block.end - low && block.end - low <= high - low;
}

/* RFC 2883 5: the first block is below the acknowledgement, or inside the second. */
static bool has_dsack(const struct tw_tcp *tcp, const struct tw_tcp_options *options)
{
	const struct tw_seq_range *blocks = options->blocks;

	return lies_within(blocks[0], tcp->snd_una - tcp->snd_max_wnd, tcp->snd_una) ||
	       (options->block_count > 1 && lies_within(blocks[1], tcp->snd_una, tcp->snd_nxt) &&
		lies_within(blocks[0], blocks[1].start, blocks[1].end));
}

static void take_blocks(struct tw_tcp *tcp, const struct tw_tcp_io *io,
			const struct tw_tcp_options *options, struct tw_delivery *delivery)
{
	size_t i = 0;

	if (has_dsack(tcp, options)) {
		io->counters->dsacks_in++;
		delivery->duplicate = options->blocks[i++];
	}
	for (; i < tw_min32(options->block_count, TW_TCP_MAX_BLOCKS); i++) {
		/* A peer that had the byte at SND.UNA would have acknowledged it. */
		if (options->blocks[i].start != tcp->snd_una &&
		    lies_within(options->blocks[i], tcp->snd_una, tcp->snd_nxt))
			take_block(tcp, io, options->blocks[i], delivery);
		else
			io->counters->drop_sack_block++;
	}
}

static TW_APART void take_any(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t acked,
			      uint32_t echo, const struct tw_segment *segment)
{
	struct tw_delivery delivery = { .acked = acked, .fack = tcp->rack.fack };

	if (acked)
		take_cumulative(tcp, io, &delivery);
	if (segment && segment->options.block_count)
		take_blocks(tcp, io, &segment->options, &delivery);
	else
		delivery.bare = segment && !acked && !tw_segment_space(segment);
	tcp->rack.fack = delivery.fack;

	/* What came with a resent segment may have waited for it at the peer. */
	if (delivery.rtt && !delivery.resent)
		tw_rtt_sample(&tcp->rtt, delivery.rtt);
	else if (acked && tcp->recovery.phase != TW_TCP_PHASE_OPEN)
		tw_rtt_echoed(tcp, io, echo);
	if (acked && tcp->recovery.phase != TW_TCP_PHASE_OPEN)
		tw_undo_acked(tcp, io, echo);
	tw_rack_conclude(tcp, io, &delivery);
}

/* Whether one burst was in flight, was sent once and has all arrived, with nothing in doubt. */
static bool is_uneventful(const struct tw_tcp *tcp)
{
	const struct tw_tcp_scoreboard *board = &tcp->scoreboard;
	const struct tw_tcp_rack *rack = &tcp->rack;

	return board->count == 1 && !board->chunk && !board->first && !tw_tcp_flight(tcp) &&
	       !(board->few[0].stamp & TW_MARKS) && tcp->recovery.phase == TW_TCP_PHASE_OPEN &&
	       !rack->in_dsack_round && !rack->probing && !rack->awaiting;
}

TW_APART void tw_sack_input(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t acked,
			    uint32_t echo, const struct tw_segment *segment)
{
	struct tw_delivery delivery = { .fack = tcp->rack.fack };

	if ((segment && segment->options.block_count) || !is_uneventful(tcp)) {
		take_any(tcp, io, acked, echo, segment);
		return;
	}
	deliver(tcp, io, tcp->scoreboard.few[0], acked, &delivery);
	tcp->scoreboard.count = 0;
	tcp->rack.fack = delivery.fack;
	tw_rtt_sample(&tcp->rtt, delivery.rtt);
	if (tw_congestion_in_use(tcp))
		tw_congestion_grow(tcp, acked, io->now);
}
