// SPDX-License-Identifier: MIT
/*
 * From segments to the receive stream. Early data is written where it will belong, beyond the
 * stream's tail, and early.c knows which numbers are there; filling a hole copies nothing more.
 */
#include <errno.h>

#include "tcp/early.h"
#include "tcp/window.h"

/* The part of a segment that is new and inside the window. */
struct text {
	struct tw_seq_range range;
	const uint8_t *data;
	bool fin;
};

static struct text clip(struct tw_tcp *tcp, const struct tw_tcp_io *io,
			const struct tw_segment *segment)
{
	struct text text = {
		.range = { tw_seq_later(segment->seq, tcp->rcv_nxt),
			   segment->seq + segment->length },
		.data = segment->payload[0].data,
		.fin = segment->flags & TW_TCP_FIN,
	};

	if (text.range.start != segment->seq)
		text.data += text.range.start - segment->seq;
	/* A FIN takes no room, so it is welcome on the very edge. */
	if (tw_seq_after(text.range.end, tcp->rcv_edge)) {
		io->counters->drop_beyond_window++;
		tcp->due |= TW_TCP_DUE_ACK;
		text.range.end = tcp->rcv_edge;
		text.fin = false;
	}
	return text;
}

static bool can_afford(const struct tw_tcp_io *io, uint32_t offset, uint32_t length)
{
	uint64_t start = io->rx->tail + offset, end = start + length;
	uint32_t wanted = 0;

	for (uint64_t at = start - start % TW_CHUNK_BYTES; at < end; at += TW_CHUNK_BYTES)
		wanted += !io->rx->chunks[tw_stream_entry(at)];
	return !wanted || tw_tcp_may_store(io->pool, wanted);
}

static bool store(const struct tw_tcp *tcp, const struct tw_tcp_io *io, const struct text *text)
{
	uint32_t offset = text->range.start - tcp->rcv_nxt;
	uint32_t length = text->range.end - text->range.start;

	return (!io->thrifty || can_afford(io, offset, length)) &&
	       !tw_stream_write(io->pool, io->rx, offset, text->data, length);
}

/* Returns false if the data had to be dropped. */
static bool store_next(struct tw_tcp *tcp, const struct tw_tcp_io *io, const struct text *text)
{
	if (store(tcp, io, text))
		return true;
	/* Early data must not hold the very chunks that the hole before it needs. */
	io->counters->drop_no_memory++;
	tw_early_clear(tcp, io);
	tw_stream_trim(io->pool, io->rx, false);
	if (store(tcp, io, text))
		return true;
	tw_stream_trim(io->pool, io->rx, false);
	return false;
}

static void take_next(struct tw_tcp *tcp, const struct tw_tcp_io *io, const struct text *text)
{
	uint32_t end = text->range.end;

	if (tcp->early_count)
		tcp->due |= TW_TCP_DUE_ACK; /* RFC 5681 4.2 */
	if (!store_next(tcp, io, text))
		return;
	if (tcp->early_count)
		end = tw_early_join(tcp, io, end);
	if (tcp->fin_early)
		end = tw_seq_earlier(end, tcp->rcv_fin);
	tw_stream_commit(io->rx, end - tcp->rcv_nxt);
	tcp->rcv_nxt = end;
	tw_tcp_received(tcp, io, text->range.end - text->range.start);
}

static void take_early(struct tw_tcp *tcp, const struct tw_tcp_io *io, const struct text *text)
{
	if (!store(tcp, io, text)) {
		io->counters->drop_no_memory++;
		tw_stream_trim(io->pool, io->rx, tcp->early_count);
		return;
	}
	if (!tw_early_add(tcp, io, text->range))
		io->counters->drop_too_many_holes++;
}

/* What a D-SACK block is to report of a segment, before it is taken. Empty for nothing. */
static struct tw_seq_range duplicate_in(struct tw_tcp *tcp, const struct tw_tcp_io *io,
					const struct tw_segment *segment)
{
	struct tw_seq_range range = { segment->seq, segment->seq + tw_segment_space(segment) };

	return tcp->sack ? tw_early_duplicate(tcp, io, range) : (struct tw_seq_range){ 0 };
}

/* Each of these tells the sender something that the next would not, so none waits for the flush. */
static void ack_at_once(struct tw_tcp *tcp, const struct tw_tcp_io *io,
			struct tw_seq_range duplicate)
{
	tw_tcp_refresh_receiving(tcp, io);
	tw_tcp_send_dsack(tcp, io, duplicate);
}

