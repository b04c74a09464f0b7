/* SPDX-License-Identifier: MIT */
/*
 * The directory of `tickwire mirror --out`. A file is open only while it is written, so any number
 * of streams takes one descriptor. Calls that return false have said why.
 */
#ifndef TW_TOOLS_STREAM_DIRECTORY_H
#define TW_TOOLS_STREAM_DIRECTORY_H

#include <dirent.h>
#include <stdbool.h>
#include <sys/uio.h>
#include <tickwire/mirror.h>

struct stream_directory {
	const char *name;
	DIR *handle;
};

struct stream_entry {
	struct tw_mirror_flow flow;
	uint64_t connection;
	bool created;
	bool numbered; /* an earlier connection has the plain name */
};

bool stream_directory_open(struct stream_directory *directory, const char *name, bool overwrite);
/* Creates the file if need be, and uses up `parts`. */
bool stream_directory_append(const struct stream_directory *directory, struct stream_entry *entry,
			     struct iovec *parts, int count);
void stream_directory_close(struct stream_directory *directory);

#endif
