/* SPDX-License-Identifier: MIT */
#ifndef TW_PRELOAD_STAMP_H
#define TW_PRELOAD_STAMP_H

#include "stack/api.h"

/* Fills in the control messages of a read that the library has served, and msg_controllen. */
void tw_put_stamps(struct msghdr *header, uint32_t wanted, const struct tw_message *message);

#endif
