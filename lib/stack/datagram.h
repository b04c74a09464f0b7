/* SPDX-License-Identifier: MIT */
/* A UDP socket. Whatever it cannot send or receive itself goes through the kernel's socket. */
#ifndef TW_STACK_DATAGRAM_H
#define TW_STACK_DATAGRAM_H

#include "stack/hop.h"
#include "stack/message.h"
#include "stack/sock.h"

/* Follows its name, options and notices. It may free the socket. */
void tw_datagram_update(struct tw_sock *sock);

void tw_datagram_input(struct tw_sock *sock, const struct tw_packet *packet,
		       const struct tw_frame *frame);

/* The bytes copied from the first queued datagram, or -EAGAIN. */
ssize_t tw_datagram_read(struct tw_sock *sock, struct tw_message *message);

/* Makes the socket's `hop` the one for this destination. */
static inline void tw_datagram_aim(struct tw_sock *sock, struct tw_addr to, __be16 port)
{
	if (tw_unlikely(!tw_addr_equal(to, sock->hop_to) ||
			!tw_hop_serves(tw_stack_of(sock), &sock->hop, port))) {
		tw_udp_of(sock)->to_port = 0;
		tw_hop_choose(sock, to, port);
	}
}

/* False, with nothing sent, if it is a matter for the kernel. */
bool tw_datagram_send(struct tw_sock *sock, struct tw_message *message);
/* The same if its template and the card's memory are ready for this one. */
bool tw_datagram_send_now(struct tw_sock *sock, const void *data, size_t bytes, struct tw_addr to,
			  __be16 port);

#endif
