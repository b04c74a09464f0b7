/* SPDX-License-Identifier: MIT */
#ifndef TICKWIRE_GUEST_H
#define TICKWIRE_GUEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* util.c */
void die(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));
bool write_all(int fd, const void *data, size_t size);
bool write_file(const char *path, const char *text);
bool read_file(const char *path, char *text, size_t size);

/* What differs between the two places where the agent runs. */
struct place {
	/* Runs in each new process before it executes its command. May be NULL. */
	void (*enter)(void);
	/* Kills every command and all that they started, and returns when they are gone. */
	void (*sweep)(void);
	/* Runs when `side_fd` can be read. `side_fd` is -1 if there is none. */
	void (*serve_side)(int fd);
	int side_fd;
};

/* Runs commands for the host, and exits when the host closes `channel`. */
void agent_serve(int channel, const struct place *place) __attribute__((noreturn));

int boot_main(void);
int far_end_main(int channel, int descriptors);
int driver_main(void);

#endif
