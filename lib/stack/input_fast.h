/* SPDX-License-Identifier: MIT */
/*
 * The receive fast path: plain data, copied and summed in one pass from the frame's slots to where
 * it will be read. Each function returns false, having changed nothing but bytes that nobody has
 * been given, unless all is as expected; the general path then finds out what is wrong.
 */
#ifndef TW_STACK_INPUT_FAST_H
#define TW_STACK_INPUT_FAST_H

#include "stack/input.h"
#include "wire/build.h"
#include "wire/plain.h"

/* The pseudo-header and the transport header, which follows the addresses. */
TW_INLINE uint64_t tw_plain_sum(const struct tw_frame *frame, uint8_t protocol, uint32_t length,
				uint8_t header_bytes)
{
	return tw_sum_words((protocol + length) << 8, frame->slots->data + TW_PLAIN_ADDRESSES,
			    TW_PLAIN_TRANSPORT - TW_PLAIN_ADDRESSES + header_bytes);
}

TW_INLINE bool tw_frame_is_good(const struct tw_frame *frame)
{
	return frame->result == TW_RESULT_GOOD && !frame->tag;
}

/* The bytes after a sound IP header without options, or 0. */
TW_INLINE uint32_t tw_plain_length(const struct tw_frame *frame)
{
	const uint8_t *ip = frame->slots->data + TW_LINK_BYTES;
	uint32_t total = tw_be16(*(const volatile __be16 *)(ip + 2));

	if (tw_unlikely(total < TW_UDP_HEADERS) ||
	    tw_unlikely(total + TW_LINK_BYTES + TW_FCS_BYTES > frame->bytes) ||
	    tw_unlikely(!tw_sum_intact(tw_sum_words(0, ip, sizeof(struct tw_ip_header)))))
		return 0;
	return total - sizeof(struct tw_ip_header);
}

/* Whether the socket's reader is waiting, and has room for `bytes`. */
TW_INLINE bool tw_poll_takes(const struct tw_poll *poll, const struct tw_sock *sock, uint32_t bytes)
{
	return sock == poll->reader && bytes <= poll->message->data.room;
}

/* Where the next `bytes` of the stream go, if they can go in one piece. */
TW_INLINE uint8_t *tw_sock_room(struct tw_sock *sock, size_t bytes)
{
	struct tw_pool pool = tw_pool_of(tw_stack_of(sock));

	return tw_stream_room(&pool, &sock->shared.rx, sock->shared.rx.tail, bytes);
}

#endif
