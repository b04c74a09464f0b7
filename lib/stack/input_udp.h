/* SPDX-License-Identifier: MIT */
/* The receive fast path for UDP; see stack/input_fast.h. */
#ifndef TW_STACK_INPUT_UDP_H
#define TW_STACK_INPUT_UDP_H

#include "stack/input_fast.h"
#include "udp/udp.h"

TW_INLINE void tw_datagram_handed(const struct tw_sock *sock, uint32_t bytes, struct tw_poll *poll)
{
	poll->message->addr = sock->expected.tuple.remote;
	poll->message->port = sock->expected.tuple.remote_port;
	poll->message->truncated = false;
	poll->received = bytes;
	tw_stack_of(sock)->counters.direct_deliveries++;
}

/* Where the payload goes in the socket's queue, after its record's header; or NULL. */
TW_INLINE uint8_t *tw_datagram_room(struct tw_sock *sock, uint32_t bytes)
{
	const struct tw_expected *from = &sock->expected;
	const struct tw_datagram datagram = {
		bytes, from->tuple.remote, from->tuple.local, from->tuple.remote_port, from->lane,
		false
	};
	uint8_t *to;

	if (tw_udp_is_full(&sock->shared.rx, tw_load(sock->shared.options.rcvbuf)))
		return NULL;
	tw_sock_touch(sock);
	to = tw_sock_room(sock, sizeof(datagram) + bytes);
	tw_sock_defer(sock); /* which also gives the room back, if it goes unused */
	if (!to)
		return NULL;
	memcpy(to, &datagram, sizeof(datagram));
	return to + sizeof(datagram);
}

TW_INLINE bool tw_input_datagram(struct tw_sock *sock, const struct tw_frame *frame,
				 uint32_t length, struct tw_poll *poll)
{
	const struct tw_udp_header *udp = (const void *)(frame->slots->data + TW_PLAIN_TRANSPORT);
	uint32_t bytes = length - sizeof(*udp);
	bool direct = tw_poll_takes(poll, sock, bytes);
	uint64_t sum;
	uint8_t *to;

	if (tw_unlikely(tw_be16(udp->length) != length) ||
	    tw_unlikely(poll->direct_only && (!direct || tw_sock_notices(sock))))
		return false;
	to = direct ? (uint8_t *)poll->message->data.at : tw_datagram_room(sock, bytes);
	if (tw_unlikely(!direct && !to))
		return false;
	sum = tw_frame_copy_sum(tw_plain_sum(frame, TW_PROTO_UDP, length, sizeof(*udp)), frame,
				TW_PLAIN_TRANSPORT + sizeof(*udp), to, bytes);
	if (tw_unlikely(!tw_sum_intact(sum) && udp->checksum) ||
	    tw_unlikely(!tw_frame_intact(frame)))
		return false;

	if (direct) {
		tw_datagram_handed(sock, bytes, poll);
	} else {
		tw_stream_commit(&sock->shared.rx, sizeof(struct tw_datagram) + bytes);
		sock->news |= TW_NEWS_DATA;
	}
	if (sock == poll->reader)
		poll->reader = NULL;
	poll->delivered = true;
	tw_stack_of(sock)->counters.datagrams_in++;
	return true;
}

#endif
