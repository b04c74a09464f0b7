/* SPDX-License-Identifier: MIT */
/* Counting instructions by single steps, since virtual machines seldom have the counters. */
#ifndef BENCH_STEPS_H
#define BENCH_STEPS_H

/* Calls `work` in a child, and counts what lies between its two calls of steps_mark(). */
long steps_count(void (*work)(void *), void *argument);
void steps_mark(void);

#endif
