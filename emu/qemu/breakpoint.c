// SPDX-License-Identifier: GPL-2.0-only
/*
 * Linux patches its running code by way of a breakpoint. QEMU 7.2 can translate that on one
 * processor just as another overwrites it, and then keeps the translation, which Linux takes for an
 * oops. So a breakpoint counts only if it is still in memory. See also pause.c.
 */
#include "qemu/osdep.h"

#include "exec/cpu-common.h"
#include "hw/core/cpu.h"

#define BREAKPOINT_VECTOR 3
#define BREAKPOINT_OPCODE 0xcc

/* Their header is only for code that is built for one target. */
void tb_flush(CPUState *cpu);
G_NORETURN void cpu_loop_exit_noexc(CPUState *cpu);

void __real_helper_raise_interrupt(void *state, int vector, int instruction_bytes);
void __wrap_helper_raise_interrupt(void *state, int vector, int instruction_bytes);

static bool has_gone(CPUState *cpu)
{
	uint8_t opcode;

	return !cpu_memory_rw_debug(cpu, CPU_GET_CLASS(cpu)->get_pc(cpu), &opcode, 1, false) &&
	       opcode != BREAKPOINT_OPCODE;
}

void __wrap_helper_raise_interrupt(void *state, int vector, int instruction_bytes)
{
	if (vector == BREAKPOINT_VECTOR && instruction_bytes == 1 && has_gone(current_cpu)) {
		tb_flush(current_cpu);
		cpu_loop_exit_noexc(current_cpu);
	}
	__real_helper_raise_interrupt(state, vector, instruction_bytes);
}
