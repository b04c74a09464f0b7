// SPDX-License-Identifier: MIT
/* The send queue: bytes that the program writes, and bytes that somebody else has sent. */
#include <errno.h>

#include "tcp/rack.h"
#include "tcp/ranges.h"
#include "tcp/rtt.h"
#include "tcp/window.h"

/* Appends chunk by chunk, to take as much as the pool allows. */
static size_t append_some(struct tw_tcp *tcp, const struct tw_tcp_io *io, const uint8_t *data,
			  size_t length)
{
	size_t done = 0;

	while (done < length) {
		size_t piece =
			tw_min32(length - done, TW_CHUNK_BYTES - tcp->tx.tail % TW_CHUNK_BYTES);

		if (tw_stream_append(io->pool, &tcp->tx, data + done, piece)) {
			io->counters->writes_no_memory++;
			break;
		}
		done += piece;
	}
	return done;
}

/* How many of `length` bytes may be queued, or why none. */
static ssize_t allowance(struct tw_tcp *tcp, const struct tw_tcp_io *io, size_t length)
{
	size_t room;

	tw_tcp_enter(tcp, io);
	if (tcp->state == TW_TCP_CLOSED || tcp->fin_queued)
		return -EPIPE;
	if (!length)
		return 0;
	room = tw_tcp_send_room(tcp);
	return room ? (ssize_t)(length < room ? length : room) : -EAGAIN;
}

static void queued(struct tw_tcp *tcp, size_t length)
{
	tcp->snd_end += length;
	tcp->due |= TW_TCP_DUE_OUTPUT;
	tw_tcp_refresh_sending(tcp);
}

ssize_t tw_tcp_write(struct tw_tcp *tcp, const struct tw_tcp_io *io, const void *data,
		     size_t length)
{
	ssize_t allowed = allowance(tcp, io, length);
	size_t done;

	if (allowed <= 0)
		return allowed;
	done = append_some(tcp, io, data, allowed);
	if (!done)
		return -ENOBUFS;
	queued(tcp, done);
	return (ssize_t)done;
}

ssize_t tw_tcp_reserve(struct tw_tcp *tcp, const struct tw_tcp_io *io, size_t length, void **room)
{
	ssize_t allowed = allowance(tcp, io, length);

	if (allowed <= 0)
		return allowed;
	if (tw_stream_reserve(io->pool, &tcp->tx, tcp->tx.tail + 1)) {
		io->counters->writes_no_memory++;
		return -ENOBUFS;
	}
	tcp->lending = true;
	length = allowed;
	*room = tw_stream_span(io->pool, &tcp->tx, tcp->tx.tail, &length);
	return (ssize_t)length;
}

void tw_tcp_commit(struct tw_tcp *tcp, const struct tw_tcp_io *io, size_t length)
{
	tw_tcp_enter(tcp, io);
	tcp->lending = false;
	if (length && tcp->state != TW_TCP_CLOSED) {
		tw_stream_commit(&tcp->tx, length);
		queued(tcp, length);
	} else {
		tw_stream_trim(io->pool, &tcp->tx, false);
	}
}

void tw_tcp_departed(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t space)
{
	if (!tw_tcp_flight(tcp)) {
		tw_congestion_resume(tcp, io->now);
		tw_tcp_stop(tcp, TW_TCP_TIMER_PROBE);
		/* RFC 6298 5.1 */
		tw_tcp_start(tcp, io, TW_TCP_TIMER_RETRANSMIT, tw_rtt_timeout(&tcp->rtt));
	}
	tcp->snd_nxt += space;
	tw_in_order();
	tcp->snd_rung = tcp->snd_nxt;
	tcp->last_sent = io->now;
	if (space < tcp->mss && !tcp->nodelay)
		tcp->snd_small = tcp->snd_nxt;
	if (tcp->bytes_received && tw_tcp_since(io, tcp->data_at) < TW_TCP_ACK_DELAY)
		tcp->interactive = true;
	if (tcp->sack)
		tw_rack_sent(tcp, io, space);
	else
		tw_rtt_sent(&tcp->rtt, tcp->snd_nxt, io->now);
	tw_congestion_sent(tcp);
}

