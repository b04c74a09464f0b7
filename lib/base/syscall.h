/* SPDX-License-Identifier: MIT */
/*
 * System calls without libc, whose wrappers this library may itself replace, and which set errno
 * and act on cancellation. Errors come back as negative errno values.
 */
#ifndef TW_BASE_SYSCALL_H
#define TW_BASE_SYSCALL_H

#include <sys/syscall.h>

static inline long tw_syscall6(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d;
	register long r8 __asm__("r8") = e;
	register long r9 __asm__("r9") = f;
	long result;

	__asm__ volatile("syscall"
			 : "=a"(result)
			 : "a"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return result;
}

static inline long tw_syscall(long number, long a, long b, long c)
{
	return tw_syscall6(number, a, b, c, 0, 0, 0);
}

#endif
