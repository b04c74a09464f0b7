/* SPDX-License-Identifier: MIT */
/*
 * An echo client that times the guest from a frame's arrival in the ring to the doorbell of its
 * echo. Times are virtual nanoseconds, which under `-icount shift=0` are guest instructions.
 */
#ifndef EMU_PROBE_PROBE_H
#define EMU_PROBE_PROBE_H

#include <stdio.h>

#include "probe/frames.h"

#define PROBE_WARM_UPS	       200
#define PROBE_SAMPLES	       2000 /* unless it is told otherwise */
#define PROBE_MOST_SAMPLES     20000
#define PROBE_MOST_IDLE	       20000
#define PROBE_GAP_NS	       100000 /* from an echo to the next payload */
#define PROBE_GAP_SPREAD_NS    20000
#define PROBE_INTERRUPT_LAG_NS 5000
#define PROBE_HOLD_LIMIT_NS    3000000

struct probe_config {
	uint8_t protocol;
	uint16_t port;
	size_t bytes; /* 1 to PROBE_MSS */
	unsigned int samples;
	unsigned int idle; /* TCP connections to open first, and leave alone */
	bool prompt_interrupts;
};

struct probe_host {
	void *context;
	void (*transmit)(void *context, const uint8_t *frame, size_t bytes);
	void (*interrupt)(void *context);
	int64_t (*real_now)(void *context);
	void (*finished)(void *context);
	const uint64_t *register_reads;
};

enum probe_state {
	PROBE_RESOLVING,  /* sending ARP requests */
	PROBE_CONNECTING, /* sending the SYN, or the first datagram */
	PROBE_PAUSING,
	PROBE_AWAITING_ECHO,
	PROBE_FINISHED,
};

/* The counts leave out the warm-ups. */
struct probe_result {
	const char *error;
	int64_t samples[PROBE_MOST_SAMPLES];
	uint64_t register_reads;       /* from the first sample's payload to the last one's echo */
	uint64_t timed_register_reads; /* those between a payload and its echo */
	unsigned int hold_timeouts;
	unsigned int retransmissions;
};

struct probe {
	struct probe_config config;
	struct probe_host host;
	struct probe_flow flow;
	struct probe_result result;
	enum probe_state state;
	int64_t act_at; /* the next payload or retry */
	uint64_t random;

	unsigned int idle; /* so far */
	unsigned int echoes;
	uint8_t payload[PROBE_MSS];
	size_t echoed_bytes;
	uint32_t seq; /* of the payload's first byte */
	uint32_t ack;
	int64_t sent_at, sent_at_real;
	uint64_t reads_at_send, reads_at_start;

	int64_t hold_until; /* INT64_MAX while interrupts pass */
	bool interrupt_held;
};

/* Reads "tcp:PORT" or "udp:PORT". */
bool probe_parse_target(const char *text, struct probe_config *config);
void probe_init(struct probe *probe, const struct probe_config *config,
		const struct probe_host *host);
void probe_receive(struct probe *probe, int64_t now, const uint8_t *frame, size_t bytes);
/* Offers the probe an interrupt. If it takes it, it delivers it later through its host. */
bool probe_holds_interrupt(struct probe *probe);
int64_t probe_deadline(const struct probe *probe);
void probe_advance(struct probe *probe, int64_t now);

/* Writes a finished probe's result as one JSON object. */
void probe_report(const struct probe *probe, FILE *file);

#endif
