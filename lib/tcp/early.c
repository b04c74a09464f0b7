// SPDX-License-Identifier: MIT
#include "tcp/early.h"

#include <string.h>

#include "tcp/ranges.h"

#define OPTION_BYTES 4 /* before the first block */

static struct tw_seq_range *ranges_of(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	return tcp->early_chunk ? (void *)tw_pool_bytes(io->pool, tcp->early_chunk)
				: tcp->early.few;
}

static bool try_add(struct tw_tcp *tcp, const struct tw_tcp_io *io, struct tw_seq_range range)
{
	return tw_ranges_add(ranges_of(tcp, io), &tcp->early_count,
			     tcp->early_chunk ? TW_TCP_EARLY_RANGES : TW_TCP_FEW_RANGES, range);
}

static bool move_to_chunk(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	if (tcp->early_chunk)
		return false;
	tcp->early_chunk = tw_pool_take(io->pool);
	memmove(ranges_of(tcp, io), tcp->early.few, sizeof(tcp->early.few));
	return tcp->early_chunk;
}

/* The first range that ends after `seq`, or NULL. */
static const struct tw_seq_range *range_from(struct tw_tcp *tcp, const struct tw_tcp_io *io,
					     uint32_t seq)
{
	const struct tw_seq_range *ranges = ranges_of(tcp, io);

	for (size_t i = 0; i < tcp->early_count; i++)
		if (tw_seq_after(ranges[i].end, seq))
			return &ranges[i];
	return NULL;
}

/* Puts `seq` first among the recent ones, in place of another in its range or else the oldest. */
static void note_recent(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq)
{
	const struct tw_seq_range *range = range_from(tcp, io, seq);
	uint32_t *recent = tcp->early.recent;
	size_t i = 0;

	while (i < TW_TCP_RECENT_BLOCKS - 1 && !tw_seq_within(recent[i], range->start, range->end))
		i++;
	memmove(recent + 1, recent, i * sizeof(*recent));
	recent[0] = seq;
}

bool tw_early_add(struct tw_tcp *tcp, const struct tw_tcp_io *io, struct tw_seq_range range)
{
	bool fits = try_add(tcp, io, range) || (move_to_chunk(tcp, io) && try_add(tcp, io, range));

	/* What is furthest ahead is needed last, so that is what goes. */
	if (!fits) {
		if (!range_from(tcp, io, range.start))
			return false;
		tcp->early_count--;
		try_add(tcp, io, range);
	}
	note_recent(tcp, io, range.start);
	return fits;
}

void tw_early_clear(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	if (tcp->early_chunk)
		tw_pool_give(io->pool, tcp->early_chunk);
	tcp->early_chunk = tcp->early_count = 0;
}

uint32_t tw_early_join(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t end)
{
	const struct tw_seq_range *next = range_from(tcp, io, end);

	if (next && !tw_seq_after(next->start, end))
		end = next->end;
	tw_ranges_cut(ranges_of(tcp, io), &tcp->early_count, end);
	if (!tcp->early_count)
		tw_early_clear(tcp, io);
	return end;
}

/* RFC 2883 4 */
struct tw_seq_range tw_early_duplicate(struct tw_tcp *tcp, const struct tw_tcp_io *io,
				       struct tw_seq_range range)
{
	const struct tw_seq_range *held;

	if (tw_seq_before(range.start, tcp->rcv_nxt))
		return (struct tw_seq_range){ range.start,
					      tw_seq_earlier(range.end, tcp->rcv_nxt) };
	held = range_from(tcp, io, range.start);
	if (!held || !tw_seq_before(held->start, range.end))
		return (struct tw_seq_range){ 0 };
	return (struct tw_seq_range){ tw_seq_later(range.start, held->start),
				      tw_seq_earlier(range.end, held->end) };
}

/* `own` is the first of the blocks that are no D-SACK. */
static void report(struct tw_tcp_options *options, size_t own, struct tw_seq_range range)
{
	for (size_t i = own; i < options->block_count; i++)
		if (options->blocks[i].start == range.start)
			return;
	options->blocks[options->block_count++] = range;
}

/* RFC 2018 4: the most recent first. Any room that is left goes to the highest. */
TW_APART void tw_early_report(struct tw_tcp *tcp, const struct tw_tcp_io *io,
			      struct tw_tcp_options *options, uint32_t room)
{
	size_t own = options->block_count;
	size_t most = tw_min32((room - tw_min32(room, OPTION_BYTES)) / sizeof(struct tw_seq_range),
			       TW_TCP_MAX_BLOCKS - tcp->timestamps);

	for (size_t i = 0; i < TW_TCP_RECENT_BLOCKS && options->block_count < most; i++) {
		const struct tw_seq_range *range = range_from(tcp, io, tcp->early.recent[i]);

		if (range && !tw_seq_after(range->start, tcp->early.recent[i]))
			report(options, own, *range);
	}
	for (size_t i = tcp->early_count; i && options->block_count < most; i--)
		report(options, own, ranges_of(tcp, io)[i - 1]);
}
