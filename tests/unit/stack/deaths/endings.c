// SPDX-License-Identifier: MIT
/* What must be true after a death. */
#include "play.h"

static void check_what_peer_got(size_t last_words)
{
	size_t total = drain(play.theirs), before = total - last_words;

	CHECK(!tw_tcp_error(&play.theirs.sock->tcp));
	CHECK(total >= play.written.sure + last_words && before <= play.written.most);
	CHECK(pattern_matches(heard, 0, before));
	CHECK(pattern_matches(heard + before, LAST_WORDS, last_words));
}

static void go_on_alone(void)
{
	size_t last_words = play.shut ? 0 : WORDS, total, missed;

	/* In two calls, so that the first can be a fast one. */
	for (size_t done = 0; done < last_words; done += WORDS / 2)
		CHECK(rig_send(play.mine, pattern_at(LAST_WORDS + done), WORDS / 2) == WORDS / 2);
	if (!play.peer_shut) {
		peer_writes(WORDS);
		rig_shutdown(play.theirs);
	}
	total = drain(play.mine);
	missed = play.sent_by_peer - total;
	CHECK(!tw_tcp_error(&play.mine.sock->tcp));
	CHECK(missed >= play.read.sure && missed <= play.read.most);
	CHECK(pattern_matches(heard, THEIRS + missed, total));
	rig_close(play.mine);
	check_what_peer_got(last_words);
}

/* To close with bytes unread is to reset, as in Linux, so somebody has to be left to read them. */
void finish_stream(void)
{
	if (!tw_handle_valid(play.mine)) {
		check_what_peer_got(0);
	} else if (play.sequel == NOBODY_LEFT && play.sent_by_peer == play.read.sure) {
		rig_close(play.mine);
		check_what_peer_got(0);
	} else {
		go_on_alone();
	}
	rig_close(play.theirs);
}

/* The socket that the module adopted for a call that never returned, if it came to that. */
static struct tw_handle find_adopted(void)
{
	for (uint32_t index = 1; index <= near.stack->high_water; index++) {
		struct tw_sock *sock = tw_sock_at(near.stack, index);

		if (near.seated[index] && sock != play.aside.client.sock)
			return (struct tw_handle){ sock, sock->shared.generation };
	}
	return (struct tw_handle){ 0 };
}

void finish_dialling(void)
{
	play.mine = find_adopted();
	if (!play.mine.sock)
		return;
	play.theirs = await_arrival(listener);
	finish_stream();
}

void finish_accepting(void)
{
	if (!play.mine.sock)
		play.mine = await_arrival(play.own_listener);
	finish_stream();
	CHECK(!rig_accept(play.own_listener).sock);
	rig_close(play.own_listener);
}

void finish_listening(void)
{
	play.own_listener = find_adopted();
	if (!play.own_listener.sock)
		return;
	play.theirs = rig_connect(&far, 999, OWN_PORT);
	finish_accepting();
}

void finish_unaccepted(void)
{
	CHECK(!drain(play.theirs) && tw_tcp_error(&play.theirs.sock->tcp) == ECONNRESET);
	rig_close(play.theirs);
}

/* The datagram that was being queued can come twice. */
void finish_datagrams(void)
{
	size_t next = 0, count = 0;

	send_datagram(2);
	rig_settle();
	for (; rig_recv(play.inbox, heard, sizeof(heard)) == 100; count++)
		if (next != 2 || !pattern_matches(heard, 100, 100))
			CHECK(pattern_matches(heard, next++ * 100, 100));
	CHECK(next == 3 && count <= 4);
	rig_close(play.inbox);
	rig_close(play.outbox);
}

/* The bytes that the peer needs may be only those of a call that never returned. */
void finish_cut_off(void)
{
	size_t total;

	rig_close(play.mine);
	keep();
	play.to_lose = 0;
	total = drain(play.theirs);
	CHECK(total >= play.written.sure && total <= play.written.most);
	CHECK(pattern_matches(heard, 0, total));
	CHECK(!tw_tcp_error(&play.theirs.sock->tcp) ==
	      !near.stack->tcp_counters.abort_unknown_bytes);
	rig_close(play.theirs);
}

/* Only a failure to find out whether a payload has been rung is cause for a reset. */
void finish_engine(void)
{
	size_t total;

	keep();
	near.no_reports = false;
	if (!near.stack->counters.lock_resets) {
		finish_stream();
		return;
	}
	CHECK(play.sequel == SECOND_DEATH || play.scene->prepare == card_silent);
	total = drain(play.theirs);
	CHECK(total <= play.written.most && pattern_matches(heard, 0, total));
	CHECK(tw_tcp_error(&play.mine.sock->tcp) == ECONNABORTED);
	CHECK(tw_tcp_error(&play.theirs.sock->tcp) == ECONNRESET);
	rig_close(play.mine);
	rig_close(play.theirs);
}
