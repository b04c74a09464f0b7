// SPDX-License-Identifier: MIT
#include "backends.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

struct backend backends[MAX_BACKENDS];
unsigned int backend_count;

static atomic_uint turn;

void backend_add(struct tickwire_address address)
{
	if (backend_count == MAX_BACKENDS)
		misuse("there can be at most %d backends", MAX_BACKENDS);
	for (unsigned int i = 0; i < backend_count; i++)
		if (same_endpoint(&backends[i].address, &address))
			misuse("--backend %s is given twice", show(&address).text);
	backends[backend_count++].address = address;
}

/* SplitMix64's finaliser. */
static uint64_t mix(uint64_t x)
{
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

/* Rendezvous hashing: when a backend dies or returns, only its own clients move. */
static struct backend *best_for(uint32_t client_ip, struct backend **among, unsigned int count)
{
	struct backend *best = among[0];
	uint64_t highest = 0;

	for (unsigned int i = 0; i < count; i++) {
		const struct tickwire_address *address = &among[i]->address;
		uint64_t score = mix(mix((uint64_t)address->ip << 16 | address->port) ^ client_ip);

		if (score > highest) {
			highest = score;
			best = among[i];
		}
	}
	return best;
}

/* Equals take turns. If another thread takes the same one meanwhile, this looks again. */
static struct backend *take_least_connected(struct backend **among, unsigned int count)
{
	unsigned int first = turn++ % count, fewest;
	struct backend *best = among[first];

	do {
		fewest = UINT_MAX;
		for (unsigned int i = 0; i < count; i++) {
			struct backend *backend = among[(first + i) % count];
			unsigned int open = backend->open;

			if (open < fewest) {
				fewest = open;
				best = backend;
			}
		}
	} while (!atomic_compare_exchange_weak(&best->open, &fewest, fewest + 1));
	return best;
}

static unsigned int gather(struct backend **among, uint64_t tried, bool dead_too)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < backend_count; i++)
		if (!(tried >> i & 1) && (dead_too || !backends[i].dead))
			among[count++] = &backends[i];
	return count;
}

struct backend *backend_choose(enum algorithm algorithm, uint32_t client_ip, uint64_t *tried)
{
	struct backend *among[MAX_BACKENDS], *chosen;
	unsigned int count = gather(among, *tried, false);

	if (!count)
		count = gather(among, *tried, true);
	if (!count)
		return NULL;
	if (algorithm == LEAST_CONNECTED) {
		chosen = take_least_connected(among, count);
	} else {
		chosen = algorithm == IP_HASH ? best_for(client_ip, among, count)
					      : among[turn++ % count];
		chosen->open++;
	}
	*tried |= 1ULL << (chosen - backends);
	return chosen;
}

void backend_report(struct backend *backend, int error)
{
	bool dead = error;

	if (backend->dead == dead || atomic_exchange(&backend->dead, dead) == dead)
		return;
	if (dead)
		printf("%s is down: %s\n", show(&backend->address).text, strerror(-error));
	else
		printf("%s is up\n", show(&backend->address).text);
}
