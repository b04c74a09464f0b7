// SPDX-License-Identifier: MIT
#include "controller.h"

#include <err.h>
#include <stdio.h>
#include <unistd.h>

enum {
	IDENTIFY = 0x06,
	SET_FEATURES = 0x09,
	FABRICS = 0x7f
};
enum {
	SET_PROPERTY = 0,
	CONNECT = 1,
	GET_PROPERTY = 4
};
enum {
	CONFIGURATION = 0x14,
	STATUS = 0x1c
};

#define HOST_NQN	 "nqn.2026-01.org.example:nvme-read"
#define ANY_CONTROLLER	 0xffff
#define ADMIN_DEPTH	 31
#define ENABLED		 (1 | 6 << 16 | 4 << 20) /* with entries of 64 and 16 bytes */
#define READY		 1
#define NUMBER_OF_QUEUES 7

struct connect_data {
	uint8_t host_id[16];
	uint16_t controller;
	uint8_t unused[238];
	char subsystem[256], host[256];
	uint8_t unused_too[256];
};

struct identity {
	uint64_t blocks;
	uint8_t unused[18], format, unused_too[101];
	struct {
		uint16_t metadata_bytes;
		uint8_t block_shift, unused;
	} formats[992];
};

static uint32_t run(struct queue *queue, struct command command)
{
	queue_submit(queue, 0, command);
	return queue_wait(queue, 0);
}

/* Returns the controller's id. There is no keep-alive timer, so the admin queue can lie idle. */
static uint16_t connect_queue(struct controller *controller, struct queue *queue, uint16_t id)
{
	bool admin = queue == &controller->admin;
	struct connect_data data = { .host_id = "nvme-read", .controller = id, .host = HOST_NQN };
	struct command command = {
		.name = admin ? "connect: check the NQN" : "make a queue: try a smaller --depth",
		.entry = { FABRICS, .namespace = CONNECT, .dword10 = !admin << 16,
			   .dword11 = admin ? ADMIN_DEPTH : controller->depth },
		.direction = IN_CAPSULE,
		.data = &data,
		.bytes = sizeof(data),
	};

	snprintf(data.subsystem, sizeof(data.subsystem), "%s", controller->nqn);
	queue_open(queue, &controller->address, controller->digests);
	return run(queue, command);
}

static void enable(struct queue *admin)
{
	struct entry start = { FABRICS, .namespace = SET_PROPERTY, .dword11 = CONFIGURATION,
			       .dword12 = ENABLED };
	struct entry ask = { FABRICS, .namespace = GET_PROPERTY, .dword11 = STATUS };
	struct entry one_queue = { SET_FEATURES, .dword10 = NUMBER_OF_QUEUES };

	run(admin, (struct command){ "start", .entry = start });
	for (int i = 0; !(run(admin, (struct command){ "report", .entry = ask }) & READY); i++) {
		if (i == 300)
			errx(1, "the target's controller does not become ready");
		usleep(100000);
	}
	run(admin, (struct command){ "allow a queue", .entry = one_queue });
}

static void identify(struct controller *controller)
{
	struct identity identity = { 0 };
	struct entry entry = { IDENTIFY, .namespace = controller->namespace };
	unsigned format, shift;

	run(&controller->admin,
	    (struct command){ "describe the namespace: check --namespace", entry, .data = &identity,
			      .bytes = sizeof(identity) });
	format = (identity.format & 0xf) | (identity.format >> 1 & 0x30);
	shift = identity.formats[format].block_shift;
	if (!identity.blocks)
		errx(1, "the target has no namespace %u: check --namespace", controller->namespace);
	if (identity.formats[format].metadata_bytes || shift < 9 || shift > 16)
		errx(1, "this example needs blocks of 512 to 65536 bytes, with no metadata");
	controller->block_shift = shift;
	controller->block_bytes = 1u << shift;
	controller->namespace_bytes = identity.blocks << shift;
}

void controller_connect(struct controller *controller)
{
	uint16_t id = connect_queue(controller, &controller->admin, ANY_CONTROLLER);

	enable(&controller->admin);
	identify(controller);
	connect_queue(controller, &controller->io, id);
	controller->io.stream.tally = (struct tally){ 0 };
}
