/* SPDX-License-Identifier: MIT */
/* Sending, for calls that are made of several. Results are as preload/kernel.h has them. */
#ifndef TW_PRELOAD_TRANSFER_H
#define TW_PRELOAD_TRANSFER_H

#include "preload/wait.h"

ssize_t tw_transmit(int fd, struct tw_handle handle, struct tw_message *message,
		    struct tw_wait *wait);

#endif
