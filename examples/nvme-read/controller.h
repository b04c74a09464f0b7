/* SPDX-License-Identifier: MIT */
/* The least that an NVMe over Fabrics host must do before it can read a namespace. */
#ifndef NVME_READ_CONTROLLER_H
#define NVME_READ_CONTROLLER_H

#include "queue.h"

#define MAX_NQN_BYTES 223

struct controller {
	/* The caller sets these. */
	struct sockaddr_in address;
	const char *nqn;
	uint8_t digests;
	uint32_t namespace, depth;

	struct queue admin, io;
	uint32_t block_bytes, block_shift;
	uint64_t namespace_bytes;
};

void controller_connect(struct controller *controller);

#endif
