// SPDX-License-Identifier: MIT
#include "card/random.h"
#include "native/endpoint.h"
#include "native/wheel.h"
#include "rig.h"

#define TIMERS 200
#define TICK   (1U << TW_TICK_SHIFT)

static uint64_t any_span(void)
{
	return seeded_next(&rig_random) % (1ULL << seeded_next(&rig_random) % 35);
}

TEST(timers_of_any_length_come_within_a_tick)
{
	struct tickwire_context *context = client.context;
	uint64_t due[TIMERS + 1], fired = 0;
	struct tw_endpoint *endpoint;

	for (int index = 1; index <= TIMERS; index++) {
		assert_int_equal(tw_endpoint_alloc(context, TW_ENDPOINT_REQUEST)->index, index);
		due[index] = TW_NEVER_DUE;
	}
	for (int step = 0; step < 30000; step++) {
		uint64_t earliest = TW_NEVER_DUE,
			 when = step % 7 ? context->io.now + any_span() : TW_NEVER_DUE;
		int index = 1 + (int)(seeded_next(&rig_random) % TIMERS);

		tw_wheel_need(context, &context->endpoints[index], when);
		due[index] = when == TW_NEVER_DUE ? when : tw_min(due[index], when);
		context->io.now += any_span() >> 10;
		for (; (endpoint = tw_wheel_next(context)); fired++) {
			assert_true(due[endpoint->index] <= context->io.now);
			due[endpoint->index] = TW_NEVER_DUE;
		}
		for (index = 1; index <= TIMERS; index++)
			earliest = tw_min(earliest, due[index]);
		assert_true(earliest > context->io.now - TICK);
		assert_true(tw_wheel_deadline(context) - TICK <= earliest);
	}
	assert_true(fired > 10000);
	for (int index = 1; index <= TIMERS; index++) {
		tw_wheel_cancel(context, &context->endpoints[index]);
		tw_endpoint_free(context, &context->endpoints[index]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ENTRY(timers_of_any_length_come_within_a_tick),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
