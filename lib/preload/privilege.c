// SPDX-License-Identifier: MIT
/*
 * Calls after which a process can no longer open the device. Some servers make them before their
 * first socket, so the stack is made now.
 */
#include "preload/libc.h"
#include "preload/process.h"

static void becoming(uid_t user)
{
	if (user && user != (uid_t)-1 && !geteuid())
		tw_process_stack();
}

TW_EXPORT int setuid(uid_t user)
{
	becoming(user);
	return REAL(setuid)(user);
}

TW_EXPORT int seteuid(uid_t user)
{
	becoming(user);
	return REAL(seteuid)(user);
}

TW_EXPORT int setreuid(uid_t real, uid_t effective)
{
	becoming(effective);
	return REAL(setreuid)(real, effective);
}

TW_EXPORT int setresuid(uid_t real, uid_t effective, uid_t saved)
{
	becoming(effective);
	return REAL(setresuid)(real, effective, saved);
}

TW_EXPORT int chroot(const char *path)
{
	tw_process_stack();
	return REAL(chroot)(path);
}
