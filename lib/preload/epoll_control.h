/* SPDX-License-Identifier: MIT */
/* Event libraries register a socket before connect() shows whether it can be accelerated. */
#ifndef TW_PRELOAD_EPOLL_CONTROL_H
#define TW_PRELOAD_EPOLL_CONTROL_H

#include "stack/api.h"

/* `fd` has just been adopted: shadows the registration that it last got, if that is safe. */
void tw_epoll_adopted(int fd, struct tw_handle handle);

#endif
