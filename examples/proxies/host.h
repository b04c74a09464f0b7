/* SPDX-License-Identifier: MIT */
/* A context with its devices: which they are, and how to wait for them. */
#ifndef HOST_H
#define HOST_H

#include <getopt.h>
#include <poll.h>

#include "program.h"

/* clang-format off */
#define HOST_OPTIONS \
	{ "card", required_argument, NULL, 'C' }, \
	{ "tap", required_argument, NULL, 'T' }, \
	{ "gateway", required_argument, NULL, 'G' }, \
	{ "offload", required_argument, NULL, 'O' }, \
	{ "help", no_argument, NULL, 'H' }, \
	{ 0 }
/* clang-format on */

/* Takes what getopt_long() has returned, if it is none of the program's own options. */
void host_option(int option, const char *usage);
bool host_has_taps(void);

/*
 * Unless the options have named devices, these choose the ports of the card: the one that has an
 * address, or all of them for "any"; and the one by which Linux would reach an address. The first
 * also gives its address to a tap that has none. The second returns that port's, or else "any".
 */
void host_at(const struct tickwire_address *local);
struct tickwire_address host_toward(const struct tickwire_address *remote);

struct host {
	struct tickwire_context *context;
	struct pollfd devices[TICKWIRE_MAX_DEVICES];
	uint64_t frames;      /* that had come when it last looked */
	uint64_t quiet_since; /* or 0 */
};

/* Makes a context on the chosen devices, or ends the program. */
void host_open(struct host *host);
/* tickwire_poll() for up to BATCH events. With none it may sleep, for a second at most. */
int host_poll(struct host *host, struct tickwire_event *events);

#endif
