// SPDX-License-Identifier: MIT
#include "card/nvme/spans.h"

#include "card/nvme/tracker.h"
#include "card/packet.h"

static int64_t position_of(const struct nvme_spans *spans, uint32_t seq)
{
	return spans->highest + (int32_t)(seq - (uint32_t)spans->highest);
}

static int64_t span_end(const struct nvme_span *span)
{
	return span->start + span->bytes + NVME_DIGEST_BYTES;
}

void nvme_spans_add(struct nvme_spans *spans, uint32_t seq, uint32_t bytes)
{
	struct nvme_span *span = &spans->ring[spans->added % TW_NVME_SPANS];

	if (!spans->added)
		spans->highest = seq;
	if (spans->added++ >= TW_NVME_SPANS)
		spans->forgotten = span_end(span);
	*span = (struct nvme_span){ .start = position_of(spans, seq), .bytes = bytes };
}

static bool apply(struct nvme_spans *spans, struct nvme_span *span, int64_t start, uint8_t *payload,
		  int64_t end)
{
	int64_t next = span->start + span->hashed, digest = span->start + span->bytes;
	int64_t data_end = end < digest ? end : digest;

	/* If it left and were acknowledged, its bytes would never come by again in their turn. */
	if (next < digest && start > next)
		return false;
	if (data_end > next) {
		span->crc = packet_crc32c(span->crc, payload + (next - start), data_end - next);
		span->hashed += data_end - next;
	}
	for (int64_t at = digest > start ? digest : start; at < span_end(span) && at < end; at++)
		payload[at - start] = span->crc >> 8 * (at - digest);
	if (end >= span_end(span)) {
		spans->counters[span->sent ? TW_NVME_TX_REPEATED : TW_NVME_TX_MADE]++;
		span->sent = true;
	}
	return true;
}

bool nvme_spans_apply(struct nvme_spans *spans, uint32_t seq, uint8_t *payload, uint32_t bytes)
{
	uint64_t oldest = spans->added > TW_NVME_SPANS ? spans->added - TW_NVME_SPANS : 0;
	int64_t start = position_of(spans, seq), end = start + bytes;
	uint64_t first = spans->added;

	if (end > spans->highest)
		spans->highest = end;
	/* The host pushes out only what was acknowledged, so this copy has waited in some queue. */
	if (oldest && start < spans->forgotten)
		return false;
	while (first > oldest && span_end(&spans->ring[(first - 1) % TW_NVME_SPANS]) > start)
		first--;
	for (; first < spans->added && spans->ring[first % TW_NVME_SPANS].start < end; first++)
		if (!apply(spans, &spans->ring[first % TW_NVME_SPANS], start, payload, end))
			return false;
	return true;
}
