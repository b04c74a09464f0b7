/* SPDX-License-Identifier: MIT */
#ifndef TICKWIRE_GUEST_PROCESS_H
#define TICKWIRE_GUEST_PROCESS_H

#include <sys/types.h>

#include "guest.h"
#include "protocol.h"

#define MAX_PROCESSES 256

/* A slot is free once its process has been reaped and both of its outputs have ended. */
struct process {
	uint32_t id;
	pid_t group;
	bool used, running;
	int fds[3]; /* Our ends of its standard streams, or -1. */
	char *input;
	size_t input_size, input_done;
};

extern struct process processes[MAX_PROCESSES];

struct process *process_find(uint32_t id);
void process_spawn(const struct message *message, char *data, const struct place *place);
/* Takes over `data`, which came from malloc(). */
void process_give_input(struct process *process, char *data, size_t size);
void process_write_input(struct process *process);
size_t process_forward_output(struct process *process, int stream);
void process_reap(void);

#endif
