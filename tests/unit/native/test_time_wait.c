// SPDX-License-Identifier: MIT
/* Closed connections, which keep only their remains. The server closes first, and so waits. */
#include "rig.h"

#define FIN 0x01
#define SYN 0x02
#define RST 0x04
#define ACK 0x10

#define SEQ_AT	 38
#define FLAGS_AT 47

struct copy {
	uint8_t data[128];
	uint32_t length;
};

static struct copy syn, fin, answer;

static bool keep(struct copy *copy, const uint8_t *frame, uint32_t length)
{
	if (length <= sizeof(copy->data) && length > FLAGS_AT && frame[23] == 6)
		memcpy(copy->data, frame, copy->length = length);
	return true;
}

static bool from_client(const uint8_t *frame, uint32_t length)
{
	if (length <= FLAGS_AT || !(frame[FLAGS_AT] & (SYN | FIN)))
		return true;
	return keep(frame[FLAGS_AT] & SYN ? &syn : &fin, frame, length);
}

static bool from_server(const uint8_t *frame, uint32_t length)
{
	return keep(&answer, frame, length);
}

static void close_both(struct pair pair)
{
	hang_up(&server, pair.server);
	settle();
	hang_up(&client, pair.client);
	settle();
}

/* From then on the client hears nothing, so it resets nothing. */
static void begin(void)
{
	client.plugs[0].watch = from_client;
	server.plugs[0].watch = from_server;
	close_both(open_pair());
	server.plugs[0].loss = 1;
}

/* Returns the answer's flags, or 0 for none. */
static int replay(struct copy copy, uint8_t flags, uint32_t seq_step)
{
	copy.data[FLAGS_AT] = flags;
	put_number(copy.data + SEQ_AT, 4, number_at(copy.data + SEQ_AT, 4) + seq_step);
	repair(copy.data, copy.length);
	answer.length = 0;
	plug_inject(&server.plugs[0], copy.data, copy.length);
	settle();
	return answer.length ? answer.data[FLAGS_AT] : 0;
}

TEST(a_repeated_fin_gets_the_same_ack_and_another_minute)
{
	struct copy first;

	begin();
	first = answer;
	assert_int_equal(replay(fin, FIN | ACK, 0), ACK);
	assert_int_equal(answer.length, first.length);
	assert_memory_equal(answer.data, first.data, first.length);
	pass(SECONDS(20));
	assert_int_equal(replay(fin, FIN | ACK, 0), ACK);
	pass(SECONDS(59));
	assert_int_equal(counter(&server, "streams_in_time_wait"), 1);
	pass(SECONDS(2));
	assert_int_equal(counter(&server, "streams"), 1);
}

TEST(a_reset_or_an_old_syn_neither_ends_the_wait_nor_prolongs_it)
{
	begin();
	pass(SECONDS(20));
	assert_int_equal(replay(fin, RST, 1), 0);
	assert_int_equal(replay(syn, SYN, 0), ACK);
	assert_int_equal(replay(syn, SYN, 0), 0);
	pass(SECONDS(39));
	assert_int_equal(counter(&server, "streams_in_time_wait"), 1);
	pass(SECONDS(2));
	assert_int_equal(counter(&server, "streams"), 1);
}

TEST(a_newer_syn_reaches_the_listener)
{
	begin();
	assert_int_equal(replay(syn, SYN, 1000), SYN | ACK);
	assert_int_equal(counter(&server, "streams_in_time_wait"), 0);
	assert_int_equal(counter(&server, "streams"), 2);
}

TEST(a_newer_syn_in_the_burst_that_revived_it_does_too)
{
	begin();
	plug_inject(&server.plugs[0], fin.data, fin.length);
	assert_int_equal(replay(syn, SYN, 1000), SYN | ACK);
	assert_int_equal(counter(&server, "streams_in_time_wait"), 0);
	assert_int_equal(counter(&server, "streams"), 2);
}

TEST(a_revival_disturbs_neither_its_body_s_next_owner_nor_the_others_that_wait)
{
	struct pair live;

	close_both(open_pair());
	begin();
	client.plugs[0].watch = NULL;
	server.plugs[0].loss = 0;
	close_both(open_pair());
	live = open_pair();
	put(&client, live.client, "intact", 6, 0);
	pass(SECONDS(10));
	assert_int_equal(replay(fin, FIN | ACK, 0), ACK);
	assert_reads(&server, live.server, "intact");
	pass(SECONDS(51));
	assert_int_equal(counter(&server, "streams_in_time_wait"), 1);
	pass(SECONDS(10));
	assert_int_equal(counter(&server, "streams"), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ENTRY(a_repeated_fin_gets_the_same_ack_and_another_minute),
		ENTRY(a_reset_or_an_old_syn_neither_ends_the_wait_nor_prolongs_it),
		ENTRY(a_newer_syn_reaches_the_listener),
		ENTRY(a_newer_syn_in_the_burst_that_revived_it_does_too),
		ENTRY(a_revival_disturbs_neither_its_body_s_next_owner_nor_the_others_that_wait),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
