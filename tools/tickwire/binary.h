/* SPDX-License-Identifier: MIT */
/* What in an ELF file keeps a preloaded library from its socket calls; and its version. */
#ifndef TW_TOOLS_BINARY_H
#define TW_TOOLS_BINARY_H

enum obstacle {
	OBSTACLE_NONE,
	OBSTACLE_STATIC,
	OBSTACLE_GO,
	OBSTACLE_FOREIGN, /* not for x86-64 */
	/* These three come from the file's mode and attributes. */
	OBSTACLE_SETUID,
	OBSTACLE_SETGID,
	OBSTACLE_CAPABILITIES,
};

/* A file that is damaged, unreadable or no program at all has none. */
enum obstacle binary_obstacle(const char *path);
/* The TW_ABI that one of our own files was built with; 0 if it names none, and -1 if unreadable. */
long binary_abi(const char *path);

#endif
