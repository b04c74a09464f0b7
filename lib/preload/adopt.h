/* SPDX-License-Identifier: MIT */
/* Deciding, at each call that reveals a socket's route, whether the stack should take it. */
#ifndef TW_PRELOAD_ADOPT_H
#define TW_PRELOAD_ADOPT_H

#include <sys/socket.h>

#include "stack/api.h"

/* Each leaves errno alone, and leaves the socket to Linux unless its traffic can use the card. */

/* Makes the stack, which takes long, so that few datagrams come between bind() and adoption. */
void tw_adopt_before_bind(int fd, const struct sockaddr *local, socklen_t bytes);
/* After a bind() or connect() that succeeded, if it is a UDP socket. */
void tw_adopt_bound(int fd);
/* Before listen(), and again after it in case it has given the socket its port. */
void tw_adopt_listener(int fd);
/* Before a sendto() on a UDP socket that has been neither bound nor connected. */
struct tw_handle tw_adopt_sender(int fd, const struct sockaddr *to, socklen_t bytes);
/* In place of connect(). Returns 0 with the handshake begun, TW_ASK_KERNEL or an error. */
int tw_adopt_connecting(int fd, const struct sockaddr *to, socklen_t bytes,
			struct tw_handle *handle);
/* So that the module answers SOL_EXASOCK's options on it. False for a socket of another kind. */
bool tw_adopt_for_options(int fd);
/* After one of them: under --no-auto, a socket that is already in use may have opted in. */
void tw_adopt_asked(int fd);

#endif
