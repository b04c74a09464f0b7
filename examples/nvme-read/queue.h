/* SPDX-License-Identifier: MIT */
/* An NVMe/TCP queue: commands in, completions out. The structures suit a little-endian CPU. */
#ifndef NVME_READ_QUEUE_H
#define NVME_READ_QUEUE_H

#include "stream.h"

#define MAX_DEPTH 127

/* A submission queue entry. The queue fills in the flags, the id and the SGL. */
struct entry {
	uint8_t opcode, flags;
	uint16_t id;
	uint32_t namespace; /* or the type of a fabrics command */
	uint32_t unused[4];
	struct {
		uint64_t address;
		uint32_t bytes;
		uint8_t unused[3], type;
	} sgl;
	uint32_t dword10, dword11, dword12, dword13, dword14, dword15;
};

enum direction {
	TO_HOST,
	TO_TARGET,
	IN_CAPSULE
};

struct command {
	const char *name; /* for errors */
	struct entry entry;
	enum direction direction;
	void *data;
	uint32_t bytes;

	/* The queue's own. */
	bool pending, registered;
	uint32_t moved, result;
};

struct queue {
	struct stream stream;
	uint32_t max_data_bytes; /* in a PDU to the target */
	struct command commands[MAX_DEPTH];
};

void queue_open(struct queue *queue, const struct sockaddr_in *target, uint8_t digests);
/* `id` is below MAX_DEPTH, and not pending. */
void queue_submit(struct queue *queue, uint16_t id, struct command command);
/* Serves every command until this one is complete, and returns its result. A failure is fatal. */
uint32_t queue_wait(struct queue *queue, uint16_t id);

#endif
