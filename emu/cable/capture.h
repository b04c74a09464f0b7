/* SPDX-License-Identifier: MIT */
/* Writes classic pcap. Each frame is flushed, so the file is whole however the run ends. */
#ifndef EMU_CABLE_CAPTURE_H
#define EMU_CABLE_CAPTURE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Both return false, with errno set, if the file cannot be written. */
bool capture_begin(FILE *file);
bool capture_frame(FILE *file, int64_t unix_ns, const uint8_t *frame, size_t bytes);

#endif
