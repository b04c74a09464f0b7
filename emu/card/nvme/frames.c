// SPDX-License-Identifier: MIT
/* The engine's two places on a port: before the main ring, and before the cable. */
#include <stdlib.h>
#include <string.h>

#include "card/parts.h"

static struct nvme_connection connection_of(const struct packet_tcp *segment, const uint8_t *frame,
					    unsigned int port, bool inward)
{
	struct nvme_connection connection = { .link = port | segment->vlan << TW_NVME_VLAN_SHIFT };
	const uint8_t *ip = frame + segment->ip;

	memcpy(&connection.local, ip + (inward ? IPV4_DST : IPV4_SRC), sizeof(connection.local));
	memcpy(&connection.peer, ip + (inward ? IPV4_SRC : IPV4_DST), sizeof(connection.peer));
	memcpy(&connection.ports, frame + segment->tcp, sizeof(connection.ports));
	if (inward)
		connection.ports = connection.ports << 16 | connection.ports >> 16;
	return connection;
}

/* Returns `used` if there is none. */
static unsigned int find(const struct nvme_engine *engine, struct nvme_connection connection)
{
	unsigned int number = 0;

	while (number < engine->used &&
	       (!engine->contexts[number] || memcmp(&engine->contexts[number]->connection,
						    &connection, sizeof(connection)) != 0))
		number++;
	return number;
}

static void place(struct card *card, const struct nvme_placement *placement, const uint8_t *payload)
{
	const struct nvme_extent *extent = placement->buffer->extents;
	uint32_t skip = placement->offset;

	for (uint32_t done = 0; done < placement->bytes; extent++) {
		uint32_t bytes = placement->bytes - done;

		if (skip >= extent->bytes) {
			skip -= extent->bytes;
			continue;
		}
		if (bytes > extent->bytes - skip)
			bytes = extent->bytes - skip;
		card->host.dma_write(card->host.context, extent->address + skip,
				     payload + placement->from + done, bytes);
		done += bytes;
		skip = 0;
	}
}

static struct tw_nvme_record record_for(const struct nvme_context *context,
					const struct nvme_verdict *verdict, const uint8_t *frame)
{
	const struct nvme_tracker *tracker = &context->tracker;
	struct tw_nvme_record record = { .pieces = verdict->count, .cookie = context->cookie };

	memcpy(record.addresses, frame, sizeof(record.addresses));
	store_be16((uint8_t *)&record.ethertype, TW_NVME_ETHERTYPE);
	if (verdict->checked)
		record.flags |= TW_NVME_RECORD_CHECKED;
	/* In every record, since any one of them can be lost to a lap. */
	if (tracker->state == NVME_PENDING) {
		record.flags |= TW_NVME_RECORD_ASKING;
		record.request = tracker->request;
		record.header_seq = tracker->asked_seq;
	}
	return record;
}

/* Places what the verdict says, and leaves in the arrival a record of that and the rest. */
static void rewrite(struct card *card, const struct nvme_context *context,
		    const struct nvme_verdict *verdict, const struct packet_tcp *segment,
		    struct card_arrival *arrival)
{
	struct tw_nvme_record record = record_for(context, verdict, arrival->data);
	uint8_t written[CARD_MAX_FRAME + CARD_ARRIVAL_SLACK];
	size_t to = sizeof(record) + verdict->count * sizeof(struct tw_nvme_piece);
	size_t from = 0, rest;

	memcpy(written, &record, sizeof(record));
	for (unsigned int at = 0; at < verdict->count; at++) {
		const struct nvme_placement *placement = &verdict->placements[at];
		struct tw_nvme_piece piece = {
			.kept = segment->payload + placement->from - from,
			.placed = placement->bytes,
			.offset = placement->offset,
			.handle = placement->buffer->handle,
		};

		place(card, placement, arrival->data + segment->payload);
		memcpy(written + sizeof(record) + at * sizeof(piece), &piece, sizeof(piece));
		memcpy(written + to, arrival->data + from, piece.kept);
		to += piece.kept;
		from += piece.kept + piece.placed;
	}
	rest = segment->payload + segment->bytes - from;
	memcpy(written + to, arrival->data + from, rest);
	memcpy(arrival->data, written, to + rest);
	memset(arrival->data + to + rest, 0, TW_FCS_BYTES);
	arrival->bytes = to + rest + TW_FCS_BYTES;
}

bool card_nvme_receive(struct card *card, unsigned int port, struct card_arrival *arrival)
{
	const uint8_t kinds = FLAG_SYN | FLAG_RST | FLAG_URG | FLAG_ACK;
	struct nvme_engine *engine = &card->nvme;
	const uint8_t *frame = arrival->data;
	struct nvme_verdict verdict = { 0 };
	struct nvme_context *context;
	struct packet_tcp segment;
	unsigned int number;

	if (!engine->used || engine->halted || arrival->result != TW_RESULT_GOOD ||
	    !packet_find_tcp(&segment, frame, arrival->padded) ||
	    (frame[segment.tcp + TCPH_FLAGS] & kinds) != FLAG_ACK)
		return false;
	number = find(engine, connection_of(&segment, frame, port, true));
	context = number < engine->used ? engine->contexts[number] : NULL;
	if (!context || !context->receiving || !packet_tcp_is_sound(&segment, frame))
		return false;
	/* Also while its port is off, so that the engine is in step when it comes back on. */
	if (segment.bytes)
		verdict = nvme_track(&context->tracker, load_be32(frame + segment.tcp + TCPH_SEQ),
				     frame + segment.payload, segment.bytes);
	if (!(engine->ports >> port & 1))
		return false;
	rewrite(card, context, &verdict, &segment, arrival);
	return true;
}

bool card_nvme_transmit(struct card *card, unsigned int port, uint8_t *frame, size_t bytes)
{
	struct nvme_engine *engine = &card->nvme;
	struct packet_tcp segment;
	struct nvme_spans *spans;
	unsigned int number;
	uint16_t before;
	uint8_t *tcp;

	if (!engine->used || !packet_find_tcp(&segment, frame, bytes))
		return true;
	number = find(engine, connection_of(&segment, frame, port, false));
	tcp = frame + segment.tcp;
	if (number < engine->used && (tcp[TCPH_FLAGS] & FLAG_SYN))
		nvme_engine_forget(engine, number);
	if (number == engine->used || !engine->contexts[number] || !segment.bytes)
		return true;
	spans = &engine->contexts[number]->spans;
	before = packet_sum(frame + segment.payload, segment.bytes);
	if (!nvme_spans_apply(spans, load_be32(tcp + TCPH_SEQ), frame + segment.payload,
			      segment.bytes)) {
		spans->counters[TW_NVME_TX_WITHHELD]++;
		return false;
	}
	/* RFC 1624, equation 3 */
	store_be16(tcp + TCPH_CHECKSUM,
		   ~packet_fold((uint16_t)~load_be16(tcp + TCPH_CHECKSUM) + (uint16_t)~before +
				packet_sum(frame + segment.payload, segment.bytes)));
	return true;
}
