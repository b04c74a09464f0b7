// SPDX-License-Identifier: MIT
/* The core's options as a whole stack applies them, seen on the wire. */
#include <string.h>

#include "forge.h"
#include "pair.h"
#include "wire/parse.h"

static uint8_t last_frame[RIG_FRAME_BYTES];
static struct tw_packet last; /* that `near` sent */
static unsigned int sent;
static bool marking, losing;

static void watch(struct node *from, const uint8_t *frame, size_t bytes)
{
	memcpy(last_frame, frame, bytes);
	assert_int_equal(tw_parse(last_frame + FORGE_LINK, bytes - FORGE_LINK, &last), TW_PARSED);
	sent++;
	if (marking) {
		last_frame[FORGE_LINK + 1] |= TW_IP_CE;
		forge_repair(last_frame + FORGE_LINK, bytes - FORGE_LINK);
	}
	if (!losing)
		rig_receive(from->peer, last_frame, bytes);
}

static struct connection connect_with(uint32_t flags)
{
	struct connection made;

	rig_options.flags |= flags;
	rig_change_options(listener, &rig_options);
	rig_settle();
	near.wire = watch;
	marking = losing = false;
	made = pair_connect();
	sent = 0;
	return made;
}

TEST(echoes_with_timestamps_stay_on_the_fast_path)
{
	struct connection c = connect_with(TW_OPTION_TIMESTAMPS | TW_OPTION_SACK);
	uint64_t by_core;

	pair_say(c.client, c.server, "first");
	pair_say(c.server, c.client, "first");
	by_core = near.stack->tcp_counters.segments_out;
	for (int i = 0; i < 100; i++) {
		rig_set_time(rig_now + 500);
		pair_say(c.client, c.server, "ping");
		pair_say(c.server, c.client, "pong");
	}
	assert_true(last.tcp.options.present & TW_TCP_HAS_TIMESTAMPS);
	assert_int_equal(near.stack->tcp_counters.segments_out, by_core);
	assert_int_equal(near.stack->counters.direct_deliveries, 101);
	assert_int_equal(near.stack->pool.high_water, 1); /* the scoreboard took none */

	rig_close(c.client);
	rig_settle();
	rig_close(c.server);
	rig_settle();
	assert_true(near.time_wait.timestamps);
	assert_int_equal(near.time_wait.ts_now, last.tcp.options.ts_value);
	assert_int_equal(near.time_wait.ts_recent, last.tcp.options.ts_echo);
}

TEST(a_mark_is_not_lost_on_the_fast_path) /* RFC 3168 6.1.3 */
{
	struct connection c = connect_with(TW_OPTION_ECN_ASK | TW_OPTION_ECN_ACCEPT);

	marking = true;
	pair_say(c.client, c.server, "marked");
	assert_int_equal(last.tcp.ecn, TW_IP_ECT0);
	marking = false;
	rig_settle();
	assert_int_equal(near.stack->tcp_counters.ecn_reductions, 1);
	pair_say(c.client, c.server, "slower");
	assert_true(last.tcp.flags & TW_TCP_CWR);
}

TEST(msg_more_joins_two_writes)
{
	struct connection c = connect_with(TW_OPTION_NODELAY);
	char text[] = "head";
	struct tw_message message = { .data = { text, 4, 4, NULL }, .flags = MSG_MORE };

	assert_int_equal(tw_send(c.client, &message), 4);
	assert_int_equal(rig_send(c.client, "tail", 4), 4);
	assert_int_equal(sent, 1);
	assert_int_equal(last.tcp.length, 8);
}

TEST(quickack_is_obeyed_either_way)
{
	struct connection c = connect_with(0);

	rig_change_quickack(c.client, false);
	rig_settle();
	pair_say(c.server, c.client, "hello");
	rig_settle();
	assert_int_equal(sent, 0);
	rig_change_quickack(c.client, true);
	rig_settle();
	assert_int_equal(sent, 1);
}

TEST(fragmentation_needed_reaches_the_connection) /* RFC 1191 6.4 */
{
	static uint8_t data[1400], frame[RIG_FRAME_BYTES];
	struct connection c = connect_with(0);

	losing = true;
	assert_int_equal(rig_send(c.client, data, sizeof(data)), sizeof(data));
	losing = false;
	rig_receive(&near, frame,
		    forge_icmp(frame, &near, TW_ICMP_UNREACHABLE, TW_ICMP_TOO_BIG, 1000,
			       last_frame + FORGE_LINK, 28));
	rig_settle();
	assert_int_equal(last.tcp.length, sizeof(data) - 960);
	assert_int_equal(rig_recv(c.server, data, sizeof(data)), sizeof(data));
}

TEST(a_syn_from_our_own_address_is_dropped)
{
	forge_send(&far,
		   &(struct forged){ .tuple = { far.addr, far.addr, tw_be16(PORT), tw_be16(PORT) },
				     .flags = TW_TCP_SYN });
	rig_settle();
	assert_int_equal(far.stack->refusals[TW_REFUSED_IP_ADDRESS], 1);
	assert_int_equal(rig_sockets(&far), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ENTRY(echoes_with_timestamps_stay_on_the_fast_path),
		ENTRY(a_mark_is_not_lost_on_the_fast_path),
		ENTRY(msg_more_joins_two_writes),
		ENTRY(quickack_is_obeyed_either_way),
		ENTRY(fragmentation_needed_reaches_the_connection),
		ENTRY(a_syn_from_our_own_address_is_dropped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
