// SPDX-License-Identifier: MIT
/*
 * The rules of docs/logic.md, and the reports of broken ones. Nothing here changes what the engine
 * does. A segment gets at most one report a signal, so that a mistake is not buried by its effects.
 */
#include <inttypes.h>
#include <stdarg.h>

#include "card/parts.h"

#define REPORTS_IN_FULL 5
#define EVERY_RULE	((1u << LOGIC_RULES) - 1)

static const char *const signal_names[LOGIC_RULES] = {
	[RULE_SOF] = "tx_sof_net",	    [RULE_EOF] = "tx_eof_net",
	[RULE_LEN] = "tx_len_net",	    [RULE_ID] = "payload_conn_id",
	[RULE_LENGTH] = "payload_length",   [RULE_CSUM] = "payload_csum",
	[RULE_WINDOW] = "window_available",
};

static struct intake_segment *segment_of(struct card *card, unsigned int port)
{
	return &card->fabric.ports[port].intake.segment;
}

static bool is_power_of_ten(uint64_t count)
{
	while (count % 10 == 0)
		count /= 10;
	return count == 1;
}

__attribute__((format(printf, 4, 5))) static void
report(struct card *card, unsigned int port, enum logic_rule rule, const char *format, ...)
{
	struct intake_segment *segment = segment_of(card, port);
	struct fabric *fabric = &card->fabric;
	char *text = fabric->last_fault;
	uint64_t count;
	va_list values;
	int used;

	if (segment->reported >> rule & 1)
		return;
	segment->reported |= 1u << rule;
	card->counters.logic_faults++;
	count = ++fabric->broken[rule];
	used = snprintf(
		text, FAULT_TEXT_BYTES, "port %u, cycle %" PRIu64 " (sof + %" PRIu64 "): %s ", port,
		fabric->io.cycle, fabric->io.cycle - segment->sof_cycle, signal_names[rule]);
	va_start(values, format);
	vsnprintf(text + used, FAULT_TEXT_BYTES - used, format, values);
	va_end(values);
	if (count < REPORTS_IN_FULL)
		card_say(card, "%s", text);
	else if (count == REPORTS_IN_FULL || is_power_of_ten(count))
		card_say(card, "%s [fault %" PRIu64 " of this signal; only powers of ten follow]",
			 text, count);
}

void card_rules_check_start(struct card *card, unsigned int port)
{
	struct intake_segment *segment = segment_of(card, port);

	if (!card_has_ate(card, port)) {
		report(card, port, RULE_SOF,
		       "rose on a port without ATE, so nothing is sent: see --ports and --ate-ports");
		segment->reported = EVERY_RULE;
	} else if (segment->id >= TW_ATE_IDS) {
		report(card, port, RULE_ID,
		       "was %u a cycle before sof, so nothing is sent: ids end at %u", segment->id,
		       TW_ATE_IDS - 1);
	}
}

static void check_stable(struct card *card, unsigned int port, enum logic_rule rule,
			 uint32_t sampled, uint32_t present, const char *from)
{
	if (sampled != present)
		report(card, port, rule, "changed from %#x to %#x: it must hold from %s until ack",
		       sampled, present, from);
}

void card_rules_check_held(struct card *card, unsigned int port)
{
	const struct tw_logic_port *signals = &card->fabric.ports[port].signals;
	const struct intake_segment *segment = segment_of(card, port);

	check_stable(card, port, RULE_SOF, true, signals->tx_sof_net, "its rise");
	check_stable(card, port, RULE_EOF, segment->eof, signals->tx_eof_net, "sof");
	check_stable(card, port, RULE_LEN, segment->len, signals->tx_len_net % WORD_BYTES, "sof");
	check_stable(card, port, RULE_ID, segment->id, signals->payload_conn_id,
		     "a cycle before sof");
	if (segment->age > LENGTH_DUE)
		check_stable(card, port, RULE_LENGTH, segment->length, signals->payload_length,
			     "the 3rd cycle after sof");
	if (segment->age > CSUM_DUE)
		check_stable(card, port, RULE_CSUM, segment->csum, signals->payload_csum,
			     "the 9th cycle after sof");
}

void card_rules_check_word(struct card *card, unsigned int port)
{
	if (segment_of(card, port)->bytes && card->fabric.ports[port].signals.tx_sof_net)
		report(card, port, RULE_SOF,
		       "is high after the first word: lower it at the edge that sees ack");
}

/* 0 and 0xffff are the same number in one's complement. */
static bool sums_agree(uint32_t one, uint32_t other)
{
	return packet_fold(one) % 0xffff == packet_fold(other) % 0xffff;
}

/* To ignore the advice is allowed. This is the design that took it, but before it was valid. */
static bool trusted_stale_advice(const struct intake_segment *segment)
{
	return segment->advised && !(segment->reported & (1u << RULE_ID | 1u << RULE_LENGTH)) &&
	       (segment->advice_about.id != segment->id ||
		segment->advice_about.length != segment->length);
}

void card_rules_check_payload(struct card *card, unsigned int port, bool fits)
{
	const struct intake_segment *segment = segment_of(card, port);
	uint32_t sum = tw_logic_csum(card->fabric.ports[port].intake.payload, segment->bytes);

	if (segment->length != segment->bytes)
		report(card, port, RULE_LENGTH,
		       "was %u, but eof and len end the payload at %zu bytes", segment->length,
		       segment->bytes);
	if (!sums_agree(segment->csum, sum))
		report(card, port, RULE_CSUM,
		       "was %#x, but the payload's little-endian words sum to %#x, or %#x folded",
		       segment->csum, sum, packet_fold(sum));
	if (!fits && trusted_stale_advice(segment))
		report(card, port, RULE_WINDOW,
		       "was high before sof, but for id %u and length %u, and this payload does not "
		       "fit: it is valid two cycles after either changes",
		       segment->advice_about.id, segment->advice_about.length);
}

void card_rules_report_endless(struct card *card, unsigned int port)
{
	report(card, port, RULE_EOF,
	       "has not come in %d bytes, so the frame is lost: raise it with the last word",
	       ATE_MAX_PAYLOAD);
}
