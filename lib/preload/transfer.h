/* SPDX-License-Identifier: MIT */
/* Sending and receiving, for calls that are made of several. Results are as preload/kernel.h has.
 */
#ifndef TW_PRELOAD_TRANSFER_H
#define TW_PRELOAD_TRANSFER_H

#include "stack/api.h"

ssize_t tw_transmit(int fd, struct tw_handle handle, struct tw_message *message);

/* Descriptors that come over a Unix socket may be accelerated sockets. */
void tw_note_received_descriptors(struct msghdr *header);

#endif