TW_COLD void tw_tcp_append_unknown(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t length)
{
	struct tw_seq_range range = { tcp->snd_end, tcp->snd_end + length };

	/* With no range to spare, forget the bytes since the last one. That errs on the safe side.
	 */
	if (!tw_ranges_add(tcp->unknown, &tcp->unknown_count, TW_TCP_UNKNOWN_RANGES, range))
		tcp->unknown[TW_TCP_UNKNOWN_RANGES - 1].end = range.end;
	tw_stream_commit(&tcp->tx, length);
	io->counters->unknown_bytes += length;
}

/* `data` is NULL for unknown bytes. */
static inline int take_sent(struct tw_tcp *tcp, const struct tw_tcp_io *io, const void *data,
			    size_t length)
{
	if (!tw_tcp_can_send(tcp) || tcp->snd_nxt != tcp->snd_end ||
	    length > TW_TCP_MAX_FLIGHT - tw_tcp_flight(tcp))
		return -EINVAL;
	tw_tcp_enter(tcp, io);
	if (!length)
		return 0;
	if (!data || tw_stream_append(io->pool, &tcp->tx, data, length))
		tw_tcp_append_unknown(tcp, io, length);
	tw_tcp_departed(tcp, io, length);
	tcp->snd_end = tcp->snd_nxt;
	return 0;
}

int tw_tcp_sent(struct tw_tcp *tcp, const struct tw_tcp_io *io, const void *data, size_t length)
{
	return take_sent(tcp, io, data, length);
}

/* Storing before settling keeps the chunk, which an empty stream would give back. */
void tw_tcp_sent_fast(struct tw_tcp *tcp, const struct tw_tcp_io *io, const void *data,
		      uint32_t length)
{
	tw_tcp_told(tcp); /* before settling chooses another window */
	if (tw_stream_append(io->pool, &tcp->tx, data, length))
		tw_tcp_append_unknown(tcp, io, length);
	tw_tcp_enter(tcp, io);
	tw_tcp_departed(tcp, io, length);
	tcp->snd_end = tcp->snd_nxt;
}

int tw_tcp_sent_unknown(struct tw_tcp *tcp, const struct tw_tcp_io *io, size_t length)
{
	return take_sent(tcp, io, NULL, length);
}

/* Takes the bytes out of unknown range `i`, which holds them all, if there is room to say so. */
static void learn_part(struct tw_tcp *tcp, const struct tw_tcp_io *io, size_t i,
		       struct tw_seq_range part, const uint8_t *data)
{
	if (!tw_stream_write_at(io->pool, &tcp->tx, tcp->tx.tail - (tcp->snd_end - part.start),
				data, part.end - part.start))
		tw_ranges_remove(tcp->unknown, &tcp->unknown_count, TW_TCP_UNKNOWN_RANGES, i, part);
}

void tw_tcp_learn(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq, const void *data,
		  size_t length)
{
	tw_tcp_enter(tcp, io);
	for (size_t i = tcp->unknown_count; i--;) {
		struct tw_seq_range part = { tw_seq_later(seq, tcp->unknown[i].start),
					     tw_seq_earlier(seq + length, tcp->unknown[i].end) };

		if (tw_seq_before(part.start, part.end)) {
			learn_part(tcp, io, i, part, (const uint8_t *)data + (part.start - seq));
			tcp->due |= TW_TCP_DUE_OUTPUT;
		}
	}
}

uint32_t tw_tcp_known(const struct tw_tcp *tcp, uint32_t seq, uint32_t length)
{
	for (size_t i = 0; i < tcp->unknown_count; i++)
		if (tw_seq_after(tcp->unknown[i].end, seq))
			return tw_min32(length, tw_seq_later(tcp->unknown[i].start, seq) - seq);
	return length;
}

uint32_t tw_tcp_send_limit(const struct tw_tcp *tcp)
{
	return tcp->snd_una + tw_min32(tcp->snd_wnd, tw_recovery_allowance(tcp));
}
