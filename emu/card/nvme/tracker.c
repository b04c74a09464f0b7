// SPDX-License-Identifier: MIT
#include "card/nvme/tracker.h"

#include <string.h>

#include "card/packet.h"

/* NVMe over TCP Transport Specification, "PDU Header" and "C2HData". */
struct header {
	uint8_t type, flags, hlen, pdo;
	uint32_t plen;
	uint16_t command, reserved;
	uint32_t offset, length;
};

enum {
	TYPE_RESPONSE = 5,
	TYPE_DATA = 7,
	TYPE_R2T = 9
};
enum {
	HAS_HEADER_DIGEST = 1,
	HAS_DATA_DIGEST = 2
};

/* A segment, as far as it has been read. */
struct reading {
	const uint8_t *payload;
	uint32_t at, bytes;
	bool placing;
	struct nvme_verdict verdict;
};

static uint32_t least(uint32_t a, uint32_t b)
{
	return a < b ? a : b;
}

static uint32_t header_bytes(const struct nvme_tracker *tracker)
{
	return NVME_HEADER_BYTES + (tracker->header_digest ? NVME_DIGEST_BYTES : 0);
}

static bool digest_is(const uint8_t *digest, uint32_t crc)
{
	return memcmp(digest, &crc, NVME_DIGEST_BYTES) == 0;
}

static bool is_sound(const struct nvme_tracker *tracker, const struct header *header)
{
	const uint8_t *bytes = tracker->pdu.header;
	bool has_digest = header->flags & HAS_DATA_DIGEST;

	if (header->hlen != NVME_HEADER_BYTES ||
	    (bool)(header->flags & HAS_HEADER_DIGEST) != tracker->header_digest)
		return false;
	if (tracker->header_digest &&
	    !digest_is(bytes + NVME_HEADER_BYTES, packet_crc32c(0, bytes, NVME_HEADER_BYTES)))
		return false;
	if (header->type != TYPE_DATA)
		return tracker->state != NVME_SEARCH && header->plen == header_bytes(tracker) &&
		       (header->type == TYPE_RESPONSE || header->type == TYPE_R2T);
	return has_digest == tracker->data_digest && header->pdo == tracker->data_start &&
	       header->length &&
	       header->plen == (uint64_t)header->pdo + header->length +
				       (has_digest ? NVME_DIGEST_BYTES : 0);
}

static void lose_place(struct nvme_tracker *tracker)
{
	tracker->counters[TW_NVME_CANCELLED] += tracker->state == NVME_PENDING;
	tracker->state = NVME_SEARCH;
}

/* Keeps of a header that was none only what could begin another. */
static void slide(struct nvme_pdu *pdu)
{
	const uint8_t *next = memchr(pdu->header + 1, TYPE_DATA, pdu->at - 1);

	pdu->at = next ? pdu->at - (next - pdu->header) : 0;
	if (next)
		memmove(pdu->header, next, pdu->at);
}

/* The host appends, whatever the offset says. So one PDU out of step ends a buffer's use. */
static struct nvme_buffer *choose_buffer(struct nvme_tracker *tracker, const struct header *header)
{
	struct nvme_buffer *buffer = nvme_buffers_find(&tracker->buffers, header->command);
	bool fits = buffer && (uint64_t)header->offset + header->length <= buffer->bytes;

	if (!buffer)
		return NULL;
	tracker->counters[TW_NVME_OUT_OF_BOUNDS] += !fits;
	buffer->abandoned |= !fits || header->offset != buffer->filled;
	if (buffer->abandoned)
		return NULL;
	buffer->filled += header->length;
	return buffer;
}

static void begin_pdu(struct nvme_tracker *tracker, const struct header *header)
{
	struct nvme_pdu *pdu = &tracker->pdu;

	if (tracker->state == NVME_SEARCH) {
		tracker->state = NVME_PENDING;
		tracker->request++;
		tracker->asked_seq = tracker->expected - pdu->at;
	}
	pdu->end = header->plen;
	if (header->type != TYPE_DATA)
		return;
	pdu->data_end = header->pdo + header->length;
	pdu->offset = header->offset;
	pdu->checked = tracker->state == NVME_TRACK;
	if (tracker->state == NVME_TRACK)
		pdu->buffer = choose_buffer(tracker, header);
}

static void advance(struct nvme_tracker *tracker, struct reading *reading, uint32_t bytes)
{
	reading->at += bytes;
	tracker->expected += bytes;
	tracker->pdu.at += bytes;
}

