/* SPDX-License-Identifier: MIT */
/* What the library knows about the process that it is loaded in. */
#ifndef TW_PRELOAD_PROCESS_H
#define TW_PRELOAD_PROCESS_H

#include "stack/api.h"

/* The stack for new sockets, made at first need. NULL if there can be none. */
struct tw_stack *tw_process_stack(void);

/* Maps the stack `id`, which the adopted socket `fd` belongs to, unless it is mapped already. */
struct tw_stack *tw_process_join(int fd, uint64_t id);

/* Says that this thread is about to wait where it cannot run the process's stack. */
void tw_process_leave(void);

/* True in a child of vfork(), which has its own descriptors but its parent's memory. */
bool tw_process_borrowed(void);

/* The process that this memory belongs to, with no system call. */
pid_t tw_process_id(void);

/* Guards the library's tables against other threads and signal handlers. Never nested. */
void tw_process_lock(void);
void tw_process_unlock(void);

#endif
