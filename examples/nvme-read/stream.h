/* SPDX-License-Identifier: MIT */
/* A TCP connection on io_uring. Every use of the offload is in here. Any failure ends the program.
 */
#ifndef NVME_READ_STREAM_H
#define NVME_READ_STREAM_H

#include <liburing.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

struct tally {
	uint64_t placed, copied, hashed; /* bytes of data */
	uint64_t card_digests, software_digests;
	uint64_t unregistered; /* commands whose buffer the offload refused */
};

struct stream {
	int fd;
	struct io_uring ring;
	uint8_t digests; /* TW_NVME_HEADER_DIGEST and TW_NVME_DATA_DIGEST */
	bool offloaded;
	uint32_t position; /* of the next byte to be read */
	/* Headers wait here, and leave in the system call of the next read. */
	uint8_t outbox[4096];
	size_t waiting;
	struct tally tally;
};

void stream_open(struct stream *stream, const struct sockaddr_in *target);
/* Call it between PDUs. If there is no offload to be had it says why, and all else still works. */
void stream_offload(struct stream *stream);

/* Returns whether the card has the buffer, which then needs stream_teardown(). */
bool stream_register(struct stream *stream, uint16_t command_id, void *buffer, uint32_t bytes);
void stream_teardown(struct stream *stream, uint16_t command_id);

/* These four add or check the digest that follows, if it was agreed. */
void stream_write_header(struct stream *stream, const void *header, size_t bytes);
void stream_write_data(struct stream *stream, const void *data, size_t bytes);
void stream_read_header(struct stream *stream, void *header, size_t bytes);
void stream_read_data(struct stream *stream, void *data, size_t bytes);

#endif
