// SPDX-License-Identifier: MIT
/* The shortcuts are taken, leave nothing behind, and never outlive what they assume. */
#include <sys/mman.h>

#include "pair.h"
#include "stack/receive_now.h"
#include "stack/send_now.h"

static char buffer[2000];
static uint8_t last_frame[RIG_FRAME_BYTES];
static size_t last_bytes;

static ssize_t receive_now(struct tw_handle handle, size_t room)
{
	return tw_receive_now(handle, &(struct tw_message){ .data = { buffer, room, room, NULL } });
}

static void hold(struct node *from, const uint8_t *frame, size_t bytes)
{
	(void)from;
	memcpy(last_frame, frame, last_bytes = bytes);
}

static struct connection warm_connection(void)
{
	struct connection c = pair_connect();

	pair_say(c.client, c.server, "ping");
	pair_say(c.server, c.client, "pong");
	rig_pass(100000);
	return c;
}

static void send_datagram(struct tw_handle from)
{
	struct tw_message message = { .data = { "data", 4, 4, NULL },
				      .addr = far.addr,
				      .port = tw_be16(53) };

	assert_int_equal(tw_send(from, &message), 4);
}

/* Leaves `to` expecting more from `from`. */
static void warm_datagrams(struct tw_handle from, struct tw_handle to)
{
	send_datagram(from);
	assert_int_equal(rig_recv(to, buffer, sizeof(buffer)), 4);
	rig_settle();
	send_datagram(from);
	assert_int_equal(receive_now(to, sizeof(buffer)), 4);
}

TEST(an_echo_of_every_size_leaves_no_work_and_a_timer)
{
	struct connection c = warm_connection();
	char text[1460];
	unsigned int missed = 0;

	for (size_t bytes = 1; bytes <= c.client.sock->tcp.mss; bytes++) {
		memset(text, (int)bytes, bytes);
		assert_true(tw_send_now(c.client, text, bytes));
		/* Not at the ring's wrap. */
		if (receive_now(c.server, bytes) < 0 && ++missed)
			assert_int_equal(rig_recv(c.server, buffer, bytes), bytes);
		assert_true(tw_send_now(c.server, buffer, bytes));
		assert_false(tw_stack_has_work(far.stack, rig_now));
		assert_in_range(far.stack->arena.deadline, rig_now + 1,
				tw_tcp_deadline(&c.server.sock->tcp));
		assert_int_equal(c.server.sock->shared.unacked, bytes);
		assert_int_equal(rig_recv(c.client, buffer, sizeof(buffer)), bytes);
		assert_memory_equal(buffer, text, bytes);
	}
	assert_in_range(missed, 0, 1);
}

TEST(a_lost_answer_is_sent_again)
{
	struct connection c = warm_connection();
	void (*wire)(struct node *, const uint8_t *, size_t) = far.wire;

	rig_pass(10000000); /* so that no timer is left */
	rig_send(c.client, "ping", 4);
	assert_int_equal(receive_now(c.server, 4), 4);
	far.wire = hold;
	assert_true(tw_send_now(c.server, "lost", 4));
	far.wire = wire;
	rig_pass(1000000);
	assert_int_equal(rig_recv(c.client, buffer, sizeof(buffer)), 4);
	assert_memory_equal(buffer, "lost", 4);
}

TEST(no_flipped_bit_gets_past_an_expectation)
{
	struct connection c = warm_connection();

	near.wire = hold;
	rig_send(c.client, "sixteen bytes...", 16);
	for (size_t bit = 0; bit < 8 * last_bytes; bit++) {
		/* Nothing checks the sender's MAC address but the card's FCS. */
		if (bit / 8 >= 6 && bit / 8 < 12)
			continue;
		last_frame[bit / 8] ^= 1 << bit % 8;
		rig_receive(&far, last_frame, last_bytes);
		last_frame[bit / 8] ^= 1 << bit % 8;
		assert_int_equal(rig_recv(c.server, buffer, sizeof(buffer)), -EAGAIN);
	}
	rig_receive(&far, last_frame, last_bytes);
	assert_int_equal(receive_now(c.server, sizeof(buffer)), 16);
}

TEST(a_reader_leaves_what_is_not_its_own_or_does_not_fit)
{
	struct connection mine = warm_connection(), other = warm_connection();

	rig_send(other.client, "other", 5);
	rig_send(mine.client, "mine", 4);
	assert_int_equal(receive_now(mine.server, sizeof(buffer)), -EAGAIN);
	assert_int_equal(receive_now(other.server, 4), -EAGAIN);
	assert_int_equal(receive_now(other.server, 5), 5);
	assert_int_equal(receive_now(mine.server, 4), 4);
}

