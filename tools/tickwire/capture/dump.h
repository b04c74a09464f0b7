/* SPDX-License-Identifier: MIT */
/* The pcap that `tickwire capture` writes. A file ends with a whole frame, even on a full disk. */
#ifndef TW_TOOLS_DUMP_H
#define TW_TOOLS_DUMP_H

#include "tap.h"

#define DUMP_BATCH 1024

struct dump {
	const char *path; /* NULL for standard output */
	pcap_dumper_t *dumper;
	bool is_file; /* rather than a pipe or a device */
	bool ended;   /* it has failed, or nobody reads it */
	off_t flushed;
	size_t count; /* of frames since then */
	struct {
		struct tap *tap;
		uint32_t bytes;
	} batch[DUMP_BATCH];
};

/* Those that return an int give 0, or an exit status after saying why. */

/* Writes the header. Close it even if this fails. */
int dump_open(struct dump *dump, const char *path, pcap_t *pcap);
/* Takes the tap's frame. False if it must be flushed before the next. */
bool dump_frame(struct dump *dump, struct tap *tap);
int dump_flush(struct dump *dump);
int dump_fd(const struct dump *dump);
void dump_close(struct dump *dump);

#endif
