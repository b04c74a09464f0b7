// SPDX-License-Identifier: MIT
/*
 * With `sleep=off` virtual time leaps ahead whenever the guest idles, even while it only waits
 * for a file from the host. So no span of virtual time proves a server dead: the probe knocks
 * for ever, and gives up on an echo only when real time has passed too.
 */
#include "probe/probe.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "card/random.h"

#define NEVER		INT64_MAX
#define KNOCK_NS	20000000
#define RETRANSMIT_NS	200000000
#define GIVE_UP_NS	2000000000
#define GIVE_UP_REAL_NS 20000000000

#define FIRST_PORT   40000
#define PORTS_TRIED  1000
#define FIRST_SEQ    0x10000000
#define STALE_ECHOES 16

bool probe_parse_target(const char *text, struct probe_config *config)
{
	const size_t prefix = strlen("tcp:");
	bool tcp = strncmp(text, "tcp:", prefix) == 0;
	unsigned long port;
	char *end;

	if ((!tcp && strncmp(text, "udp:", prefix) != 0) || !isdigit((unsigned char)text[prefix]))
		return false;
	port = strtoul(text + prefix, &end, 10);
	config->protocol = tcp ? PROTOCOL_TCP : PROTOCOL_UDP;
	config->port = port;
	return !*end && port >= 1 && port <= UINT16_MAX;
}

static void fill_payload(uint8_t *payload, size_t bytes, uint64_t number)
{
	for (size_t at = 0; at < bytes; at++)
		payload[at] = (uint8_t)seeded_next(&number);
}

void probe_init(struct probe *probe, const struct probe_config *config,
		const struct probe_host *host)
{
	*probe = (struct probe){
		.config = *config,
		.host = *host,
		.flow = { .protocol = config->protocol,
			  .server_port = config->port,
			  .own_port = FIRST_PORT },
		.state = PROBE_RESOLVING,
		.act_at = KNOCK_NS,
		.seq = FIRST_SEQ,
		.hold_until = NEVER,
	};
	fill_payload(probe->payload, config->bytes, 0);
}

static bool is_tcp(const struct probe *probe)
{
	return probe->config.protocol == PROTOCOL_TCP;
}

static bool is_sampling(const struct probe *probe)
{
	return probe->echoes >= PROBE_WARM_UPS;
}

static void send_arp(struct probe *probe, bool request)
{
	uint8_t frame[PROBE_FRAME_BYTES];

	probe->host.transmit(probe->host.context, frame,
			     probe_build_arp(frame, &probe->flow, request));
}

static void send_segment(struct probe *probe, uint8_t flags, uint32_t seq, size_t bytes)
{
	struct probe_segment segment = { seq, flags & FLAG_ACK ? probe->ack : 0, flags,
					 probe->payload, bytes };
	uint8_t frame[PROBE_FRAME_BYTES];

	probe->host.transmit(probe->host.context, frame,
			     probe_build_segment(frame, &probe->flow, &segment));
}

static void send_payload(struct probe *probe)
{
	send_segment(probe, FLAG_ACK | FLAG_PSH, probe->seq, probe->config.bytes);
}

static void send_ack(struct probe *probe)
{
	size_t in_flight = probe->state == PROBE_AWAITING_ECHO ? probe->config.bytes : 0;

	send_segment(probe, FLAG_ACK, probe->seq + in_flight, 0);
}

bool probe_holds_interrupt(struct probe *probe)
{
	if (probe->hold_until == NEVER)
		return false;
	probe->interrupt_held = true;
	return true;
}

static void end_hold(struct probe *probe)
{
	bool held = probe->interrupt_held;

	probe->hold_until = NEVER;
	probe->interrupt_held = false;
	if (held)
		probe->host.interrupt(probe->host.context);
}

static void finish(struct probe *probe, const char *error)
{
	probe->state = PROBE_FINISHED;
	probe->act_at = NEVER;
	probe->result.error = error;
	end_hold(probe);
	probe->host.finished(probe->host.context);
}

