/* SPDX-License-Identifier: MIT */
/* What a thread shares with its own signal handlers. */
#ifndef TW_STACK_THREAD_H
#define TW_STACK_THREAD_H

#include "base/compiler.h"

struct tw_thread {
	uint32_t holding;	/* locks; a handler that finds any postpones its signal */
	uint32_t signals;	/* handlers that have run */
	uint32_t interruptions; /* those of them without SA_RESTART */
	uint64_t postponed;	/* signals to unblock once no lock is held; bit n - 1 is signal n */
};

extern __thread struct tw_thread tw_thread __attribute__((tls_model("initial-exec")));

void tw_signals_deliver(void);

static inline void tw_signals_hold(void)
{
	tw_thread.holding++;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static inline void tw_signals_release(void)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	tw_thread.holding--;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (tw_unlikely(tw_thread.postponed))
		tw_signals_deliver();
}

#endif
