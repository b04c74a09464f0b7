// SPDX-License-Identifier: MIT
/* A stack on a ring of its own. The far node has one, and the tests play its driver. */
#include "pair.h"

#define OWN	   TW_OWN_LANE(0)
#define BY_IP_RULE (TW_RULE_IP << 4)
#define PORTS_AT   34 /* in a frame: the source, then the destination */

static uint64_t written;
static uint8_t last_frame[TW_SLOT_DATA], rule;
static size_t last_bytes;
static char buffer[100];

static struct tw_slot slot_of(const uint8_t *frame, size_t bytes, uint8_t tag)
{
	uint8_t count = tw_max(bytes, (size_t)TW_MIN_FRAME) + TW_FCS_BYTES;
	struct tw_slot slot = { .trailer = tw_trailer(0, tag ? BY_IP_RULE : 0, count, tag,
						      tw_ring_lap(written)) };

	assert_in_range(bytes, 1, TW_SLOT_DATA - TW_FCS_BYTES);
	memcpy(slot.data, frame, bytes);
	return slot;
}

static void steer(struct node *from, const uint8_t *frame, size_t bytes)
{
	struct tw_slot *ring = (struct tw_slot *)tw_ring(from->peer->stack, OWN);

	ring[written % TW_RING_SLOTS] = slot_of(frame, bytes, rule);
	written++;
}

static void hold(struct node *from, const uint8_t *frame, size_t bytes)
{
	(void)from;
	assert_in_range(bytes, 1, sizeof(last_frame));
	memcpy(last_frame, frame, last_bytes = bytes);
}

static void backlog_last_frame(unsigned int lane, uint64_t position)
{
	struct tw_backlog *backlog = tw_stack_at(far.stack, TW_MAP_BACKLOG);

	backlog->origin[backlog->tail] = position * TW_LANES + lane;
	backlog->slots[backlog->tail++] = slot_of(last_frame, last_bytes, 0);
	far.stack->arena.attention |= TW_ATTEND_BACKLOG;
}

static void publish(uint32_t own_rings, uint32_t unsteerable)
{
	far.stack->arena.own_rings = far.stack->arena.steered = own_rings;
	far.stack->arena.unsteerable = unsteerable;
	far.stack->arena.attention |= TW_ATTEND_HOPS;
	rig_settle();
}

static struct connection steered_connection(void)
{
	struct connection c;

	/* A ring of zeros has seen a whole first lap. */
	far.stack->arena.rings[0].position = written = TW_RING_SLOTS;
	rule = 7;
	publish(1, 0);
	near.wire = steer;
	c = pair_connect();
	pair_say(c.client, c.server, "ping");
	rig_pass(100000);
	return c;
}

TEST(no_rule_number_passes_for_a_reflection)
{
	struct connection c = steered_connection();

	((struct tw_board *)tw_stack_at(far.stack, TW_MAP_BOARD))->port[0].has_ate = true;
	for (int number = 1; number <= UINT8_MAX; number++) {
		rule = (uint8_t)number;
		pair_say(c.client, c.server, "ping");
		pair_say(c.server, c.client, "pong");
	}
	assert_int_equal(far.stack->arena.cursor[OWN], written);
	assert_int_equal(far.stack->counters.frames_from_ring, written - TW_RING_SLOTS);
	assert_int_equal(far.calls[TW_CALL_FOLLOW], 0);
}

TEST(the_main_ring_is_read_only_while_a_socket_needs_it)
{
	steered_connection();
	rig_receive_foreign(&far);
	assert_false(tw_stack_has_work(far.stack, rig_now));

	publish(1, 1);
	assert_int_equal(far.stack->polled, 1U << OWN | 1);
	rig_receive_foreign(&far);
	assert_true(tw_stack_has_work(far.stack, rig_now));
	tw_stack_poll(far.stack);
	assert_int_not_equal(far.stack->counters.frames_of_others, 0);

	publish(0, 0);
	assert_int_equal(far.stack->polled, 1);
}

/* It leaves the checksum good. */
static void swap_with_payload(int byte)
{
	uint8_t was = last_frame[byte];

	last_frame[byte] = last_frame[last_bytes - 4];
	last_frame[last_bytes - 4] = was;
}

/* Whether it matches no socket, or only the listener. */
TEST(another_stacks_frame_waits_for_the_driver)
{
	struct connection c = steered_connection();

	for (int byte = PORTS_AT; byte <= PORTS_AT + 2; byte += 2) {
		unsigned int asked = far.calls[TW_CALL_FOLLOW];
		uint64_t at = written;

		near.wire = hold;
		assert_int_equal(rig_send(c.client, "mine", 4), 4);
		rig_hear_doorbell(&near);
		swap_with_payload(byte);
		steer(&near, last_frame, last_bytes);
		swap_with_payload(byte);
		steer(&near, last_frame, last_bytes);
		near.wire = steer;

		tw_stack_poll(far.stack);
		assert_int_equal(far.calls[TW_CALL_FOLLOW], asked + 1);
		assert_int_equal(far.stack->arena.cursor[OWN], at);
		far.stack->arena.rings[0].position = at + 1;
		assert_int_equal(rig_recv(c.server, buffer, sizeof(buffer)), 4);
		assert_memory_equal(buffer, "mine", 4);
		rig_pass(100000);
	}
	assert_int_equal(far.calls[TW_CALL_STRAY], 0);
}

TEST(a_frame_is_taken_once_whichever_way_it_comes)
{
	struct connection c = steered_connection();
	const struct tw_stack_counters *count = &far.stack->counters;

	near.wire = hold;
	assert_int_equal(rig_send(c.client, "both", 4), 4);
	rig_hear_doorbell(&near);
	steer(&near, last_frame, last_bytes);
	assert_int_equal(rig_recv(c.server, buffer, sizeof(buffer)), 4);
	backlog_last_frame(OWN, written - 1);
	pair_say(c.server, c.client, "ack");
	assert_int_equal(count->frames_from_backlog, 0);

	assert_int_equal(rig_send(c.client, "away", 4), 4);
	rig_hear_doorbell(&near);
	backlog_last_frame(TW_FOREIGN_LANE(0), 0);
	assert_int_equal(rig_recv(c.server, buffer, sizeof(buffer)), 4);
	assert_memory_equal(buffer, "away", 4);
	assert_int_equal(count->frames_from_backlog, 1);
	assert_int_equal(count->frames_by_detour, 1);
	assert_in_range(c.server.sock->expected.lane, 0, TW_RING_LANES - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ENTRY(no_rule_number_passes_for_a_reflection),
		ENTRY(the_main_ring_is_read_only_while_a_socket_needs_it),
		ENTRY(another_stacks_frame_waits_for_the_driver),
		ENTRY(a_frame_is_taken_once_whichever_way_it_comes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
