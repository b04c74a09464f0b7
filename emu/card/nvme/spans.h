/* SPDX-License-Identifier: MIT */
/*
 * The data digests that the card makes for a connection's outgoing bytes. It hashes a span as its
 * bytes first leave, and keeps the result for retransmissions. Positions are sequence numbers that
 * do not wrap.
 */
#ifndef EMU_CARD_NVME_SPANS_H
#define EMU_CARD_NVME_SPANS_H

#include <stdbool.h>
#include <stdint.h>

#include <card/nvme.h>

struct nvme_span {
	int64_t start;
	uint32_t bytes, hashed, crc;
	bool sent; /* all of its digest */
};

struct nvme_spans {
	uint32_t *counters; /* by enum tw_nvme_counter */
	int64_t highest;    /* that has been offered for sending */
	uint64_t added;
	int64_t forgotten; /* the end of the last span that was pushed out, if one was */
	struct nvme_span ring[TW_NVME_SPANS];
};

void nvme_spans_add(struct nvme_spans *spans, uint32_t seq, uint32_t bytes);
/* Writes digests into a payload. Returns false if the segment must not be sent. */
bool nvme_spans_apply(struct nvme_spans *spans, uint32_t seq, uint8_t *payload, uint32_t bytes);

#endif
