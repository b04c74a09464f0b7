/* SPDX-License-Identifier: MIT */
/* One direction of a cable that loses, reorders, duplicates and corrupts frames. */
#ifndef EMU_CABLE_FAULTS_H
#define EMU_CABLE_FAULTS_H

#include "card/card.h"

/* A reordered frame waits for the next one to pass it, but no longer than this. */
#define STRAND_HOLD_NS 2000000

/* The fraction of frames that each fault strikes. */
struct fault_rates {
	double loss, reorder, duplicate, corrupt;
};

struct fault_counters {
	uint64_t lost, reordered, duplicated, corrupted;
};

struct strand {
	const struct fault_rates *rates;
	struct fault_counters *counters;
	uint64_t random;
	void (*deliver)(void *context, const uint8_t *frame, size_t bytes);
	void *context;

	size_t held_bytes;
	int64_t held_until;
	uint8_t held[CARD_MAX_FRAME];
};

void strand_carry(struct strand *strand, int64_t now, const uint8_t *frame, size_t bytes);
int64_t strand_deadline(const struct strand *strand);
void strand_advance(struct strand *strand, int64_t now);

/* Accepts a decimal number from 0 to 1. */
bool fault_rate_parse(const char *text, double *rate);

#endif
