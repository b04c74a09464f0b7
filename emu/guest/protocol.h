/* SPDX-License-Identifier: MIT */
/* Messages between the agent and emu/tickwire_vm/agent.py. */
#ifndef TICKWIRE_GUEST_PROTOCOL_H
#define TICKWIRE_GUEST_PROTOCOL_H

#include <stddef.h>
#include <stdint.h>

/* `size` bytes follow. The host chooses `id`, which names a process. */
struct message {
	uint32_t type;
	uint32_t id;
	uint32_t value;
	uint32_t size;
};

enum message_type {
	/* From the host. */
	MSG_SPAWN = 1, /* value: argc. Data: directory, arguments, environment, each NUL-ended. */
	MSG_SPAWN_TERMINAL, /* The same, on a new terminal. */
	MSG_SPAWN_FIXED,    /* As MSG_SPAWN, with no random addresses. */
	MSG_INPUT,	    /* No data closes the input. The next must wait for MSG_INPUT_TAKEN. */
	MSG_SIGNAL,	    /* value: the signal, for the process group. */
	MSG_RESIZE,	    /* value: rows << 16 | columns. */
	MSG_SWEEP,	    /* Kills all commands. Answered by MSG_READY. */

	/* From the agent. */
	MSG_READY,
	MSG_STARTED,	 /* value: the process id. */
	MSG_OUTPUT,	 /* value: 1 or 2. No data means that the stream has ended. */
	MSG_INPUT_TAKEN, /* value: 0, or the errno of the write. */
	MSG_EXITED,	 /* value: the wait status. All that the process wrote precedes this. */
};

void agent_send(enum message_type type, uint32_t id, uint32_t value, const void *data, size_t size);

#endif