static void read_header(struct nvme_tracker *tracker, struct reading *reading)
{
	const uint8_t *from = reading->payload + reading->at;
	uint32_t bytes = reading->bytes - reading->at;
	struct nvme_pdu *pdu = &tracker->pdu;
	struct header header;

	if (tracker->state == NVME_SEARCH && !pdu->at && *from != TYPE_DATA) {
		const uint8_t *next = memchr(from, TYPE_DATA, bytes);

		advance(tracker, reading, next ? next - from : bytes);
		pdu->at = 0;
		return;
	}
	bytes = least(bytes, header_bytes(tracker) - pdu->at);
	memcpy(pdu->header + pdu->at, from, bytes);
	advance(tracker, reading, bytes);
	if (pdu->at < header_bytes(tracker))
		return;
	memcpy(&header, pdu->header, sizeof(header));
	if (is_sound(tracker, &header)) {
		begin_pdu(tracker, &header);
	} else {
		lose_place(tracker);
		slide(pdu);
		reading->verdict.checked = false;
	}
}

static void read_data(struct nvme_tracker *tracker, struct reading *reading, uint32_t bytes)
{
	struct nvme_verdict *verdict = &reading->verdict;
	struct nvme_pdu *pdu = &tracker->pdu;

	if (tracker->data_digest && pdu->checked)
		pdu->crc = packet_crc32c(pdu->crc, reading->payload + reading->at, bytes);
	if (pdu->buffer && reading->placing && verdict->count < TW_NVME_PIECES)
		verdict->placements[verdict->count++] = (struct nvme_placement){
			.from = reading->at,
			.bytes = bytes,
			.offset = pdu->offset + (pdu->at - tracker->data_start),
			.buffer = pdu->buffer,
		};
}

static void read_digest(struct nvme_tracker *tracker, struct reading *reading, uint32_t bytes)
{
	struct nvme_pdu *pdu = &tracker->pdu;

	memcpy(pdu->digest + (pdu->at - pdu->data_end), reading->payload + reading->at, bytes);
	if (pdu->at + bytes == pdu->end && pdu->checked && !digest_is(pdu->digest, pdu->crc)) {
		tracker->counters[TW_NVME_WRONG_DIGESTS]++;
		pdu->checked = false;
	}
}

static void read_body(struct nvme_tracker *tracker, struct reading *reading)
{
	uint32_t bytes = reading->bytes - reading->at;
	struct nvme_pdu *pdu = &tracker->pdu;

	if (pdu->at < tracker->data_start) {
		bytes = least(bytes, tracker->data_start - pdu->at);
	} else if (pdu->at < pdu->data_end) {
		bytes = least(bytes, pdu->data_end - pdu->at);
		read_data(tracker, reading, bytes);
	} else {
		bytes = least(bytes, pdu->end - pdu->at);
		read_digest(tracker, reading, bytes);
	}
	reading->verdict.checked &= pdu->checked;
	advance(tracker, reading, bytes);
}

static void end_pdu_if_whole(struct nvme_pdu *pdu)
{
	if (pdu->at == pdu->end)
		*pdu = (struct nvme_pdu){ 0 };
}

static void cross_hole(struct nvme_tracker *tracker, uint32_t bytes)
{
	struct nvme_pdu *pdu = &tracker->pdu;

	tracker->expected += bytes;
	if (pdu->end && bytes <= pdu->end - pdu->at) {
		pdu->at += bytes;
		pdu->checked = false;
		end_pdu_if_whole(pdu);
	} else {
		lose_place(tracker);
		*pdu = (struct nvme_pdu){ 0 };
	}
}

struct nvme_verdict nvme_track(struct nvme_tracker *tracker, uint32_t seq, const uint8_t *payload,
			       uint32_t bytes)
{
	struct reading reading = { .payload = payload, .bytes = bytes };
	int32_t ahead = (int32_t)(seq - tracker->expected);

	if (ahead > 0)
		cross_hole(tracker, ahead);
	else
		reading.at = least(bytes, tracker->expected - seq);
	reading.placing = ahead >= 0;
	reading.verdict.checked = ahead >= 0 && tracker->state == NVME_TRACK;
	while (reading.at < bytes) {
		if (tracker->pdu.end)
			read_body(tracker, &reading);
		else
			read_header(tracker, &reading);
		end_pdu_if_whole(&tracker->pdu);
	}
	return reading.verdict;
}

void nvme_answer(struct nvme_tracker *tracker, uint16_t request, bool yes)
{
	if (tracker->state != NVME_PENDING || request != tracker->request)
		return;
	tracker->state = yes ? NVME_TRACK : NVME_SEARCH;
	if (!yes)
		tracker->pdu = (struct nvme_pdu){ 0 };
}

void nvme_drop(struct nvme_tracker *tracker, uint16_t command)
{
	if (tracker->pdu.buffer == nvme_buffers_find(&tracker->buffers, command))
		tracker->pdu.buffer = NULL;
	nvme_buffers_remove(&tracker->buffers, command);
}

void nvme_drop_all(struct nvme_tracker *tracker)
{
	tracker->pdu.buffer = NULL;
	nvme_buffers_clear(&tracker->buffers);
}