TEST(a_socket_that_is_bound_more_closely_takes_over)
{
	struct tw_handle from = rig_bind(&near, 1), wide = rig_bind(&far, 53), narrow;

	warm_datagrams(from, wide);
	narrow = rig_bind(&far, 54);
	warm_datagrams(from, wide);
	narrow.sock->shared.tuple =
		(struct tw_tuple){ near.addr, far.addr, tw_be16(1), tw_be16(53) };
	rig_change_options(narrow, &rig_options);
	for (int i = 0; i < 2; i++) {
		send_datagram(from);
		assert_int_equal(rig_recv(wide, buffer, sizeof(buffer)), -EAGAIN);
		assert_int_equal(rig_recv(narrow, buffer, sizeof(buffer)), 4);
	}
	rig_close(narrow);
	warm_datagrams(from, wide);
}

TEST(a_port_that_loses_its_address_is_heard_no_more)
{
	struct tw_handle from = rig_bind(&near, 1), to = rig_bind(&far, 53);

	warm_datagrams(from, to);
	((struct tw_board *)tw_board(far.stack))->port[0].address_count = 0;
	rig_change_mtu(&far, far.mtu);
	for (int i = 0; i < 2; i++) {
		send_datagram(from);
		assert_int_equal(rig_recv(to, buffer, sizeof(buffer)), -EAGAIN);
	}
}

TEST(nor_is_a_connection_that_is_bound_to_another_device)
{
	struct connection c = warm_connection();
	struct tw_options options = rig_options;

	options.only_vlan = 101;
	rig_change_options(c.server, &options);
	rig_settle();
	rig_send(c.client, "ping", 4);
	assert_int_equal(rig_recv(c.server, buffer, sizeof(buffer)), -EAGAIN);
}

TEST(a_datagram_template_serves_one_destination_and_one_route)
{
	struct tw_handle from = rig_bind(&near, 1);

	assert_false(tw_send_datagram_now(from, buffer, 4, far.addr, tw_be16(53)));
	send_datagram(from);
	assert_true(tw_send_datagram_now(from, buffer, 1472, far.addr, tw_be16(53)));
	assert_false(tw_send_datagram_now(from, buffer, 1473, far.addr, tw_be16(53)));
	assert_false(tw_send_datagram_now(from, buffer, 4, far.addr, tw_be16(54)));
	assert_false(tw_send_datagram_now(from, buffer, 4, near.addr, tw_be16(53)));
	assert_false(tw_send_datagram_now(from, buffer, 4, far.addr, 0));
	rig_change_mtu(&near, 1000);
	assert_false(tw_send_datagram_now(from, buffer, 4, far.addr, tw_be16(53)));
}

TEST(no_ring_is_looked_at_unless_it_is_polled)
{
	struct tw_handle to = rig_bind(&far, 53);

	to.sock->expected.lane = 1;
	assert_int_equal(mprotect(tw_port(far.stack, 1), TW_RING_BYTES, PROT_NONE), 0);
	assert_int_equal(receive_now(to, sizeof(buffer)), -EAGAIN);
}

static char bulk[10 * 1460], heard[sizeof(bulk)];

TEST(a_glance_leaves_a_run_of_segments_for_its_reader)
{
	struct connection c = warm_connection();
	uint64_t direct = far.stack->counters.direct_deliveries;

	for (size_t i = 0; i < sizeof(bulk); i++)
		bulk[i] = (char)(i * 7 + i / 251);
	for (int round = 1; round <= 3 * TW_GLANCES; round++) {
		far.driver_first = round % 2;
		assert_int_equal(rig_send(c.client, bulk, sizeof(bulk) - 1), sizeof(bulk) - 1);
		tw_stack_poll(far.stack);
		assert_true(tw_readiness(c.server) & POLLIN);
		assert_int_equal(rig_recv(c.server, heard, sizeof(heard)), sizeof(bulk) - 1);
		assert_memory_equal(heard, bulk, sizeof(bulk) - 1);
		assert_int_equal(far.stack->counters.direct_deliveries, direct + 9UL * round);
		rig_pass(100000);
	}
}

TEST(a_run_that_nobody_reads_holds_others_up_only_briefly)
{
	struct connection slow = warm_connection(), urgent = warm_connection();

	rig_send(slow.client, bulk, sizeof(bulk));
	rig_send(urgent.client, "now", 3);
	for (int glance = 0; glance <= TW_GLANCES; glance++)
		tw_stack_poll(far.stack);
	assert_true(tw_readiness(urgent.server) & POLLIN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ENTRY(an_echo_of_every_size_leaves_no_work_and_a_timer),
		ENTRY(a_lost_answer_is_sent_again),
		ENTRY(no_flipped_bit_gets_past_an_expectation),
		ENTRY(a_reader_leaves_what_is_not_its_own_or_does_not_fit),
		ENTRY(a_socket_that_is_bound_more_closely_takes_over),
		ENTRY(a_port_that_loses_its_address_is_heard_no_more),
		ENTRY(nor_is_a_connection_that_is_bound_to_another_device),
		ENTRY(a_datagram_template_serves_one_destination_and_one_route),
		ENTRY(no_ring_is_looked_at_unless_it_is_polled),
		ENTRY(a_glance_leaves_a_run_of_segments_for_its_reader),
		ENTRY(a_run_that_nobody_reads_holds_others_up_only_briefly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
