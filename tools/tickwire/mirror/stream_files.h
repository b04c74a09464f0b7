/* SPDX-License-Identifier: MIT */
/*
 * The files of `tickwire mirror --out`. Bytes gather in a pool of a fixed size, and a thread writes
 * them, since the file system takes about as long as all the rest.
 */
#ifndef TW_TOOLS_STREAM_FILES_H
#define TW_TOOLS_STREAM_FILES_H

#include <stdbool.h>
#include <tickwire/mirror.h>

struct stream_files;
struct stream_file;

/* Returns NULL after saying why. */
struct stream_files *stream_files_open(const char *directory, bool overwrite);
/* NULL if there is no memory. */
struct stream_file *stream_file_open(const struct tw_mirror_flow *flow, uint64_t connection);
/* These return false once anything has failed. The first failure is reported. */
bool stream_file_write(struct stream_files *files, struct stream_file *file, const void *data,
		       size_t bytes);
bool stream_file_close(struct stream_files *files, struct stream_file *file);
/* Has all that is buffered written soon. */
bool stream_files_flush(struct stream_files *files);
/* Follows the close of every file, and waits until they are written. */
bool stream_files_close(struct stream_files *files);

#endif
