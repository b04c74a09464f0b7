// SPDX-License-Identifier: MIT
/* The descriptors that a process's threads share. */
#include <stdatomic.h>

#include "fuzz.h"

#define PLACES 6

static atomic_int places[KINDS][PLACES];

void empty_pool(void)
{
	for (int kind = 0; kind < KINDS; kind++)
		for (int i = 0; i < PLACES; i++)
			places[kind][i] = -1;
}

int some_fd(enum kind kind)
{
	const atomic_int *row = places[one_in(32) ? below(KINDS) : kind];
	int fd = -1;

	for (uint32_t i = 0, first = below(PLACES); i < PLACES && fd < 0; i++)
		fd = row[(first + i) % PLACES];
	return fd;
}

int some_socket(void)
{
	return some_fd(ONE_OF(STREAM, STREAM, LISTENER, DATAGRAM));
}

static void replace(atomic_int *place, int fd)
{
	int old = atomic_exchange(place, fd);

	if (old >= 0)
		close(old);
}

int pool(enum kind kind, int fd)
{
	if (fd >= 0)
		replace(&places[kind][below(PLACES)], fd);
	return fd;
}

void close_one(enum kind kind)
{
	replace(&places[kind][below(PLACES)], -1);
}

void close_all(enum kind kind)
{
	for (int i = 0; i < PLACES; i++)
		replace(&places[kind][i], -1);
}
