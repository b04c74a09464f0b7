/* SPDX-License-Identifier: MIT */
/* The few lines that the library writes to stderr. None changes errno. */
#ifndef TW_PRELOAD_SAY_H
#define TW_PRELOAD_SAY_H

#include "stack/api.h"

/* Unless EXASOCK_NOWARN is set. */
void tw_warn(const char *what, const char *cure);
/* Once for each reason. */
void tw_warn_of_refusal(enum tw_ate_refusal refusal);
/* If EXASOCK_DEBUG is set. */
void tw_say_accelerated(int fd, struct tw_handle handle);

#endif
