/* SPDX-License-Identifier: MIT */
/*
 * Follows the PDUs that a target sends, from sequence numbers alone. It keeps no segment, and
 * takes each sequence number at most once.
 */
#ifndef EMU_CARD_NVME_TRACKER_H
#define EMU_CARD_NVME_TRACKER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "card/nvme/buffers.h"

#define NVME_HEADER_BYTES 24 /* of every PDU that a target sends to a working queue */
#define NVME_DIGEST_BYTES 4

enum nvme_state {
	NVME_TRACK,
	NVME_SEARCH,
	NVME_PENDING /* follows what may be headers, while the host is asked */
};

struct nvme_pdu {
	uint32_t at; /* bytes so far */
	uint32_t data_end, end;
	bool checked; /* `crc` covers all of its data so far */
	uint32_t crc;
	struct nvme_buffer *buffer; /* or NULL */
	uint32_t offset;	    /* in the buffer */
	uint8_t header[NVME_HEADER_BYTES + NVME_DIGEST_BYTES];
	uint8_t digest[NVME_DIGEST_BYTES];
};

struct nvme_tracker {
	bool header_digest, data_digest;
	uint8_t data_start; /* PDO */
	uint32_t *counters; /* by enum tw_nvme_counter */
	enum nvme_state state;
	uint32_t expected;
	uint16_t request;
	uint32_t asked_seq;
	struct nvme_pdu pdu;
	struct nvme_buffers buffers;
};

/* Bytes of a segment's payload that belong in a buffer. */
struct nvme_placement {
	uint32_t from, bytes, offset;
	const struct nvme_buffer *buffer;
};

struct nvme_verdict {
	bool checked;
	unsigned int count;
	struct nvme_placement placements[TW_NVME_PIECES];
};

struct nvme_verdict nvme_track(struct nvme_tracker *tracker, uint32_t seq, const uint8_t *payload,
			       uint32_t bytes);
void nvme_answer(struct nvme_tracker *tracker, uint16_t request, bool yes);
void nvme_drop(struct nvme_tracker *tracker, uint16_t command);
void nvme_drop_all(struct nvme_tracker *tracker);

#endif
