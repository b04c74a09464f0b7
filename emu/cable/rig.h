/* SPDX-License-Identifier: MIT */
/*
 * The card with its cables plugged in: to the host's far ends, to each other, or to the probe.
 * This is all that the QEMU device wraps. Like the card, it has a deadline in place of a timer.
 */
#ifndef EMU_CABLE_RIG_H
#define EMU_CABLE_RIG_H

#include "cable/faults.h"
#include "probe/probe.h"

#define RIG_PROBE_PORT 1
#define RIG_EVERY_PORT (-1)

struct rig_host {
	struct card_host card; /* its transmit() is given what reaches a far end */
	/* Each frame as it leaves a cable, that is, after the faults. */
	void (*observe)(void *context, const uint8_t *frame, size_t bytes);
	int64_t (*real_now)(void *context);
	void (*probe_finished)(void *context);
};

struct rig_config {
	struct card_config card;
	bool crossover; /* port 0 to port 1, 2 to 3, and so on */
	int fault_port; /* or RIG_EVERY_PORT */
	uint64_t seed;
	bool probing;
	struct probe_config probe;
};

struct rig_cable {
	struct rig *rig;
	unsigned int port;
	struct strand outward, inward;
};

struct rig {
	struct fault_rates rates; /* the owner may change these between calls */
	struct fault_counters faults;
	struct card card;
	struct probe probe;

	struct rig_host host;
	struct rig_config config;
	struct rig_cable cables[TW_CARD_PORTS];
};

/* Takes a zeroed rig whose rates and switches may have been set. Fails for want of memory. */
bool rig_init(struct rig *rig, const struct rig_config *config, const struct rig_host *host);
/* A frame from a far end. */
void rig_receive(struct rig *rig, unsigned int port, const uint8_t *frame, size_t bytes);
int64_t rig_deadline(const struct rig *rig);
void rig_advance(struct rig *rig);

#endif
