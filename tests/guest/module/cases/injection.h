/* SPDX-License-Identifier: MIT */
/* Linux's fault injection, for the calling thread. */
#ifndef INJECTION_H
#define INJECTION_H

#include <stdbool.h>

/* Counts from 1. */
void fail_allocation(int nth);
/* Whether that many have been made since. No later one fails. */
bool allocation_has_failed(void);

#endif
