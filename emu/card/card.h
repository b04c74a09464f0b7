/* SPDX-License-Identifier: MIT */
/*
 * A model of the V5P, as docs/card.md describes it.
 *
 * The model is single-threaded and has no timer of its own: after any call its owner asks
 * card_deadline(), and calls card_advance() at that time. Host callbacks may call back into the
 * card. A frame handed in that way is queued, and a register access is ignored.
 */
#ifndef EMU_CARD_CARD_H
#define EMU_CARD_CARD_H

#include <stdbool.h>

#include "card/clock.h"
#include "card/fabric.h"
#include "card/i2c.h"
#include "card/market/engine.h"
#include "card/nvme/engine.h"
#include "card/steering.h"

#define CARD_NEVER	  INT64_MAX
#define CARD_MEMORY_BYTES 0x100000		/* BAR 2 */
#define CARD_ENGINE_BYTES (2 * TW_ENGINE_BYTES) /* BAR 1 */
#define CARD_TX_BYTES	  0x10000
#define CARD_DOORBELLS	  (CARD_TX_BYTES / TW_TX_BYTES_PER_DOORBELL)
#define CARD_USER_REG_OFF 0x4000
#define CARD_USER_MEM_OFF 0x80000

struct card_host {
	void *context;
	/* Writes become visible in the order of the calls. */
	void (*dma_write)(void *context, uint64_t address, const void *data, size_t bytes);
	void (*interrupt)(void *context);
	void (*transmit)(void *context, unsigned int port, const uint8_t *frame, size_t bytes);
	int64_t (*now)(void *context); /* nanoseconds */
	/* A line for the author of the logic, without a newline. */
	void (*say)(void *context, const char *line);
};

struct card_config {
	unsigned int ports; /* up to TW_CARD_PORTS */
	uint32_t ate_ports;
	uint8_t unit; /* sets its MAC addresses and serial number apart from other cards' */
	struct tw_logic logic;
	FILE *waveform;	 /* or NULL */
	uint8_t *memory; /* CARD_MEMORY_BYTES */
};

/* The owner may change these between calls. */
struct card_switches {
	bool slot_by_slot;
	bool late_completion;
	uint32_t slot_delay_ns;
	uint32_t completion_delay_ns;
	uint8_t rx_error;	   /* the TW_RESULT_ of every arriving frame */
	uint32_t drop_reflections; /* counts down */
	uint32_t swap_reflections; /* counts down */
	uint32_t reflection_delay_ns;
	uint32_t logic_burst; /* frames gathered for the logic, to reach it back to back */
	uint32_t link_down;   /* a bit a port */
	bool nvme_stall;      /* the NVMe/TCP engine lets go of no buffer */
	bool no_steering;     /* the card reports no extra rings */
};

/* What the emulator counts for tests. The guest can neither see nor clear these. */
struct card_counters {
	uint64_t register_reads;
	uint64_t register_writes;
	uint64_t doorbells;
	uint64_t interrupts;
	uint64_t bad_records;
	uint64_t dark_frames;
	uint64_t ate_host_segments;
	uint64_t ate_logic_segments;
	uint64_t logic_cycles;
	uint64_t logic_faults;
	uint64_t logic_past_window;
	uint64_t logic_lost_frames;
	struct tw_logic_counters logic;
};

struct card_reflector {
	struct card_queue delayed;
	struct card_arrival *swapped;
};

struct card_receiver {
	struct card_ring main;
	uint32_t wake;
	struct card_queue queue;
	struct steering_choice target; /* of the first frame; no ring until it has begun */
	size_t written;		       /* of the first frame */
	int64_t next_slot_at;
};

struct card_doorbell {
	uint32_t offset;
	int64_t due;
};

struct card_transmitter {
	struct card_doorbell queue[CARD_DOORBELLS];
	unsigned int head, queued;
	uint32_t tick;
	uint64_t free_at; /* the cycle in which the next frame can begin to leave */
};

struct card_frame_counts {
	uint32_t sent, taken, passed_over, bad, lost;
};

struct card_port {
	unsigned int number;
	bool running;
	uint32_t mbps, mode, mac_head, mac_tail;
	struct card_frame_counts frames;
	struct card_receiver rx;
	struct card_reflector reflector;
	struct card_transmitter tx;
	struct card_steering steering;
	uint32_t ate[TW_ATE_IDS][TW_ATE_STRIDE / sizeof(uint32_t)];
};

struct card_board {
	struct dma_base done;
	uint32_t switching, mirror_map, led, optics, pps_pins, pulse_width, pulse_mode;
	uint32_t blink; /* as last written */
};

struct card {
	struct card_switches switches;
	struct card_counters counters;

	struct card_host host;
	struct card_config config;
	bool busy;
	bool reset_wanted;
	int64_t now; /* when the present call began */
	uint64_t
		leaving_at; /* the first cycle of a frame that is being handed to its cable, or 0 */
	int64_t rest_until;
	uint32_t damaged_frames;

	struct card_board board;
	struct card_clock clock;
	struct card_i2c i2c;
	struct fabric fabric;
	struct nvme_engine nvme;
	struct market_engine market;
	struct card_port ports[TW_CARD_PORTS];
};

#define CARD_DEFAULT_SWITCHES \
	((struct card_switches){ .slot_delay_ns = 20000, .completion_delay_ns = 200000 })

/* Takes a zeroed card whose switches may have been set. Fails only for want of memory. */
bool card_init(struct card *card, const struct card_config *config, const struct card_host *host);
void card_destroy(struct card *card);
void card_reset(struct card *card);

uint32_t card_register_bytes(const struct card *card); /* the size of BAR 0 */
uint32_t card_read(struct card *card, uint32_t offset);
void card_write(struct card *card, uint32_t offset, uint32_t value);
/* BAR 1 */
uint32_t card_engine_read(struct card *card, uint32_t offset);
void card_engine_write(struct card *card, uint32_t offset, uint32_t value);

/* A frame from the cable, without an FCS. */
void card_receive(struct card *card, unsigned int port, const uint8_t *frame, size_t bytes);

int64_t card_deadline(const struct card *card);
void card_advance(struct card *card);

static inline int64_t earlier(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

#endif
