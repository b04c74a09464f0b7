/* SPDX-License-Identifier: MIT */
/* The processes that run under tickwire, and their sockets, as /proc shows them. */
#ifndef TW_TOOLS_PROCESSES_H
#define TW_TOOLS_PROCESSES_H

#include <stdbool.h>
#include <sys/types.h>

struct descriptor {
	int fd;
	ino_t inode;
	bool udp;
	bool inet6;
};

struct process {
	struct process *next;
	pid_t pid;
	char program[64]; /* any bytes at all */
	bool has_library;
	bool has_stack;
	bool opt_in; /* it runs under --no-auto */
	int refusal; /* the errno with which `tickwire run` could make no stack, or 0 */
	size_t count;
	struct descriptor *sockets; /* TCP and UDP */
};

/* Those of this network namespace that have a socket, and that this user may look at. */
struct process *find_processes(void);
void free_processes(struct process *list);

bool still_open(const struct process *process, const struct descriptor *socket);
/* Returns a duplicate of the socket, or -1. It holds up the program's close, so be brief. */
int borrow_socket(const struct process *process, const struct descriptor *socket);
/* Whether its exec gained privilege, so that the loader ignored LD_PRELOAD. */
bool is_privileged(const struct process *process);
/* The errno that the device's owner and mode would give it, or 0. */
int device_refusal(const struct process *process);

struct proc_path {
	char chars[64];
};

struct proc_path proc_path(pid_t pid, const char *name);

#endif
