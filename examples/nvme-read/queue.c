// SPDX-License-Identifier: MIT
#include "queue.h"

#include <err.h>
#include <tickwire/nvme.h>

enum {
	IC_REQUEST,
	IC_RESPONSE,
	TERMINATE = 3,
	CAPSULE,
	RESPONSE,
	H2C_DATA,
	C2H_DATA,
	R2T = 9
};
enum {
	LAST = 4,
	SUCCESS = 8
};
enum {
	USES_SGL = 0x40,
	SGL_IN_CAPSULE = 0x01,
	SGL_TRANSPORT = 0x5a
};

#define DIGEST_BYTES 4

struct common {
	uint8_t type, flags, header_bytes, data_offset;
	uint32_t bytes;
};

struct greeting {
	struct common common;
	uint16_t version;
	uint8_t alignment, digests;
	uint32_t max_data_bytes;
	uint8_t unused[112];
};

struct capsule {
	struct common common;
	struct entry entry;
};

/* Every other header. */
struct header {
	struct common common;
	union {
		struct {
			uint16_t id, tag;
			uint32_t offset, bytes, unused;
		} data;
		struct {
			uint32_t result, unused[2];
			uint16_t id, status;
		} response;
	};
};

/* A PDU's flags for digests have the values of TW_NVME_HEADER_DIGEST and TW_NVME_DATA_DIGEST. */
static struct common common(const struct queue *queue, int type, size_t header, uint32_t data)
{
	uint8_t flags = queue->stream.digests & (data ? ~0 : TW_NVME_HEADER_DIGEST);
	uint8_t before = header + (flags & TW_NVME_HEADER_DIGEST ? DIGEST_BYTES : 0);
	uint8_t after = flags & TW_NVME_DATA_DIGEST ? DIGEST_BYTES : 0;

	return (struct common){ type, flags, header, data ? before : 0, before + data + after };
}

void queue_open(struct queue *queue, const struct sockaddr_in *target, uint8_t digests)
{
	struct greeting greeting = { .digests = digests };

	stream_open(&queue->stream, target);
	greeting.common = common(queue, IC_REQUEST, sizeof(greeting), 0);
	stream_write_header(&queue->stream, &greeting, sizeof(greeting));
	stream_read_header(&queue->stream, &greeting, sizeof(greeting));
	if (greeting.common.type != IC_RESPONSE || greeting.version || !greeting.max_data_bytes)
		errx(1, "that is no NVMe/TCP target: check its address and port");
	if (greeting.digests != digests)
		errx(1, "the target does not agree on digests: try it with or without --digests");
	if (greeting.alignment)
		errx(1, "the target wants padding in PDUs, which this example does not make");
	queue->stream.digests = digests;
	queue->max_data_bytes = greeting.max_data_bytes;
}

void queue_submit(struct queue *queue, uint16_t id, struct command command)
{
	uint32_t inside = command.direction == IN_CAPSULE ? command.bytes : 0;
	struct capsule capsule = { common(queue, CAPSULE, sizeof(capsule), inside), command.entry };

	capsule.entry.flags = USES_SGL;
	capsule.entry.id = id;
	capsule.entry.sgl.bytes = command.bytes;
	capsule.entry.sgl.type = inside ? SGL_IN_CAPSULE : SGL_TRANSPORT;
	/* First, because the data can arrive as soon as the command has left. */
	if (command.direction == TO_HOST && command.bytes)
		command.registered =
			stream_register(&queue->stream, id, command.data, command.bytes);
	stream_write_header(&queue->stream, &capsule, sizeof(capsule));
	if (inside)
		stream_write_data(&queue->stream, command.data, inside);
	command.moved = inside;
	command.pending = true;
	queue->commands[id] = command;
}

static struct command *pending(struct queue *queue, uint16_t id)
{
	if (id >= MAX_DEPTH || !queue->commands[id].pending)
		errx(1, "the target speaks of command %u, which is not pending", id);
	return &queue->commands[id];
}

static void finish(struct queue *queue, uint16_t id, uint16_t status, uint32_t result)
{
	struct command *command = pending(queue, id);

	/* Until this returns, the card may write to the buffer. */
	if (command->registered)
		stream_teardown(&queue->stream, id);
	if (status)
		errx(1, "the target refused to %s (status %#x)", command->name, status);
	if (command->moved != command->bytes)
		errx(1, "the target completed a command before all of its data");
	command->result = result;
	command->pending = false;
}

/* Returns the part of a buffer that the header is about, which must be the next. */
static char *take_part(struct queue *queue, const struct header *header, enum direction direction)
{
	struct command *command = pending(queue, header->data.id);

	if (command->direction != direction || header->data.offset != command->moved ||
	    !header->data.bytes || header->data.bytes > command->bytes - command->moved)
		errx(1, "the target named data that is out of order or outside the buffer");
	command->moved += header->data.bytes;
	return (char *)command->data + header->data.offset;
}

static void receive_data(struct queue *queue, const struct header *header)
{
	stream_read_data(&queue->stream, take_part(queue, header, TO_HOST), header->data.bytes);
	if (header->common.flags & SUCCESS)
		finish(queue, header->data.id, 0, 0);
}

static void send_data(struct queue *queue, const struct header *request)
{
	const char *data = take_part(queue, request, TO_TARGET);
	struct header header = *request;

	for (uint32_t left = request->data.bytes, bytes; left; left -= bytes, data += bytes) {
		bytes = left < queue->max_data_bytes ? left : queue->max_data_bytes;
		header.common = common(queue, H2C_DATA, sizeof(header), bytes);
		header.common.flags |= bytes == left ? LAST : 0;
		header.data.bytes = bytes;
		stream_write_header(&queue->stream, &header, sizeof(header));
		stream_write_data(&queue->stream, data, bytes);
		header.data.offset += bytes;
	}
}

static void serve_pdu(struct queue *queue)
{
	struct header header;
	struct common expected;

	stream_read_header(&queue->stream, &header, sizeof(header));
	if (header.common.type == TERMINATE)
		errx(1, "the target ended the connection with a fatal error");
	expected = common(queue, header.common.type, sizeof(header),
			  header.common.type == C2H_DATA ? header.data.bytes : 0);
	if (header.common.header_bytes != sizeof(header) || header.common.bytes != expected.bytes)
		errx(1, "the target sent a PDU of the wrong length");

	if (header.common.type == C2H_DATA)
		receive_data(queue, &header);
	else if (header.common.type == R2T)
		send_data(queue, &header);
	else if (header.common.type == RESPONSE)
		finish(queue, header.response.id, header.response.status >> 1,
		       header.response.result);
	else
		errx(1, "the target sent a PDU of the unknown type %u", header.common.type);
}

uint32_t queue_wait(struct queue *queue, uint16_t id)
{
	while (queue->commands[id].pending)
		serve_pdu(queue);
	return queue->commands[id].result;
}
