/* SPDX-License-Identifier: MIT */
/* What a connection does while its program sends for it. These need sock->delegating. */
#ifndef TW_STACK_DELEGATE_H
#define TW_STACK_DELEGATE_H

#include "stack/conn.h"

/* In place of tw_tcp_input(). */
void tw_delegate_input(struct tw_sock *sock, const struct tw_conn_io *io,
		       const struct tw_segment *segment);
/* Before FIN or RST, which must follow whatever the peer has had, reported or not. */
void tw_delegate_end(struct tw_sock *sock, const struct tw_conn_io *io);
/* Sends a segment of the core's, if it is one whose number the peer would find old. */
bool tw_delegate_divert(struct tw_sock *sock, const struct tw_segment *segment);

#endif
