// SPDX-License-Identifier: MIT
/* Sends the messages one at a time, and notes the card's timestamps of them and their answers. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <tickwire/logic.h>
#include <tickwire/raw.h>

#include "measure.h"

#define RECEIVED_BYTES 9300
#define SILENT_TRIES   10 /* firing messages without any answer, after which no more are sent */

struct session {
	const struct measure_plan *plan;
	struct measure_results *results;
	struct tw_raw_card *card;
	struct tw_raw_tx *tx;
	struct tw_raw_rx *rx[TW_LOGIC_PORTS]; /* of each port that is up */
	unsigned int answer_port;

	/* The message that is on its way. */
	struct measure_record *message;
	uint8_t frame[MEASURE_MAX_FRAME];
	size_t bytes;
	bool awaited;
	uint64_t arrived, answered; /* ticks, or 0 */
};

static bool raw_failure(const char *option)
{
	return measure_fail("%s: %s", option, tw_raw_error());
}

static bool find_answer_port(struct session *session)
{
	struct tw_raw_card_info ours, theirs;
	struct tw_raw_card *card;
	int port = tw_raw_open(session->plan->answer_port, &card);

	if (port < 0)
		return raw_failure("--answers");
	tw_raw_describe(session->card, &ours);
	tw_raw_describe(card, &theirs);
	tw_raw_close(card);
	session->answer_port = port;
	session->results->tick_rate = ours.tick_rate;
	return ours.number == theirs.number ||
	       measure_fail("two cards have two clocks: give --send and --answers ports of one");
}

static bool open_ports(struct session *session)
{
	int send_port = tw_raw_open(session->plan->send_port, &session->card);

	if (send_port < 0 || tw_raw_tx_open(session->card, send_port, 0, &session->tx) < 0)
		return raw_failure("--send");
	if (!find_answer_port(session))
		return false;
	for (unsigned int port = 0; port < TW_LOGIC_PORTS; port++)
		if (tw_raw_rx_open(session->card, port, TW_RAW_MAIN_RING, &session->rx[port]) < 0 &&
		    port == session->answer_port)
			return raw_failure("--answers");
	return true;
}

static void close_ports(struct session *session)
{
	for (unsigned int port = 0; port < TW_LOGIC_PORTS; port++)
		if (session->rx[port])
			tw_raw_rx_close(session->rx[port]);
	if (session->tx)
		tw_raw_tx_close(session->tx);
	if (session->card)
		tw_raw_close(session->card);
}

static bool note_answer(struct session *session, uint64_t index, uint32_t stamp)
{
	struct measure_results *results = session->results;
	uint64_t tick = tw_raw_widen(session->card, stamp);

	if (results->answer_count == results->answer_room) {
		size_t room = 2 * results->answer_room + 1024;
		struct measure_record *grown = reallocarray(results->answers, room, sizeof(*grown));

		if (!grown)
			return measure_fail("out of memory: lower --count");
		results->answers = grown;
		results->answer_room = room;
	}
	results->answers[results->answer_count] =
		(struct measure_record){ results->answer_count, index, tick };
	results->answer_count++;
	/* What answers a plain trigger is up to the design, so any segment will do. */
	if (session->awaited && (!session->plan->stac || index == session->message->index)) {
		session->awaited = false;
		session->answered = tick;
		results->answered++;
	}
	return true;
}

/* On the tool's own connections, what arrives is the peer's and so no answer. */
static bool can_be_answer(const struct session *session, unsigned int port,
			  const struct tw_raw_arrival *arrival)
{
	return port == session->answer_port &&
	       (arrival->flags & TW_RAW_REFLECTION || session->plan->peer.sin_family != AF_INET);
}

static bool read_ring(struct session *session, unsigned int port)
{
	uint8_t frame[RECEIVED_BYTES];
	struct tw_raw_arrival arrival;
	uint64_t index;
	ssize_t bytes;

	while ((bytes = tw_raw_receive(session->rx[port], frame, sizeof(frame), &arrival))) {
		if (bytes == -ENETDOWN)
			return port != session->answer_port ||
			       measure_fail("--answers: the port has gone down: bring it up");
		if (bytes < 0)
			continue;
		if ((size_t)bytes == session->bytes + TW_RAW_FCS_BYTES &&
		    !memcmp(frame, session->frame, session->bytes))
			session->arrived = tw_raw_widen(session->card, arrival.tick);
		else if (can_be_answer(session, port, &arrival) &&
			 measure_read_answer(session->plan, frame, bytes, &index) &&
			 !note_answer(session, index, arrival.tick))
			return false;
	}
	return true;
}

static bool read_rings(struct session *session)
{
	for (unsigned int port = 0; port < TW_LOGIC_PORTS; port++)
		if (session->rx[port] && !read_ring(session, port))
			return false;
	return true;
}

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* It sleeps at least once, so that on one processor the keeper can move the windows along. */
static bool await_answer(struct session *session)
{
	int64_t end = now_ms() + session->plan->timeout_ms;
	bool late;

	do {
		late = now_ms() > end;
		usleep(1);
		if (!read_rings(session))
			return false;
	} while (session->awaited && !late);
	return true;
}

/* Leaves the message's tick 0 if another frame has left the port and overwritten TX_TICK. */
static bool send_message(struct session *session)
{
	uint32_t before = tw_raw_tx_count(session->tx);
	uint32_t stamp;

	if (tw_raw_send(session->tx, session->frame, session->bytes, 0) < 0 ||
	    tw_raw_flush(session->tx) < 0)
		return raw_failure("--send");
	stamp = tw_raw_tx_tick(session->tx);
	if (tw_raw_tx_count(session->tx) - before == 1)
		session->message->tick = tw_raw_widen(session->card, stamp);
	return true;
}

static bool take_turn(struct session *session)
{
	struct measure_results *results = session->results;
	struct measure_record *message = &results->messages[results->sent];

	session->message = message;
	session->bytes =
		measure_build(session->plan, results->sent++, message->index, session->frame);
	session->awaited = measure_fires(session->plan, message->index);
	session->arrived = session->answered = 0;
	results->firing += session->awaited;
	if (!send_message(session) || !await_answer(session))
		return false;
	/* Across a crossover the answer leaves by the message's own port, so this is the rule
	 * there. */
	message->tick = message->tick ?: session->arrived;
	results->came_back += session->arrived != 0;
	if (message->tick && session->answered)
		results->samples[results->sample_count++] =
			(int64_t)(session->answered - message->tick);
	return true;
}

bool measure_run(const struct measure_plan *plan, struct measure_results *results)
{
	struct session session = { .plan = plan, .results = results };
	bool good;

	measure_draw_messages(plan, results->messages);
	good = open_ports(&session);
	while (good && results->sent < plan->count &&
	       (results->answered || results->firing < SILENT_TRIES))
		good = take_turn(&session);
	close_ports(&session);
	return good;
}
