// SPDX-License-Identifier: MIT
#include "tcp/ranges.h"

#include <string.h>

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
