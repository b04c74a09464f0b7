/* SPDX-License-Identifier: MIT */
/* Descriptors that travel by SCM_RIGHTS. Each takes a message that the kernel has accepted. */
#ifndef TW_PRELOAD_RIGHTS_H
#define TW_PRELOAD_RIGHTS_H

#include <sys/socket.h>

void tw_rights_sent(const struct msghdr *header);
void tw_rights_received(const struct msghdr *header);

#endif
