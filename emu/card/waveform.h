/* SPDX-License-Identifier: MIT */
/*
 * The logic's signals as a value change dump (IEEE 1364, clause 18). Long stretches in which
 * nothing changes are left out, so the signal `cycle`, and not the file's time, tells the time.
 */
#ifndef EMU_CARD_WAVEFORM_H
#define EMU_CARD_WAVEFORM_H

#include <stdio.h>

#include <tickwire/logic.h>

#define WAVEFORM_PORT_SIGNALS 15

struct waveform {
	FILE *file; /* NULL while nothing is recorded */
	unsigned int ports;
	uint64_t time; /* picoseconds */
	uint64_t next_cycle;
	unsigned int unchanged; /* cycles in a row */
	bool started;
	uint32_t faults;
	uint32_t values[TW_LOGIC_PORTS][WAVEFORM_PORT_SIGNALS];
};

void waveform_begin(struct waveform *waveform, FILE *file, unsigned int ports);
void waveform_record(struct waveform *waveform, const struct tw_logic_io *io, uint32_t faults);
/* Leaves a file that is complete. A failure sets errno and ends the recording. */
bool waveform_flush(struct waveform *waveform);

#endif
