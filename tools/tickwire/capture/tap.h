/* SPDX-License-Identifier: MIT */
/* A port that `tickwire capture` listens to, through a packet socket. */
#ifndef TW_TOOLS_TAP_H
#define TW_TOOLS_TAP_H

#include <pcap/pcap.h>

#include "../module.h"
#include "../moment.h"

#define CAPTURE_COMMAND "tickwire capture"
/* The kernel hands over a block of frames when it is full, or this old. */
#define TAP_BLOCK_MS 10

struct tap_settings {
	uint32_t snaplen;
	uint32_t buffer_mib;
	char *filter; /* may be NULL */
};

/* Start with all zeros but `port`. */
struct tap {
	const struct facts *port;
	pcap_t *pcap;
	/* The oldest frame that has not been written, if `header` is not NULL. */
	struct pcap_pkthdr *header;
	const u_char *frame;
	uint64_t written;
	bool failed; /* it gives no more frames */

	struct facts counts;	       /* the module's latest */
	uint64_t total[TW_ATTR_COUNT]; /* how far each has moved */
	struct pcap_stat socket_counts;
	uint64_t queued, dropped; /* by the socket */
};

/* Those that return an int give 0, or an exit status after saying why. */

/* Starts the module's capture, which makes the stacks send where it can see. */
int taps_recall(struct tap *taps, size_t count, struct module *module);
int tap_open(struct tap *tap, const struct tap_settings *settings);
/* Gets the next frame, if there is one and the last has been taken. */
int tap_fill(struct tap *tap);
void tap_close(struct tap *tap);

/* The counts wrap at 32 bits, so they must be followed between their start and their end. */
int taps_start_counts(struct tap *taps, size_t count, struct module *module);
int taps_follow_counts(struct tap *taps, size_t count, struct module *module);
int taps_end_counts(struct tap *taps, size_t count, struct module *module);
/* Moves only `queued` and `dropped`, and so needs no module. */
void taps_follow_sockets(struct tap *taps, size_t count);
/* Says what was written and what was missed, and returns whether anything was missed. */
bool tap_report(const struct tap *tap);

#endif
