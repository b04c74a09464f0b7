// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <arpa/inet.h>

#include "card/registers.h"
#include "port/engine.h"
#include "uapi/layout.h"

#define ID 3

static uint32_t port[TW_PORT_TX / sizeof(uint32_t)];
static struct tw_engine engine;

static uint32_t reg(uint32_t name)
{
	return port[(TW_PORT_ATE + ID * TW_ATE_STRIDE + name) / sizeof(uint32_t)];
}

static void start(void)
{
	const struct tw_tuple tuple = {
		{ inet_addr("10.10.0.100") }, { inet_addr("10.10.0.50") }, htons(5001), htons(44329)
	};

	tw_engine_start(&engine, (uint8_t *)port, ID, &tuple, 0x1a1b0b5a);
	tw_engine_address(&engine, (uint8_t *)port, (const uint8_t[]){ 2, 0, 0, 0, 0, 0x64 },
			  (const uint8_t[]){ 0x64, 0x3f, 0x5f, 1, 2, 0 });
}

static void the_registers_match_the_worked_example(void **state)
{
	(void)state;
	start();
	assert_int_equal(reg(TW_ATE_ETH_0), 0x00000002);
	assert_int_equal(reg(TW_ATE_ETH_1), 0x3f646400);
	assert_int_equal(reg(TW_ATE_ETH_2), 0x0002015f);
	assert_int_equal(reg(TW_ATE_SEEDS), 0x2577d9b0);
	assert_int_equal(reg(TW_ATE_IP_LOCAL), 0x32000a0a);
	assert_int_equal(reg(TW_ATE_IP_PEER), 0x64000a0a);
	assert_int_equal(reg(TW_ATE_L4_PORTS), 0x891329ad);
	assert_int_equal(reg(TW_ATE_NEXT_SEQ), 0x5a0b1b1a);
	assert_int_equal(reg(TW_ATE_GATE), TW_GATE_LIMIT);
}

static void updates_go_to_the_set_that_is_not_in_use(void **state)
{
	(void)state;
	start();
	tw_engine_gate(&engine, (uint8_t *)port, true);
	tw_engine_acknowledge(&engine, (uint8_t *)port, 0x01020304, 4096);
	assert_int_equal(reg(TW_ATE_GATE), TW_GATE_LOGIC | TW_GATE_LIMIT | TW_GATE_SET_B);
	tw_engine_gate(&engine, (uint8_t *)port, false);
	tw_engine_acknowledge(&engine, (uint8_t *)port, 0x01020305, 4095);
	assert_int_equal(reg(TW_ATE_GATE), TW_GATE_LIMIT);
	assert_int_equal(reg(TW_ATE_ACK_B), 0x04030201);
	assert_int_equal(reg(TW_ATE_WIN_B), 0x10000000);
	assert_int_equal(reg(TW_ATE_ACK_A), 0x05030201);
	assert_int_equal(reg(TW_ATE_WIN_A), 0x0fff0000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_registers_match_the_worked_example),
		cmocka_unit_test(updates_go_to_the_set_that_is_not_in_use),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
