/* SPDX-License-Identifier: MIT */
/*
 * User logic, a frame at a time. This interface is internal and not yet stable: a shared object
 * must be built against the checkout whose emulator loads it.
 *
 * A shared object defines `const struct logic tickwire_logic`. Hooks may be NULL.
 */
#ifndef EMU_LOGIC_LOGIC_H
#define EMU_LOGIC_LOGIC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LOGIC_INTERFACE 1

struct logic_counters {
	uint64_t fired;
	uint64_t refused;
};

struct logic_payload {
	unsigned int port;
	unsigned int id;
	const uint8_t *data;
	size_t bytes;
	uint32_t sum; /* of little-endian words, folded or not */
};

/* What the card offers to its logic. */
struct logic_link {
	void *state;	 /* the logic's own state_bytes, zeroed at reset */
	uint8_t *memory; /* the user-logic memory window; the guest may write it at any time */
	size_t memory_bytes;
	struct logic_counters *counters;
	/* The engine's may-send signal. It is advice only. */
	bool (*may_send)(struct logic_link *link, const struct logic_payload *payload);
	/* Fails if the port is stopped or has no ATE, or the id or size is impossible. */
	bool (*send)(struct logic_link *link, const struct logic_payload *payload);
};

struct logic {
	uint32_t interface; /* LOGIC_INTERFACE */
	uint32_t app_id;    /* USER_APP_ID */
	uint32_t version;   /* USER_VERSION */
	size_t state_bytes;
	/* Each good frame of a running port, before the address filter: padded, without its FCS. */
	void (*receive)(struct logic_link *link, unsigned int port, const uint8_t *frame,
			size_t bytes);
	/* The user-logic register window. Offsets count from its start. */
	uint32_t (*read)(struct logic_link *link, uint32_t offset);
	void (*write)(struct logic_link *link, uint32_t offset, uint32_t value);
};

static inline uint32_t logic_sum(const uint8_t *data, size_t bytes)
{
	uint32_t sum = 0;

	for (size_t at = 0; at < bytes; at++)
		sum += (uint32_t)data[at] << (at % 2 * 8);
	return sum;
}

#endif
