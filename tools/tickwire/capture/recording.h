/* SPDX-License-Identifier: MIT */
/* Writing the frames of some taps to one pcap file, in the order of their times. */
#ifndef TW_TOOLS_RECORDING_H
#define TW_TOOLS_RECORDING_H

#include "tap.h"

struct recording {
	const char *path;  /* NULL for standard output */
	uint32_t most;	   /* frames; 0 for no limit */
	uint64_t duration; /* nanoseconds; likewise */
	struct module module;
	size_t count;
	struct tap taps[TW_MAX_PORTS]; /* open */
};

/*
 * Goes on until a limit, a signal or the end of a pipe's reader, and leaves the taps' counts
 * complete. Returns 0, or an exit status after saying why.
 */
int record(struct recording *recording);

#endif
