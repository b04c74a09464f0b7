// SPDX-License-Identifier: MIT
#include "pair.h"
#include "stack/timer.h"

#define SOCKETS 200

TEST(the_first_timer_is_always_the_earliest)
{
	uint64_t due[SOCKETS + 1];
	uint32_t random = 1;

	for (int index = 1; index <= SOCKETS; index++) {
		assert_int_equal(tw_sock_alloc(near.stack, TW_ROLE_OFFERED)->index, index);
		due[index] = TW_NEVER;
	}
	for (int step = 0; step < 50000; step++) {
		uint64_t earliest = TW_NEVER;
		struct tw_sock *sock;

		random = random * 1103515245 + 12345;
		sock = tw_sock_at(near.stack, 1 + (random >> 8) % SOCKETS);
		if (random >> 30 == 0 && tw_timer_first(near.stack))
			sock = tw_timer_first(near.stack);
		if (random >> 31) {
			tw_timer_need(sock, random % 1000);
			due[sock->index] = tw_min(due[sock->index], (uint64_t)random % 1000);
		} else {
			tw_timer_cancel(sock);
			due[sock->index] = TW_NEVER;
		}
		for (int index = 1; index <= SOCKETS; index++)
			earliest = tw_min(earliest, due[index]);
		sock = tw_timer_first(near.stack);
		assert_true((sock ? sock->timer_at : TW_NEVER) == earliest);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { ENTRY(the_first_timer_is_always_the_earliest) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
