// SPDX-License-Identifier: MIT
#include "../datagrams.h"
#include "subject.h"

struct endpoint {
	struct memory_device device;
	struct cable out;
	struct datagrams traffic;
	struct tickwire_context *context;
	tickwire_stream stream;
	struct tickwire_datagram burst[BURST];
};

static bool poll_once(struct endpoint *end)
{
	struct tickwire_event event;

	return must(tickwire_poll(end->context, &event, 1), "tickwire_poll");
}

static unsigned int receive_some(struct endpoint *end)
{
	if (!poll_once(end))
		return 0;
	return must(tickwire_receive_datagrams(end->context, end->stream, end->burst, BURST, 0),
		    "tickwire_receive_datagrams");
}

static void send_some(struct endpoint *end, unsigned int count)
{
	must_all(tickwire_send_datagrams(end->context, end->stream, end->burst, count), count,
		 "tickwire_send_datagrams");
}

static void prepare_send(void *state)
{
	struct endpoint *end = state;

	datagrams_next(&end->traffic);
	for (size_t i = 0; i < BURST; i++) {
		struct datagram *next = &end->traffic.burst[i];

		end->burst[i] = (struct tickwire_datagram){ next->payload, DATAGRAM_BYTES,
							    address_of(next->host, next->port) };
	}
}

/* A first datagram waits for ARP, so that no burst has to. */
static void find_gateway(struct endpoint *end)
{
	struct parcel first;

	prepare_send(end);
	send_some(end, 1);
	for (unsigned int turns = 0; !gateway_take(&end->traffic.gateway, &first);
	     harness_spin(&turns))
		poll_once(end);
}

static void *start(void)
{
	const struct tickwire_address local = address_of(SUBJECT_ADDRESS, DATAGRAM_PORT);
	struct endpoint *end = harness_allocate(sizeof(*end));
	struct gateway gateway;

	end->context = context_behind(&gateway, &end->device, &end->out, 0);
	datagrams_start(&end->traffic, gateway);
	if (tickwire_open_udp(end->context, &local, NULL, &end->stream))
		errx(1, "%s", tickwire_error());
	find_gateway(end);
	return end;
}

static void offer(void *state)
{
	datagrams_offer(&((struct endpoint *)state)->traffic);
}

static unsigned int run_echo(void *state)
{
	for (unsigned int done = 0, turns = 0; done < BURST; harness_spin(&turns)) {
		unsigned int count = receive_some(state);

		if (count)
			send_some(state, count);
		done += count;
	}
	return BURST;
}

static unsigned int run_receive(void *state)
{
	must_all(receive_some(state), BURST, "tickwire_receive_datagrams");
	return BURST;
}

static unsigned int run_send(void *state)
{
	send_some(state, BURST);
	poll_once(state);
	return BURST;
}

static void check_received(void *state)
{
	const struct endpoint *end = state;

	for (size_t i = 0; i < BURST; i++)
		datagrams_check_payload(&end->traffic, i, end->burst[i].data, end->burst[i].length);
}

static void check_sent(void *state)
{
	datagrams_check_sent(&((struct endpoint *)state)->traffic);
}

const struct work echo_work = { "echo", start, offer, run_echo, .check = check_sent };
const struct work receive_work = { "receive", start, offer, run_receive, .check = check_received };
const struct work send_work = { "send", start, prepare_send, run_send, .check = check_sent };
