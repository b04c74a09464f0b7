/* SPDX-License-Identifier: MIT */
/* Which of the peer's numbers beyond a hole have arrived, and the SACK blocks that say so. */
#ifndef TW_TCP_EARLY_H
#define TW_TCP_EARLY_H

#include "tcp/internal.h"

/* Returns false if something had to be forgotten: this range, or one that is further ahead. */
bool tw_early_add(struct tw_tcp *tcp, const struct tw_tcp_io *io, struct tw_seq_range range);
/* Everything before `end` has arrived. Returns how far that carries on, and forgets as much. */
uint32_t tw_early_join(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t end);
void tw_early_clear(struct tw_tcp *tcp, const struct tw_tcp_io *io);

/* The first part of `range` that has arrived before, in order or not. Empty if there is none. */
struct tw_seq_range tw_early_duplicate(struct tw_tcp *tcp, const struct tw_tcp_io *io,
				       struct tw_seq_range range);
/* Adds blocks to any that `options` has, as far as they fit in `room` bytes. */
void tw_early_report(struct tw_tcp *tcp, const struct tw_tcp_io *io, struct tw_tcp_options *options,
		     uint32_t room);

#endif
