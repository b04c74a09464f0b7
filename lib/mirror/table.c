// SPDX-License-Identifier: MIT
/* Finds connections. The hash is keyed, so that no sender can choose ports that collide. */
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/random.h>

#include "base/sip.h"
#include "internal.h"

#define FIRST_SIZE 64
/* The addresses and ports, with which a flow begins. */
#define KEY_BYTES offsetof(struct tw_mirror_flow, vlan)

/* SipHash-1-3's rounds, over words of a fixed number. */
static uint64_t sip_hash(const uint64_t *key, const uint64_t *words, size_t count)
{
	uint64_t v[4];

	tw_sip_begin(v, key[0], key[1]);
	for (size_t at = 0; at < count; at++)
		tw_sip_absorb(v, words[at], 1);
	return tw_sip_end(v, 3);
}

bool tw_mirror_table_init(struct table *table)
{
	/* Early in a boot there may be no more than what the kernel gives each program. */
	if (getrandom(table->key, sizeof(table->key), GRND_NONBLOCK) != sizeof(table->key))
		memcpy(table->key, (const void *)getauxval(AT_RANDOM), sizeof(table->key));
	table->size = FIRST_SIZE;
	table->buckets = calloc(table->size, sizeof(struct connection *));
	return table->buckets;
}

uint64_t tw_mirror_table_hash(const struct table *table, const struct tw_mirror_flow *flow)
{
	bool swap = flow->source_port == flow->destination_port
			    ? memcmp(flow->source, flow->destination, 16) > 0
			    : flow->source_port > flow->destination_port;
	uint64_t words[5];

	memcpy(words + 2 * swap, flow->source, 16);
	memcpy(words + 2 * !swap, flow->destination, 16);
	words[4] = (uint64_t)flow->source_port << 16 * swap | (uint64_t)flow->destination_port
								      << 16 * !swap;
	return sip_hash(table->key, words, 5);
}

static struct connection **bucket_of(const struct table *table, uint64_t hash)
{
	return &table->buckets[hash & (table->size - 1)];
}

struct side *tw_mirror_table_find(const struct table *table, const struct tw_mirror_flow *flow,
				  uint64_t hash)
{
	for (struct connection *at = *bucket_of(table, hash); at; at = at->chain)
		for (int index = 0; index < 2 && at->hash == hash; index++)
			if (!memcmp(&at->sides[index].stream.flow, flow, KEY_BYTES))
				return &at->sides[index];
	return NULL;
}

static void chain(struct table *table, struct connection *connection)
{
	struct connection **bucket = bucket_of(table, connection->hash);

	connection->chain = *bucket;
	*bucket = connection;
}

/* Without the memory, the chains just get longer. */
static void grow(struct table *table)
{
	struct connection **old = table->buckets;
	struct connection **buckets = calloc(2 * table->size, sizeof(struct connection *));

	if (!buckets)
		return;
	table->buckets = buckets;
	table->size *= 2;
	for (size_t index = 0; index < table->size / 2; index++)
		while (old[index]) {
			struct connection *connection = old[index];

			old[index] = connection->chain;
			chain(table, connection);
		}
	free(old);
}

void tw_mirror_table_add(struct table *table, struct connection *connection)
{
	if (++table->count > table->size)
		grow(table);
	chain(table, connection);
}

void tw_mirror_table_remove(struct table *table, struct connection *connection)
{
	struct connection **at = bucket_of(table, connection->hash);

	while (*at != connection)
		at = &(*at)->chain;
	*at = connection->chain;
	table->count--;
}
