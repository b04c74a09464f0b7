// SPDX-License-Identifier: MIT
#include "tcp/scoreboard.h"

#include <string.h>

#define CHUNK_SLOTS (TW_CHUNK_BYTES / sizeof(struct tw_tcp_burst))
/* New data leaves the rest for splitting. */
#define MOST_FOR_NEW (TW_TCP_BURSTS * 3 / 4)

_Static_assert(CHUNK_SLOTS >= 2UL * TW_TCP_BURSTS, "moving back to the chunk's start is rare");
_Static_assert(TW_TCP_FEW_BURSTS >= 4, "see force_room()");

/* Makes sure of a free slot after the last burst, unless there are `most` already. */
static bool find_room(struct tw_tcp *tcp, const struct tw_tcp_io *io, size_t most)
{
	struct tw_tcp_scoreboard *board = &tcp->scoreboard;
	const struct tw_tcp_burst *from;

	if (board->count >= most)
		return false;
	if ((size_t)board->first + board->count < (board->chunk ? CHUNK_SLOTS : TW_TCP_FEW_BURSTS))
		return true;
	from = tw_bursts(tcp, io);
	if (!board->first) {
		board->chunk = tw_pool_take(io->pool);
		if (!board->chunk)
			return false;
	}
	board->first = 0;
	memmove(tw_bursts(tcp, io), from, board->count * sizeof(*from));
	return true;
}

static bool are_alike(uint32_t a, uint32_t b)
{
	return a == b || (a & b & TW_SACKED);
}

void tw_scoreboard_mark(struct tw_tcp *tcp, const struct tw_tcp_io *io, size_t first, size_t next,
			uint32_t stamp)
{
	struct tw_tcp_scoreboard *board = &tcp->scoreboard;
	struct tw_tcp_burst *bursts = tw_bursts(tcp, io);
	uint32_t start, end;

	if (first && are_alike(bursts[first - 1].stamp, stamp))
		first--;
	if (next < board->count && are_alike(bursts[next].stamp, stamp))
		next++;
	start = end = tw_burst_start(tcp, bursts, first);
	for (size_t i = first; i < next; end = bursts[i++].end)
		tw_scoreboard_discount(tcp, bursts[i].stamp, bursts[i].end - end);
	board->sacked += stamp & TW_SACKED ? end - start : 0;
	board->lost += stamp & TW_LOST ? end - start : 0;

	bursts[first] = (struct tw_tcp_burst){ end, stamp };
	if (next > first + 1)
		memmove(bursts + first + 1, bursts + next, (board->count - next) * sizeof(*bursts));
	board->count -= next - first - 1;
}

void tw_scoreboard_sent(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	struct tw_tcp_scoreboard *board = &tcp->scoreboard;
	uint32_t stamp = tw_stamp(io->now);

	if (!board->count || tw_bursts(tcp, io)[board->count - 1].stamp != stamp) {
		if (find_room(tcp, io, MOST_FOR_NEW))
			tw_bursts(tcp, io)[board->count++].stamp = stamp;
		else
			tw_scoreboard_mark(tcp, io, board->count - 1, board->count,
					   stamp | TW_RESENT);
	}
	tw_bursts(tcp, io)[board->count - 1].end = tcp->snd_nxt;
}

void tw_scoreboard_drop(struct tw_tcp *tcp, const struct tw_tcp_io *io, size_t count)
{
	struct tw_tcp_scoreboard *board = &tcp->scoreboard;

	board->first += count;
	board->count -= count;
	if (board->count)
		return;
	if (board->chunk)
		tw_pool_give(io->pool, board->chunk);
	board->chunk = board->first = 0;
	board->sacked = board->lost = 0;
}

size_t tw_scoreboard_find(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq)
{
	const struct tw_tcp_burst *bursts = tw_bursts(tcp, io);
	size_t low = 0, high = tcp->scoreboard.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (tw_seq_after(bursts[middle].end, seq))
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

bool tw_scoreboard_split(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq)
{
	size_t index = tw_scoreboard_find(tcp, io, seq);
	struct tw_tcp_burst *at;

	if (tw_burst_start(tcp, tw_bursts(tcp, io), index) == seq)
		return true;
	if (!find_room(tcp, io, TW_TCP_BURSTS))
		return false;
	at = tw_bursts(tcp, io) + index;
	memmove(at + 1, at, (tcp->scoreboard.count++ - index) * sizeof(*at));
	at->end = seq;
	return true;
}

/* Frees a slot by joining two bursts at the end that is further from `seq`. */
static void force_room(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq)
{
	size_t count = tcp->scoreboard.count;
	size_t index = tw_scoreboard_find(tcp, io, seq) < count / 2 ? count - 2 : 0;
	const struct tw_tcp_burst *pair = tw_bursts(tcp, io) + index;
	uint32_t later = pair[tw_sent_after(pair[1], pair[0])].stamp & ~TW_MARKS;

	tw_scoreboard_mark(tcp, io, index, index + 2,
			   later | TW_RESENT | (pair[0].stamp & pair[1].stamp & TW_LOST));
}

static void force_split(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq)
{
	if (!tw_scoreboard_split(tcp, io, seq)) {
		force_room(tcp, io, seq);
		tw_scoreboard_split(tcp, io, seq);
	}
}

void tw_scoreboard_resent(struct tw_tcp *tcp, const struct tw_tcp_io *io, struct tw_seq_range range)
{
	uint32_t stamp = tw_stamp(io->now);

	/* The numbers break a tie, so new data of this same instant would seem to have left later.
	 */
	if (tcp->last_sent == io->now)
		stamp += TW_STAMP_STEP;
	force_split(tcp, io, range.end == tcp->snd_nxt ? range.start : range.end);
	tw_scoreboard_mark(tcp, io, tw_scoreboard_find(tcp, io, range.start),
			   tw_scoreboard_find(tcp, io, range.end), stamp | TW_RESENT);
}

void tw_scoreboard_lose_all(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	size_t count = tcp->scoreboard.count;
	uint32_t stamp;

	if (!count)
		return;
	stamp = tw_bursts(tcp, io)[count - 1].stamp & ~TW_MARKS;
	tw_scoreboard_mark(tcp, io, 0, count, stamp | TW_LOST | TW_RESENT);
}

void tw_scoreboard_lose_none(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	struct tw_tcp_burst *bursts = tw_bursts(tcp, io);

	for (size_t i = 0; i < tcp->scoreboard.count; i++)
		bursts[i].stamp &= ~TW_LOST;
	tcp->scoreboard.lost = 0;
}
