// SPDX-License-Identifier: MIT
/* Every state, by every mix of flags, by numbers at every boundary (RFC 9293 3.10.7). */
#include "script.h"

#define WINDOW	 2000
#define COUNT(a) (sizeof(a) / sizeof(*(a)))

static bool with_options;

/* From ESTABLISHED on, with 10 bytes in flight until the state requires them acknowledged. */
static void reach(enum tw_tcp_state wanted)
{
	bool peer_first = wanted == TW_TCP_CLOSE_WAIT || wanted == TW_TCP_LAST_ACK;

	config.receive_limit = WINDOW;
	config.timestamps = config.sack = config.ecn = with_options;
	if (wanted == TW_TCP_SYN_SENT) {
		tw_tcp_connect(&tcp, &io, &config);
	} else if (wanted == TW_TCP_SYN_RECEIVED) {
		accept_syn(LINE(SYN | ECE | CWR, .permits = true, .ts = PEER_TS));
	} else {
		negotiate();
		send_bytes(10);
		discard_output();
		if (peer_first)
			inject(ACK | FIN, .seq = 1, .ack = 1);
		if (wanted >= TW_TCP_FIN_WAIT_1)
			tw_tcp_shutdown(&tcp, &io);
		discard_output();
		if (wanted == TW_TCP_FIN_WAIT_2 || wanted == TW_TCP_TIME_WAIT)
			inject(ACK, .seq = 1, .ack = 12);
		if (wanted == TW_TCP_CLOSING || wanted == TW_TCP_TIME_WAIT)
			inject(ACK | FIN, .seq = 1, .ack = 1);
	}
	discard_output();
	assert_int_equal(tw_tcp_state(&tcp), wanted);
}

/* What holds for one segment whatever it is. Its numbers count from RCV.NXT and SND.NXT. */
static void try_segment(enum tw_tcp_state from, uint8_t flags, int seq, int ack, uint32_t len)
{
	bool exact_reset = (flags & RST) && !seq && from != TW_TCP_TIME_WAIT;
	bool believable = !(flags & (RST | SYN)) && (flags & ACK) && ack <= 0;
	struct line line = LINE(flags, .len = len, .ts = PEER_TS, .sack = { 5, 8 });
	uint32_t unread;
	bool kept;

	script_begin(NULL);
	reach(from);
	line.seq = (from == TW_TCP_SYN_SENT ? 0 : tw_tcp_ack_number(&tcp) - PEER_ISN) + seq;
	line.ack = tw_tcp_next_seq(&tcp) - OWN_ISN + ack;
	io.now += RTT;
	kept = feed_line(line, __FILE__, __LINE__);
	tw_tcp_flush(&tcp, &io);
	assert_in_range(discard_output(), 0, 1);
	assert_false((flags & RST) && counters.resets_out);

	unread = tw_stream_length(&rx);
	assert_in_range(unread, 0, believable && seq <= 0 ? len : 0);
	if (from != TW_TCP_SYN_SENT) {
		assert_int_equal(tw_tcp_error(&tcp) != 0, exact_reset);
		if (from != TW_TCP_SYN_RECEIVED && kept && !exact_reset && !believable)
			assert_int_equal(tw_tcp_state(&tcp), from);
	}
	read_bytes(unread);
	discard_output();
	script_end(NULL);
}

static void try_all(void)
{
	static const int seqs[] = { INT32_MIN, -11, -10, -1, 0, 1, WINDOW - 1, WINDOW, WINDOW + 1 };
	static const int acks[] = { -11, -10, -1, 0, 1, INT32_MAX };

	for (enum tw_tcp_state from = TW_TCP_SYN_SENT; from <= TW_TCP_TIME_WAIT; from++)
		for (int flags = 0; flags < 2 * TW_TCP_URG; flags++)
			for (size_t i = 0; i < COUNT(seqs) * COUNT(acks); i++)
				for (uint32_t len = 0; len <= 10; len += 10)
					try_segment(from, flags, seqs[i % COUNT(seqs)],
						    acks[i / COUNT(seqs)], len);
}

TEST(no_single_segment_does_harm)
{
	try_all();
}

TEST(nor_does_any_with_timestamps_sack_and_ecn)
{
	with_options = true;
	try_all();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_single_segment_does_harm),
		cmocka_unit_test(nor_does_any_with_timestamps_sack_and_ecn),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
