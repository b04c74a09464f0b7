/* SPDX-License-Identifier: MIT */
/* A bounded set of sequence numbers: an array of ranges in order, none touching another. */
#ifndef TW_TCP_RANGES_H
#define TW_TCP_RANGES_H

#include <stddef.h>

#include "tcp/seq.h"

/* Merges `range` in. False, with nothing changed, if that would take more than `limit` ranges. */
bool tw_ranges_add(struct tw_seq_range *ranges, uint8_t *count, uint8_t limit,
		   struct tw_seq_range range);

/* Takes `part` out of ranges[i], which holds it, unless that would take more than `limit`. */
void tw_ranges_remove(struct tw_seq_range *ranges, uint8_t *count, uint8_t limit, size_t i,
		      struct tw_seq_range part);

/* Removes every number before `seq`. */
void tw_ranges_cut(struct tw_seq_range *ranges, uint8_t *count, uint32_t seq);

#endif
