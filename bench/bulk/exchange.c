// SPDX-License-Identifier: MIT
#include "exchange.h"

#include <string.h>

#include "card/random.h"

#define KINDS 256

/* A message starts `kind` bytes in, and a request's first byte is its kind. */
static uint8_t requests[KINDS + EXCHANGE_BYTES], answers[KINDS + EXCHANGE_BYTES];

__attribute__((constructor)) static void make_messages(void)
{
	uint64_t random = 0;

	for (size_t i = 0; i < sizeof(requests); i++) {
		requests[i] = i < KINDS ? i : seeded_next(&random);
		answers[i] = seeded_next(&random);
	}
}

const void *exchange_request(uint8_t kind)
{
	return requests + kind;
}

const void *exchange_answer(const void *request, size_t bytes)
{
	const uint8_t *kind = request;

	if (bytes != EXCHANGE_BYTES || memcmp(request, requests + *kind, bytes) != 0)
		errx(1, "a request of %zu bytes differs from what was sent", bytes);
	return answers + *kind;
}

void exchange_check(uint8_t kind, const void *answer, size_t bytes)
{
	if (bytes != EXCHANGE_BYTES || memcmp(answer, answers + kind, bytes) != 0)
		errx(1, "an answer of %zu bytes differs from what was sent", bytes);
}

unsigned int exchange_round(void (*wave)(void *), void *state)
{
	unsigned int done = 0;

	do {
		wave(state);
		done += settings.open;
	} while (done < BURST && !settings.counting);
	return done;
}
