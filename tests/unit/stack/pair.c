// SPDX-License-Identifier: MIT
#include "pair.h"

struct node near, far;
struct tw_handle listener;

static uint16_t next_port;

int pair_start(void **state)
{
	(void)state;
	rig_start(&near, &far, 1);
	listener = rig_listen(&far, PORT, 4096);
	next_port = 10000;
	return 0;
}

int pair_stop(void **state)
{
	(void)state;
	rig_stop(&near, &far);
	return 0;
}

struct connection pair_connect(void)
{
	struct connection made = { .client = rig_connect(&near, next_port++, PORT) };

	rig_settle();
	made.server = rig_accept(listener);
	assert_non_null(made.server.sock);
	rig_settle();
	return made;
}

void pair_say(struct tw_handle from, struct tw_handle to, const char *text)
{
	char heard[256];

	assert_int_equal(rig_send(from, text, strlen(text)), strlen(text));
	assert_int_equal(rig_recv(to, heard, sizeof(heard)), strlen(text));
	assert_memory_equal(heard, text, strlen(text));
}

void pair_expect_clean(void)
{
	rig_pass(200000000);
	assert_int_equal(rig_sockets(&near), 0);
	assert_int_equal(rig_sockets(&far), tw_handle_valid(listener));
	for (struct node *node = &near; node; node = node == &near ? &far : NULL) {
		assert_int_equal(node->stack->pool.free_count, node->stack->pool.high_water);
		assert_true(node->stack->arena.deadline == TW_NEVER);
	}
}
