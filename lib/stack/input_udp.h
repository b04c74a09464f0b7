/* SPDX-License-Identifier: MIT */
/* The receive fast path for UDP; see stack/input_fast.h. */
#ifndef TW_STACK_INPUT_UDP_H
#define TW_STACK_INPUT_UDP_H

#include "stack/input_fast.h"
#include "udp/udp.h"

/* A sender that the parser would refuse: loopback, a group, or beyond. */
static inline bool tw_source_is_odd(struct tw_addr source)
{
	uint8_t first = (uint8_t)source.v4;

	return first == 127 || first >= 224;
}

TW_INLINE void tw_datagram_handed(const struct tw_tuple *tuple, uint32_t bytes,
				  struct tw_poll *poll)
{
	poll->message->addr = tuple->remote;
	poll->message->port = tuple->remote_port;
	poll->message->truncated = false;
	poll->received = bytes;
	tw_stack_of(poll->reader)->counters.direct_deliveries++;
}

/* Where the payload goes in the socket's queue, after its record's header; or NULL. */
TW_INLINE uint8_t *tw_datagram_room(struct tw_sock *sock, const struct tw_datagram *datagram)
{
	uint8_t *to;

	if (tw_udp_is_full(&sock->shared.rx, tw_load(sock->shared.options.rcvbuf)))
		return NULL;
	tw_sock_touch(sock);
	to = tw_stream_room(sock, sizeof(*datagram) + datagram->bytes);
	tw_sock_defer(sock); /* which also gives the room back, if it goes unused */
	if (!to)
		return NULL;
	memcpy(to, datagram, sizeof(*datagram));
	return to + sizeof(*datagram);
}

TW_INLINE bool tw_input_datagram(struct tw_sock *sock, const struct tw_frame *frame,
				 const struct tw_tuple *tuple, struct tw_poll *poll)
{
	const struct tw_plain_frame *plain = (const void *)frame->slots->data;
	uint32_t length = tw_plain_length(frame), bytes = length - sizeof(plain->udp);
	bool direct = sock == poll->reader && bytes <= poll->message->data.room;
	uint64_t sum;
	uint8_t *to;

	if (length <= sizeof(plain->udp) || tw_be16(plain->udp.length) != length ||
	    tw_source_is_odd(tuple->remote) || (sock->shared.options.stamps & TW_STAMP_RX))
		return false;
	to = direct ? (uint8_t *)poll->message->data.at
		    : tw_datagram_room(sock, &(struct tw_datagram){
						     bytes, tuple->remote, tuple->local,
						     tuple->remote_port, frame->port, false });
	if (!to)
		return false;
	sum = tw_sum_pseudo(tuple, TW_PROTO_UDP, length) +
	      tw_sum_words(&plain->udp, sizeof(plain->udp));
	sum = tw_sum_add(
		sum, tw_frame_copy_sum(frame, TW_PLAIN_TRANSPORT + sizeof(plain->udp), to, bytes));
	if ((!tw_sum_intact(sum) && plain->udp.checksum) || !tw_frame_intact(frame))
		return false;

	if (direct) {
		tw_datagram_handed(tuple, bytes, poll);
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