/* The gap varies, so that the samples fall all over the server's polling loop. */
static void pause_after(struct probe *probe, int64_t now)
{
	probe->state = PROBE_PAUSING;
	probe->act_at =
		now + PROBE_GAP_NS + (int64_t)(seeded_next(&probe->random) % PROBE_GAP_SPREAD_NS);
}

static void begin_exchange(struct probe *probe, int64_t now)
{
	probe->state = PROBE_AWAITING_ECHO;
	probe->act_at = now + RETRANSMIT_NS;
	probe->sent_at = now;
	probe->sent_at_real = probe->host.real_now(probe->host.context);
	probe->reads_at_send = *probe->host.register_reads;
	if (probe->echoes == PROBE_WARM_UPS)
		probe->reads_at_start = probe->reads_at_send;
	if (!probe->config.prompt_interrupts)
		probe->hold_until = now + PROBE_HOLD_LIMIT_NS;
	send_payload(probe);
}

/* The next payload acknowledges the echo, as in any ping-pong client. */
static void end_exchange(struct probe *probe, int64_t now)
{
	struct probe_result *result = &probe->result;
	uint64_t reads = *probe->host.register_reads;

	if (is_sampling(probe)) {
		result->samples[probe->echoes - PROBE_WARM_UPS] = now - probe->sent_at;
		result->register_reads = reads - probe->reads_at_start;
		result->timed_register_reads += reads - probe->reads_at_send;
	}
	if (probe->hold_until != NEVER)
		probe->hold_until = now + PROBE_INTERRUPT_LAG_NS;
	probe->seq += probe->config.bytes;
	probe->echoed_bytes = 0;
	fill_payload(probe->payload, probe->config.bytes, ++probe->echoes);
	if (probe->echoes == PROBE_WARM_UPS + probe->config.samples)
		finish(probe, NULL);
	else
		pause_after(probe, now);
}

static bool echoes_payload(const struct probe *probe, const struct probe_segment *datagram,
			   unsigned int number)
{
	uint8_t payload[PROBE_MSS];

	fill_payload(payload, probe->config.bytes, number);
	return datagram->bytes == probe->config.bytes &&
	       memcmp(datagram->payload, payload, datagram->bytes) == 0;
}

/* Every copy of a datagram gets an echo, and the first datagram may have been sent many times. */
static bool is_stale(const struct probe *probe, const struct probe_segment *datagram)
{
	for (unsigned int age = 1; age <= STALE_ECHOES && age <= probe->echoes; age++)
		if (echoes_payload(probe, datagram, probe->echoes - age))
			return true;
	return echoes_payload(probe, datagram, 0);
}

static void take_datagram(struct probe *probe, int64_t now, const struct probe_segment *datagram)
{
	if (probe->state != PROBE_PAUSING && echoes_payload(probe, datagram, probe->echoes))
		end_exchange(probe, now);
	else if (!is_stale(probe, datagram))
		finish(probe, "an echo differs from what was sent");
}

static void take_stream(struct probe *probe, int64_t now, const struct probe_segment *segment)
{
	uint32_t known = probe->ack - segment->seq;
	size_t fresh;

	/* Nothing but old bytes, or bytes beyond a gap: say what is wanted (RFC 9293 3.10.7.4). */
	if (known >= segment->bytes) {
		send_ack(probe);
		return;
	}
	fresh = segment->bytes - known;
	if (probe->state != PROBE_AWAITING_ECHO ||
	    fresh > probe->config.bytes - probe->echoed_bytes ||
	    memcmp(segment->payload + known, probe->payload + probe->echoed_bytes, fresh) != 0) {
		finish(probe, "an echo differs from what was sent");
		return;
	}
	probe->ack += fresh;
	probe->echoed_bytes += fresh;
	if (probe->echoed_bytes == probe->config.bytes)
		end_exchange(probe, now);
	else
		send_ack(probe);
}

static void take_syn_ack(struct probe *probe, int64_t now, const struct probe_segment *segment)
{
	const uint8_t wanted = FLAG_SYN | FLAG_ACK;

	/* An RST only says that the server is not listening yet. */
	if ((segment->flags & (wanted | FLAG_RST)) != wanted || segment->ack != probe->seq)
		return;
	probe->ack = segment->seq + 1;
	pause_after(probe, now);
	send_ack(probe);
	if (probe->idle < probe->config.idle) {
		probe->idle++;
		probe->flow.own_port++;
		probe->state = PROBE_CONNECTING;
	}
}

