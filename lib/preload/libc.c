// SPDX-License-Identifier: MIT
#include "preload/libc.h"

#include <dlfcn.h>

struct tw_libc tw_libc;

/* Runs at load, since dlsym() is not safe in a signal handler or after vfork(). */
__attribute__((constructor(101))) void tw_libc_resolve(void)
{
	int saved = errno;

#define X(name) tw_libc.name = (__typeof__(tw_libc.name))dlsym(RTLD_NEXT, #name);
	TW_LIBC_FUNCTIONS(X)
#undef X
	errno = saved;
}
