/* SPDX-License-Identifier: MIT */
/* Both ends of an NVMe/TCP connection on port 0: a target's byte stream, and the driver's steps. */
#ifndef TESTS_UNIT_CARD_INITIATOR_H
#define TESTS_UNIT_CARD_INITIATOR_H

#include "bench.h"

#define CONTEXT	     3
#define COOKIE	     0x5a03
#define FIRST_SEQ    0xffffff00u /* both ways, so that every test wraps */
#define BOTH_DIGESTS (TW_NVME_FORMAT_HEADER_DIGEST | TW_NVME_FORMAT_DATA_DIGEST)
#define COMMANDS     32
#define BUFFER_BYTES 4000
#define UNTOUCHED    0xee
#define PAYLOAD_AT   (ETHER_BYTES + IPV4_BYTES + TCPH_BYTES)

struct stream {
	uint32_t format, header_bytes, data_start, digest_bytes;
	uint32_t bytes;
	uint8_t data[COMMANDS * 2 * BUFFER_BYTES];
};

/* What the host made of a frame. */
struct delivery {
	bool is_record;
	struct tw_nvme_record record;
	uint32_t placed;
	bool checked, asking;
};

extern struct stream stream;

uint32_t bitwise_crc32c(const uint8_t *data, size_t bytes);
void engine_set(uint32_t offset, uint32_t value);
void context_set(uint32_t name, uint32_t value);
uint32_t counter(enum tw_nvme_counter name);

void open_queue(uint32_t digests, uint32_t padding);
/* Each command has BUFFER_BYTES in three extents, which lie backwards and apart. */
void register_buffer(uint16_t command);
uint8_t *buffer_byte(uint16_t command, uint32_t offset);
uint8_t content(uint16_t command, uint32_t offset);
/* The bytes of a buffer that hold their content. Fails if any byte holds something else. */
uint32_t filled(uint16_t command);

/* These add to the stream, and return where their PDU begins. */
uint32_t add_data(uint16_t command, uint32_t offset, uint32_t bytes);
uint32_t add_response(uint16_t command);
/* After a change to the PDU that begins there. */
void mend_digests(uint32_t start);

struct frame segment(bool inward, uint32_t seq, const uint8_t *payload, uint32_t bytes);
void mend_checksums(struct frame *frame);
/* Fails unless the frame can be put together again from the ring and the buffers. */
struct delivery deliver_frame(const struct frame *frame);
struct delivery deliver(uint32_t from, uint32_t to);

#endif
