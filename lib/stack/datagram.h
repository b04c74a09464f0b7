/* SPDX-License-Identifier: MIT */
/* A UDP socket. Whatever it cannot send or receive itself goes through the kernel's socket. */
#ifndef TW_STACK_DATAGRAM_H
#define TW_STACK_DATAGRAM_H

#include "stack/message.h"
#include "stack/sock.h"

/* Follows its name, options and notices. It may free the socket. */
void tw_datagram_update(struct tw_sock *sock);

void tw_datagram_input(struct tw_sock *sock, const struct tw_packet *packet, unsigned int port);

/* The bytes copied from the first queued datagram, or -EAGAIN. */
ssize_t tw_datagram_read(struct tw_sock *sock, struct tw_message *message);

/* False, with nothing sent, if it is a matter for the kernel. */
bool tw_datagram_send(struct tw_sock *sock, struct tw_message *message);

#endif
