/* SPDX-License-Identifier: MIT */
/*
 * Writes the IPv4 and transport headers of a packet from tuple->local to tuple->remote, with DF
 * set and id 0 (RFC 6864 4.1). The payload, which the caller puts straight after them, enters only
 * through its partial sum. `out` is written and never read, so it may be write-combining.
 */
#ifndef TW_WIRE_BUILD_H
#define TW_WIRE_BUILD_H

#include <stddef.h>

#include "wire/segment.h"

#define TW_TCP_HEADERS_MIN 40 /* IPv4 and TCP: an MTU less this is the MSS */
#define TW_TCP_HEADERS_MAX 80
#define TW_UDP_HEADERS	   28

/* What tw_build_tcp() will write, so that the payload can be copied and summed first. */
size_t tw_tcp_headers_length(const struct tw_segment *segment);

/* Writes only TCP's options, and returns their bytes. */
size_t tw_build_options(uint8_t *out, const struct tw_tcp_options *options);

/* Copies the segment's spans to `to`, and returns their sum. */
uint64_t tw_segment_copy_sum(void *to, const struct tw_segment *segment);

/* Both return the bytes written. For TCP the ECN bits are the segment's, not those of `tos`. */
size_t tw_build_tcp(void *out, const struct tw_segment *segment, const struct tw_tuple *tuple,
		    uint8_t ttl, uint8_t tos, uint64_t payload_sum);
size_t tw_build_udp(void *out, size_t payload_length, const struct tw_tuple *tuple, uint8_t ttl,
		    uint8_t tos, uint64_t payload_sum);

#endif
