/* SPDX-License-Identifier: MIT */
/* A listening socket. Its receive stream is its queue of connections, which the module accepts. */
#ifndef TW_STACK_LISTENER_H
#define TW_STACK_LISTENER_H

#include "stack/sock.h"

void tw_listener_start(struct tw_sock *listener);
/* A packet that belongs to none of its connections. False if it is no business of ours. */
bool tw_listener_input(struct tw_sock *listener, const struct tw_packet *packet);
/* It may free the socket. */
void tw_listener_update(struct tw_sock *listener);

/* An embryo has finished its handshake. If it cannot be queued yet, it stays an embryo. */
void tw_listener_arrive(struct tw_sock *child);
/* A child is an embryo no longer. */
void tw_listener_lose(struct tw_sock *child);
/* For recovery: a listener that was closing may have taken this from its queue and not reset it. */
void tw_listener_check_child(struct tw_sock *child);

#endif
