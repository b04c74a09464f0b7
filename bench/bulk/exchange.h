/* SPDX-License-Identifier: MIT */
/*
 * What every subject does with a connection. The client sends a request. The server checks it,
 * answers and closes, so TIME-WAIT is the server's. The client checks the answer, sees the end and
 * closes. Connections go in waves of `settings.open`, and a wave begins when the last has ended.
 */
#ifndef BENCH_BULK_EXCHANGE_H
#define BENCH_BULK_EXCHANGE_H

#include "harness.h"

#define EXCHANGE_BYTES 1024
#define EXCHANGE_PORT  80

/* Requests differ by `kind`, and so do their answers. */
const void *exchange_request(uint8_t kind);
/* Each message fits in a segment, so these two expect it whole. */
const void *exchange_answer(const void *request, size_t bytes);
void exchange_check(uint8_t kind, const void *answer, size_t bytes);

/* A round: enough waves that reading the clock does not matter, or one for single steps. */
unsigned int exchange_round(void (*wave)(void *), void *state);

#endif