/* A server that is still starting may drop its first connections, so try another. */
static void take_close(struct probe *probe, int64_t now, const char *error)
{
	if (probe->echoes || probe->flow.own_port >= FIRST_PORT + probe->idle + PORTS_TRIED) {
		finish(probe, error);
		return;
	}
	probe->flow.own_port++;
	probe->echoed_bytes = 0;
	probe->state = PROBE_CONNECTING;
	probe->act_at = now + KNOCK_NS;
	end_hold(probe);
}

static void take_segment(struct probe *probe, int64_t now, const struct probe_segment *segment)
{
	if (probe->state == PROBE_CONNECTING)
		take_syn_ack(probe, now, segment);
	else if (segment->flags & FLAG_RST)
		take_close(probe, now, "the server reset the connection");
	else if (segment->flags & FLAG_FIN)
		take_close(probe, now, "the server closed the connection");
	else if (segment->flags & FLAG_SYN)
		send_ack(probe);
	else if (segment->bytes)
		take_stream(probe, now, segment);
}

static void take_arp(struct probe *probe, bool request)
{
	if (probe->state == PROBE_RESOLVING)
		probe->state = PROBE_CONNECTING;
	if (request)
		send_arp(probe, false);
}

void probe_receive(struct probe *probe, int64_t now, const uint8_t *frame, size_t bytes)
{
	struct probe_segment segment;
	enum probe_verdict verdict;

	if (probe->state == PROBE_FINISHED)
		return;
	verdict = probe_parse(&probe->flow, frame, bytes, &segment);
	if (verdict == FRAME_ARP_REQUEST || verdict == FRAME_ARP_REPLY)
		take_arp(probe, verdict == FRAME_ARP_REQUEST);
	else if (verdict == FRAME_FOREIGN || probe->state == PROBE_RESOLVING)
		return;
	else if (verdict == FRAME_BAD_LENGTH)
		finish(probe, "a frame from the server has a wrong length field");
	else if (verdict == FRAME_BAD_IP_CHECKSUM)
		finish(probe, "a frame from the server has a wrong IP checksum");
	else if (verdict == FRAME_BAD_CHECKSUM)
		finish(probe, "a frame from the server has a wrong TCP or UDP checksum");
	else if (is_tcp(probe))
		take_segment(probe, now, &segment);
	else
		take_datagram(probe, now, &segment);
}

static void knock(struct probe *probe, int64_t now)
{
	probe->act_at = now + KNOCK_NS;
	if (probe->state == PROBE_RESOLVING)
		send_arp(probe, true);
	else if (is_tcp(probe))
		send_segment(probe, FLAG_SYN, probe->seq - 1, 0);
	else
		send_payload(probe);
}

static void retransmit(struct probe *probe, int64_t now)
{
	int64_t real_wait = probe->host.real_now(probe->host.context) - probe->sent_at_real;

	if (now - probe->sent_at > GIVE_UP_NS && real_wait > GIVE_UP_REAL_NS) {
		finish(probe, "the server does not echo");
		return;
	}
	probe->act_at = now + RETRANSMIT_NS;
	probe->result.retransmissions += is_sampling(probe);
	send_payload(probe);
}

int64_t probe_deadline(const struct probe *probe)
{
	return probe->act_at < probe->hold_until ? probe->act_at : probe->hold_until;
}

void probe_advance(struct probe *probe, int64_t now)
{
	if (probe->hold_until <= now) {
		if (probe->state == PROBE_AWAITING_ECHO && probe->interrupt_held &&
		    is_sampling(probe))
			probe->result.hold_timeouts++;
		end_hold(probe);
	}
	if (probe->act_at > now)
		return;
	if (probe->state == PROBE_PAUSING)
		begin_exchange(probe, now);
	else if (probe->state == PROBE_AWAITING_ECHO)
		retransmit(probe, now);
	else
		knock(probe, now);
}
