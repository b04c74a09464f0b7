// SPDX-License-Identifier: MIT
/*
 * The engine's side of the logic's signals. It samples each at the last cycle that the rules allow,
 * and sends what it sampled, right or wrong. rules.c says what was wrong.
 */
#include <string.h>

#include "card/parts.h"

/* The headers' 54 bytes are 13 words, and half of the one in which the payload begins. */
#define HEADER_WORDS (ATE_HEADER_BYTES / WORD_BYTES)

static void begin(struct card *card, unsigned int number)
{
	struct fabric_port *port = &card->fabric.ports[number];
	struct intake *intake = &port->intake;

	intake->stage = INTAKE_HEADERS;
	intake->segment = (struct intake_segment){
		.sof_cycle = card->fabric.io.cycle,
		.eof = port->signals.tx_eof_net,
		.len = port->signals.tx_len_net % WORD_BYTES,
		.id = intake->asked[0].id,
		.advised = intake->advice,
		.advice_about = intake->asked[WINDOW_CYCLES],
	};
	card_rules_check_start(card, number);
}

static void send_headers(struct card *card, unsigned int number)
{
	struct fabric_port *port = &card->fabric.ports[number];
	struct intake_segment *segment = &port->intake.segment;

	if (segment->age == LENGTH_DUE)
		segment->length = port->signals.payload_length;
	if (segment->age == CSUM_DUE)
		segment->csum = port->signals.payload_csum;
	card_rules_check_held(card, number);
	segment->age++;
	if (!segment->headers_sent) {
		if (card->fabric.cycle < card->ports[number].tx.free_at)
			return;
		segment->start = card->fabric.cycle;
	}
	if (segment->headers_sent++ == HEADER_WORDS)
		port->intake.stage = INTAKE_PAYLOAD;
}

static struct ate_payload payload_of(const struct intake *intake)
{
	const struct intake_segment *segment = &intake->segment;

	return (struct ate_payload){
		.id = segment->id,
		.data = intake->payload,
		.bytes = segment->bytes,
		.length = segment->length,
		.sum = __builtin_bswap16(packet_fold(segment->csum)),
		.start = segment->start,
	};
}

static void finish(struct card *card, unsigned int number)
{
	struct intake *intake = &card->fabric.ports[number].intake;
	struct ate_payload payload = payload_of(intake);
	bool fits = card_ate_logic_may_send(card, number, payload.id, payload.length);

	intake->stage = INTAKE_IDLE;
	card_rules_check_payload(card, number, fits);
	if (!card_ate_send(card, &card->ports[number], &payload))
		return;
	card->counters.ate_logic_segments++;
	card->counters.logic_past_window += !fits;
}

/* No receiver takes a frame this long, but its headers have used up their sequence numbers. */
static void cut_off(struct card *card, unsigned int number)
{
	struct intake *intake = &card->fabric.ports[number].intake;
	struct ate_payload payload = payload_of(intake);

	intake->stage = INTAKE_CUT_OFF;
	card_rules_report_endless(card, number);
	card_ate_skip(card, &card->ports[number], &payload);
}

static void take_word(struct card *card, unsigned int number)
{
	struct fabric_port *port = &card->fabric.ports[number];
	const struct tw_logic_port *signals = &port->signals;
	struct intake_segment *segment = &port->intake.segment;
	size_t bytes = signals->tx_eof_net ? signals->tx_len_net % WORD_BYTES : 0;

	bytes = bytes ?: WORD_BYTES;
	card_rules_check_word(card, number);
	if (segment->bytes + bytes > ATE_MAX_PAYLOAD) {
		cut_off(card, number);
		return;
	}
	memcpy(port->intake.payload + segment->bytes, &signals->tx_data_net, bytes);
	segment->bytes += bytes;
	if (signals->tx_eof_net)
		finish(card, number);
}

static bool has_answered(const struct intake *intake)
{
	for (unsigned int ago = 1; ago <= WINDOW_CYCLES; ago++)
		if (intake->asked[ago].id != intake->asked[0].id ||
		    intake->asked[ago].length != intake->asked[0].length)
			return false;
	return true;
}

void card_intake_cycle(struct card *card, unsigned int number)
{
	struct tw_logic_port *signals = &card->fabric.ports[number].signals;
	struct intake *intake = &card->fabric.ports[number].intake;
	struct window_question due = intake->asked[WINDOW_CYCLES - 1];
	bool advice = card_ate_logic_may_send(card, number, due.id, due.length);

	if (intake->stage == INTAKE_CUT_OFF && !signals->tx_sof_net)
		intake->stage = INTAKE_IDLE;
	if (intake->stage == INTAKE_IDLE && signals->tx_sof_net)
		begin(card, number);
	if (intake->stage == INTAKE_HEADERS)
		send_headers(card, number);
	signals->tx_ack_net = intake->stage == INTAKE_PAYLOAD;
	if (signals->tx_ack_net)
		take_word(card, number);

	signals->window_available = intake->advice = advice;
	for (unsigned int ago = WINDOW_CYCLES; ago > 0; ago--)
		intake->asked[ago] = intake->asked[ago - 1];
	intake->asked[0] =
		(struct window_question){ signals->payload_conn_id, signals->payload_length };
	intake->settled =
		intake->stage == INTAKE_IDLE && !signals->tx_ack_net && has_answered(intake);
}
