/* SPDX-License-Identifier: MIT */
/*
 * Cleaning up after a wait, however it ends. pthread_cleanup_push() covers cancellation only, and
 * is left dangling by a handler that jumps out. glibc runs this older kind at longjmp() too.
 */
#ifndef TW_PRELOAD_UNDO_H
#define TW_PRELOAD_UNDO_H

#include <pthread.h>

void _pthread_cleanup_push(struct _pthread_cleanup_buffer *buffer, void (*routine)(void *),
			   void *argument);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *buffer, int execute);

/* It must lie on the thread's stack. */
struct tw_undo {
	struct _pthread_cleanup_buffer buffer;
};

static inline void tw_undo_begin(struct tw_undo *undo, void (*routine)(void *), void *argument)
{
	_pthread_cleanup_push(&undo->buffer, routine, argument);
}

/* Runs the routine. */
static inline void tw_undo_end(struct tw_undo *undo)
{
	_pthread_cleanup_pop(&undo->buffer, 1);
}

#endif
