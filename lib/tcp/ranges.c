// SPDX-License-Identifier: MIT
#include "tcp/ranges.h"

#include <string.h>

#include "buf/stream.h"

bool tw_ranges_add(struct tw_seq_range *ranges, uint8_t *count, uint8_t limit,
		   struct tw_seq_range range)
{
	size_t first = 0, next;

	while (first < *count && tw_seq_before(ranges[first].end, range.start))
		first++;
	for (next = first; next < *count && !tw_seq_after(ranges[next].start, range.end); next++) {
		range.start = tw_seq_earlier(range.start, ranges[next].start);
		range.end = tw_seq_later(range.end, ranges[next].end);
	}
	if (next == first && *count == limit)
		return false;
	memmove(ranges + first + 1, ranges + next, (*count - next) * sizeof(*ranges));
	ranges[first] = range;
	*count = first + 1 + *count - next;
	return true;
}

void tw_ranges_remove(struct tw_seq_range *ranges, uint8_t *count, uint8_t limit, size_t i,
		      struct tw_seq_range part)
{
	const struct tw_seq_range whole = ranges[i];

	if (part.start == whole.start && part.end == whole.end) {
		memmove(ranges + i, ranges + i + 1, (*count - i - 1) * sizeof(*ranges));
		--*count;
	} else if (part.start == whole.start) {
		ranges[i].start = part.end;
	} else if (part.end == whole.end) {
		ranges[i].end = part.start;
	} else if (*count < limit) {
		/* Counted first: tw_tcp_resume() trusts a list of one. */
		++*count;
		tw_in_order();
		memmove(ranges + i + 1, ranges + i, (*count - i - 1) * sizeof(*ranges));
		ranges[i].end = part.start;
		ranges[i + 1].start = part.end;
	}
}

void tw_ranges_cut(struct tw_seq_range *ranges, uint8_t *count, uint32_t seq)
{
	size_t gone = 0;

	while (gone < *count && !tw_seq_after(ranges[gone].end, seq))
		gone++;
	*count -= gone;
	memmove(ranges, ranges + gone, *count * sizeof(*ranges));
	if (*count)
		ranges[0].start = tw_seq_later(ranges[0].start, seq);
}
