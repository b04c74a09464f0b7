// SPDX-License-Identifier: GPL-2.0-only
/*
 * A guest executes PAUSE while it waits for another of its processors. On a host with fewer cores
 * than that, the other's thread may be waiting for this one's core, for a whole time slice. So this
 * gives the core up, as KVM does. The linker's --wrap puts it before QEMU's own helper.
 */
#include <sched.h>

void __real_helper_pause(void *processor, int instruction_bytes);
void __wrap_helper_pause(void *processor, int instruction_bytes);

void __wrap_helper_pause(void *processor, int instruction_bytes)
{
	sched_yield();
	__real_helper_pause(processor, instruction_bytes);
}
