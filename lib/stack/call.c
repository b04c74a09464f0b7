// SPDX-License-Identifier: MIT
/* A stack's one way to the module. It stands alone, so that a port in plain memory can replace it.
 */
#include <sys/mman.h>

#include "base/syscall.h"
#include "stack/map.h"

TW_APART long tw_call(const struct tw_stack *stack, enum tw_call_op op)
{
	return tw_syscall(SYS_msync, (long)tw_stack_at(stack, TW_MAP_CALLS + op * TW_PAGE_BYTES),
			  TW_PAGE_BYTES, MS_SYNC);
}
