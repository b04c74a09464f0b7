/* SPDX-License-Identifier: MIT */
/* Hints to the compiler, and named orderings for memory that others change. */
#ifndef TW_BASE_COMPILER_H
#define TW_BASE_COMPILER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define tw_likely(x)   __builtin_expect(!!(x), 1)
#define tw_unlikely(x) __builtin_expect(!!(x), 0)
#define TW_INLINE      static inline __attribute__((always_inline))
#define TW_COLD	       __attribute__((cold, noinline))
#define TW_APART       __attribute__((noinline))
/* For a function that is called only where tw_has_avx2(). */
#define TW_AVX2	      __attribute__((target("avx2,bmi2"), noinline))
#define tw_has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
/* Inlines all that it calls, however deeply, except what is TW_APART or TW_COLD. */
#define TW_WHOLE __attribute__((flatten))
/* Everything else in a shared library is hidden. */
#define TW_EXPORT __attribute__((visibility("default")))
/* Keeps a pointer in its register, where the compiler would work it out again for each use. */
#define tw_pin(pointer) __asm__("" : "+r"(pointer))
#define TW_COUNT(list)	(sizeof(list) / sizeof((list)[0]))

#define TW_PASTE_(a, b) a##b
#define TW_PASTE(a, b)	TW_PASTE_(a, b)
/* NOLINTBEGIN(bugprone-macro-parentheses): x and y are names to declare */
#define TW_PICK(a, op, b, x, y)      \
	({                           \
		__auto_type x = (a); \
		__auto_type y = (b); \
		x op y ? x : y;      \
	})
/* NOLINTEND(bugprone-macro-parentheses) */
#define tw_min(a, b) TW_PICK(a, <, b, TW_PASTE(x_, __COUNTER__), TW_PASTE(y_, __COUNTER__))
#define tw_max(a, b) TW_PICK(a, >, b, TW_PASTE(x_, __COUNTER__), TW_PASTE(y_, __COUNTER__))

#define tw_load(word)		      __atomic_load_n(&(word), __ATOMIC_RELAXED)
#define tw_load_acquire(word)	      __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define tw_store(word, value)	      __atomic_store_n(&(word), (value), __ATOMIC_RELAXED)
#define tw_store_release(word, value) __atomic_store_n(&(word), (value), __ATOMIC_RELEASE)
/* Reads a word of flags and clears it. */
#define tw_take(word) __atomic_exchange_n(&(word), 0, __ATOMIC_SEQ_CST)

/* Orders a store before a later load. */
#define tw_fence() __atomic_thread_fence(__ATOMIC_SEQ_CST)
/* Orders earlier loads before a later one. */
#define tw_fence_loads() __atomic_thread_fence(__ATOMIC_ACQUIRE)
/*
 * A stack's lock holder can be killed between any two instructions. This keeps the compiler from
 * moving a store across it, so that recovery can tell from one field how far a change had come.
 */
#define tw_in_order() __atomic_signal_fence(__ATOMIC_SEQ_CST)
/* Pushes write-combined stores out to the card. */
#define tw_fence_combined() __asm__ volatile("sfence" ::: "memory")

#endif
