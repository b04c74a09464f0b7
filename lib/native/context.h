/* SPDX-License-Identifier: MIT */
/* How each call begins and ends, and the time. */
#ifndef TW_NATIVE_CONTEXT_H
#define TW_NATIVE_CONTEXT_H

#include "native/state.h"

int tw_pass_gate(struct tickwire_context *context);
void tw_transmit_all(struct tickwire_context *context);

/* Returns 0, and then tw_leave() must follow. */
TW_INLINE int tw_enter(struct tickwire_context *context)
{
	return tw_unlikely(!context || tw_load(context->gate)) ? tw_pass_gate(context) : 0;
}

/* The same for a call with a list. */
TW_INLINE int tw_enter_with(struct tickwire_context *context, const void *list, unsigned int count)
{
	return tw_unlikely((!list && count) || count > INT32_MAX) ? -EINVAL : tw_enter(context);
}

/* Frames point into the caller's memory and into chunks, so none outlasts the call. */
TW_INLINE int tw_leave(struct tickwire_context *context, int result)
{
	if (context->unsent)
		tw_transmit_all(context);
	if (tw_unlikely(context->shared))
		pthread_mutex_unlock(&context->mutex);
	return result;
}

/* Around a call of the program's own code. A shared context's mutex notices a return by itself. */
TW_INLINE void tw_callback_begin(struct tickwire_context *context)
{
	tw_store(context->gate, context->gate | TW_GATE_CALLBACK);
}

TW_INLINE void tw_callback_end(struct tickwire_context *context)
{
	tw_store(context->gate, context->gate & ~TW_GATE_CALLBACK);
}

uint64_t tw_other_clock(struct tickwire_context *context);
/* From now on, unless the program has given a clock. `scale` is as in uapi/board.h. */
void tw_use_tsc(struct tickwire_context *context, uint64_t scale);

TW_INLINE void tw_read_clock(struct tickwire_context *context)
{
	uint64_t now;

	if (context->tsc_scale)
		now = context->tsc_base +
		      (uint64_t)((unsigned __int128)__builtin_ia32_rdtsc() * context->tsc_scale >>
				 64);
	else
		now = tw_other_clock(context);
	context->io.now = tw_max(context->io.now, now);
}

#endif