/* RFC 5681 4.2. Without SACK an ACK still owed goes first, or this one would be no duplicate. */
static void ack_early(struct tw_tcp *tcp, const struct tw_tcp_io *io, struct tw_seq_range duplicate)
{
	io->counters->segments_out_of_order++;
	tw_tcp_hasten_acks(tcp);
	if (!tcp->sack && tcp->rcv_acked != tcp->rcv_nxt)
		tw_tcp_send_ack(tcp, io);
	ack_at_once(tcp, io, duplicate);
}

TW_COLD void tw_tcp_answer_refused(struct tw_tcp *tcp, const struct tw_tcp_io *io,
				   const struct tw_segment *segment)
{
	tw_tcp_hasten_acks(tcp);
	if (tcp->sack && tw_seq_before(segment->seq, tcp->rcv_nxt))
		ack_at_once(tcp, io, duplicate_in(tcp, io, segment));
	else
		tcp->due |= TW_TCP_DUE_ACK;
}

static void take_fin(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	tcp->fin_early = false;
	tcp->fin_received = true;
	tcp->rcv_nxt++;
	tcp->rcv_edge = tw_seq_later(tcp->rcv_edge, tcp->rcv_nxt);
	tcp->due |= TW_TCP_DUE_ACK;
	tw_early_clear(tcp, io);
	tw_stream_trim(io->pool, io->rx, false);
	tw_tcp_fin_arrived(tcp, io);
}

/* Whether the segment brings anything that is new and still wanted. */
static bool is_wanted(struct tw_tcp *tcp, const struct tw_tcp_io *io,
		      const struct tw_segment *segment)
{
	if (segment->seq + tw_segment_space(segment) == tcp->rcv_nxt) {
		io->counters->drop_old++;
		tw_tcp_answer_refused(tcp, io, segment);
		if (tcp->state == TW_TCP_TIME_WAIT) /* RFC 9293 3.10.7.4: our last ACK was lost */
			tw_tcp_start(tcp, io, TW_TCP_TIMER_LINGER, TW_TCP_LINGER);
		return false;
	}
	if (tcp->fin_received) {
		io->counters->drop_after_fin++;
		return false;
	}
	if (tcp->deaf && segment->length &&
	    tw_seq_after(segment->seq + segment->length, tcp->rcv_nxt)) {
		io->counters->abort_unread++; /* RFC 9293 3.6.1 */
		tw_tcp_abort(tcp, io, ECONNRESET);
		return false;
	}
	return true;
}

static TW_APART void take_any(struct tw_tcp *tcp, const struct tw_tcp_io *io,
			      const struct tw_segment *segment)
{
	struct tw_seq_range duplicate = duplicate_in(tcp, io, segment);
	bool had_hole = tcp->early_count;
	struct text text;

	if (!is_wanted(tcp, io, segment))
		return;
	text = clip(tcp, io, segment);
	if (text.fin) {
		tcp->fin_early = true;
		tcp->rcv_fin = text.range.end;
	}
	if (text.range.start != tcp->rcv_nxt) {
		if (text.range.start != text.range.end)
			take_early(tcp, io, &text);
		ack_early(tcp, io, duplicate);
		return;
	}
	if (text.range.start != text.range.end)
		take_next(tcp, io, &text);
	if (tcp->fin_early && tcp->rcv_fin == tcp->rcv_nxt)
		take_fin(tcp, io);
	if (tcp->sack && (had_hole || duplicate.start != duplicate.end))
		ack_at_once(tcp, io, duplicate);
}

/* Whether it is the very next, all of it is wanted, and nothing has come early. */
static bool is_plain(const struct tw_tcp *tcp, const struct tw_segment *segment)
{
	return segment->seq == tcp->rcv_nxt && !tcp->early_count && !tcp->fin_early &&
	       !tcp->fin_received &&
	       (!segment->length ||
		(!tcp->deaf && segment->length <= tcp->rcv_edge - tcp->rcv_nxt));
}

void tw_tcp_input_text(struct tw_tcp *tcp, const struct tw_tcp_io *io,
		       const struct tw_segment *segment)
{
	uint32_t length = segment->length;

	if (!is_plain(tcp, segment) ||
	    (length && (io->thrifty ||
			tw_stream_append(io->pool, io->rx, segment->payload[0].data, length)))) {
		take_any(tcp, io, segment);
		return;
	}
	if (length) {
		tcp->rcv_nxt += length;
		tw_tcp_received(tcp, io, length);
	}
	if (segment->flags & TW_TCP_FIN) {
		tcp->rcv_fin = tcp->rcv_nxt;
		take_fin(tcp, io);
	}
}
