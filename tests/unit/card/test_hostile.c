// SPDX-License-Identifier: MIT
/* Whatever a guest writes, each call returns, stays in bounds and leaves a card that can be reset.
 */
#include "bench.h"

#include "card/random.h"

#define SEEDS 8
#define STEPS 40000

static uint64_t random_state;

static uint32_t below(uint64_t limit)
{
	return seeded_next(&random_state) % limit;
}

static void arm_trigger_against_itself(void)
{
	set(TW_REG_ATE(1, 0) + TW_ATE_ETH_0, 0xffffffff);
	set(TW_REG_ATE(1, 0) + TW_ATE_GATE, TW_GATE_LOGIC);
}

TEST(trigger_that_feeds_itself_yields_and_can_be_stopped)
{
	struct rig_config config = default_config();
	struct frame trigger = make_frame(0, 60, 0);

	config.crossover = true;
	power_up(&config);
	start_ports();
	bench.rig.rates.duplicate = 1;
	arm_trigger_against_itself();
	memset(trigger.data, 0xff, MAC_BYTES);
	load_raw(1, &trigger);
	ring_doorbell(1);
	assert_in_range(card->counters.logic.fired, 1, 1000);
	assert_true(card_deadline(card) > bench.now);
	pass_time(50000000);
	assert_true(card->counters.logic_lost_frames + get(TW_REG_LOST(0)) > 0);
	set(TW_REG_ATE(1, 0) + TW_ATE_GATE, 0);
	pass_time(50000000);
	assert_true(card_deadline(card) == CARD_NEVER);
}

TEST(ring_aimed_at_the_registers_does_not_work_them)
{
	struct frame frame = make_frame(0, 1000, 0);

	memset(frame.data + MAC_BYTES, 0, frame.bytes - MAC_BYTES);
	set_base(TW_REG_RING_HI(0), TW_REG_RING_LO(0), BAR0_ADDRESS);
	arrive(0, &frame);
	assert_true(bench.last_dma > BAR0_ADDRESS + TW_REG_DOORBELL(1));
	assert_int_equal(get(TW_REG_RUN(0)), 1);
	assert_int_equal(card->counters.doorbells, 0);
}

static uint32_t random_offset(void)
{
	uint32_t port = below(3);

	switch (below(8)) {
	case 0:
		return below(16 << 20);
	case 1:
		return 4 * below(0x480);
	case 2:
		return TW_REG_ATE(port, below(2)) + 4 * below(16);
	case 3:
		return TW_REG_EXTRA_RING_HI(port, 0) + 4 * below(70);
	case 4:
		return TW_REG_STEERING(port) + 4 * below(TW_STEERING_STRIDE / 4);
	case 5:
		return TW_REG_I2C_PINS;
	default:
		return TW_REG_PORT(port) + 4 * below(16);
	}
}

static uint32_t random_value(void)
{
	static const uint32_t telling[] = { 0,
					    1,
					    1,
					    0xffffffff,
					    0x80000000,
					    BAR0_ADDRESS | 1,
					    TW_MODE_LOOPBACK | 1,
					    TW_HASHING_ON | 3 };

	return below(2) ? telling[below(sizeof(telling) / sizeof(telling[0]))] : below(1ULL << 32);
}

static void ring_random_record(void)
{
	uint32_t port = below(2);
	uint32_t within = below(2) ? 8 * below(CARD_TX_BYTES / 8) : CARD_TX_BYTES - 8 * below(8);
	uint32_t offset = port * CARD_TX_BYTES + within;
	struct tw_ate_record record = {
		.tx = { .report = below(2) ? below(300) : below(1 << 16),
			.size = below(4) ? below(300) : below(1 << 16),
			.kind = below(4) },
		.id = below(2) ? 0 : below(600),
	};

	for (uint32_t at = 0; at < 64; at++)
		bench.memory[offset + at] = below(2) ? 0xff : below(256);
	memcpy(bench.memory + offset, &record, below(2) ? TW_RECORD_HEAD : sizeof(record));
	set(TW_REG_DOORBELL(port), offset);
}

static void receive_random_frame(void)
{
	static const uint16_t types[] = { TYPE_IPV4, TYPE_VLAN, TYPE_ARP };
	struct frame frame = make_frame(0, below(8) ? below(100) : below(CARD_MAX_FRAME + 4), 0);

	store_be16(frame.data + ETHER_TYPE, types[below(3)]);
	store_be16(frame.data + ETHER_BYTES + VLAN_TYPE, types[below(3)]);
	frame.data[ETHER_BYTES] = frame.data[ETHER_BYTES + VLAN_BYTES] = 0x40 | below(16);
	frame.data[ETHER_BYTES + IPV4_PROTOCOL] = PROTOCOL_TCP;
	if (below(2))
		memset(frame.data, 0xff, 4);
	card_receive(card, below(2), frame.data, frame.bytes);
}

static void throw_switches(void)
{
	card->switches.slot_by_slot = !below(4);
	card->switches.late_completion = !below(4);
	card->switches.rx_error = below(4) ? TW_RESULT_GOOD : below(4);
	card->switches.drop_reflections = below(2);
	card->switches.swap_reflections = below(2);
	card->switches.reflection_delay_ns = below(2) * below(100000);
	card->switches.logic_burst = below(4);
	bench.rig.rates = (struct fault_rates){ 0.05, 0.1, 0.1, 0.1 };
	start_ports();
	if (!below(8))
		arm_trigger_against_itself();
}

static void take_random_step(void)
{
	uint32_t choice = below(100);

	if (choice < 50)
		set(random_offset(), random_value());
	else if (choice < 60)
		get(random_offset());
	else if (choice < 78)
		ring_random_record();
	else if (choice < 94)
		receive_random_frame();
	else if (choice < 99)
		pass_time(below(200000));
	else
		throw_switches();
	assert_true(card_deadline(card) > bench.now);
}

static void assert_works_after_reset(void)
{
	struct frame sent = make_frame(0, 300, 1);
	struct frame got;

	card->switches = CARD_DEFAULT_SWITCHES;
	card_reset(card);
	memset(bench.ram.rings[0], TW_RING_FILL, TW_RING_BYTES);
	start_ports();
	card_receive(card, 0, sent.data, sent.bytes);
	got = take(0);
	assert_carries(&got, &sent);
}

TEST(random_writes_do_no_harm)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct rig_config config = default_config();

		config.crossover = seed % 2;
		config.card.ports = seed > SEEDS / 2 ? TW_CARD_PORTS : 2;
		tear_down(NULL);
		power_up(&config);
		random_state = seed;
		for (int step = 0; step < STEPS; step++)
			take_random_step();
		assert_true(card->counters.bad_records > 0);
		assert_true(card->counters.ate_host_segments > 0);
		assert_true(card->counters.logic.fired > 0);
		assert_works_after_reset();
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		BARE_TEST(trigger_that_feeds_itself_yields_and_can_be_stopped),
		CARD_TEST(ring_aimed_at_the_registers_does_not_work_them),
		CARD_TEST(random_writes_do_no_harm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
