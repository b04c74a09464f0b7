/* SPDX-License-Identifier: MIT */
/*
 * The files of `tickwire mirror --out`. Bytes gather in a pool of a fixed size, and a file is open
 * only while it is written, so any number of streams takes one descriptor.
 */
#ifndef TW_TOOLS_STREAM_FILES_H
#define TW_TOOLS_STREAM_FILES_H

#include <stdbool.h>
#include <sys/queue.h>
#include <tickwire/mirror.h>

struct stream_files;

/* Start with `flow` and `connection`, and zeros. */
struct stream_file {
	struct tw_mirror_flow flow;
	uint64_t connection;
	struct chunk *first, *last;
	size_t buffered;
	bool created, numbered;
	TAILQ_ENTRY(stream_file) link; /* while bytes are buffered */
};

/* Returns NULL after saying why. */
struct stream_files *stream_files_open(const char *directory, bool overwrite);
/* These return false once anything has failed. The first failure is reported. */
bool stream_file_write(struct stream_files *files, struct stream_file *file, const void *data,
		       size_t bytes);
bool stream_file_close(struct stream_files *files, struct stream_file *file);
bool stream_files_flush(struct stream_files *files);
void stream_files_free(struct stream_files *files);

#endif
