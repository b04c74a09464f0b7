/* SPDX-License-Identifier: MIT */
/* What the library knows about the process that it is loaded in. */
#ifndef TW_PRELOAD_PROCESS_H
#define TW_PRELOAD_PROCESS_H

#include "stack/api.h"

/*
 * The stack that this thread last waited on, or first used a socket of. If that is `for_groups`,
 * the thread's new sockets go there too.
 */
extern __thread struct tw_stack *tw_thread_stack;

/* The stack for this thread's new sockets, made at first need. NULL if there can be none. */
struct tw_stack *tw_process_stack(void);

/* Number `n` of the stacks that are `for_groups`, made if it is the next. Or NULL. */
struct tw_stack *tw_process_spare_stack(unsigned int n);

/* Maps the stack `id`, which the adopted socket `fd` belongs to, unless it is mapped already. */
struct tw_stack *tw_process_join(int fd, uint64_t id);

/* Says that this thread is about to wait where it cannot run its stack. */
void tw_process_leave(void);

/* True in a child of vfork(), which has its own descriptors but its parent's memory. */
bool tw_process_borrowed(void);

/* The process that this memory belongs to, with no system call. */
pid_t tw_process_id(void);

/* Guards the library's tables against other threads and signal handlers. Never nested. */
void tw_process_lock(void);
void tw_process_unlock(void);

#endif
