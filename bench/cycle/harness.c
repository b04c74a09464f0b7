// SPDX-License-Identifier: MIT
/*
 * The whole cycle of a TCP echo on the host's processor. The client is the probe's: a batch of its
 * frames is built beforehand, and every echo is checked afterwards.
 *
 *	cycle-SUBJECT time|count BYTES      prints the nanoseconds or instructions for one echo
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../steps.h"
#include "../timing.h"
#include "card/random.h"
#include "subject.h"

#define BATCH	      64
#define WARM_BATCHES  20
#define TIMED_BATCHES 301

struct frame {
	uint8_t data[PROBE_FRAME_BYTES];
	size_t bytes;
} __attribute__((aligned(64)));

const uint8_t subject_mac[MAC_BYTES] = { 2, 0, 0, 0, 1, 0x33 };

static struct probe_flow flow = { PROTOCOL_TCP, { 0 }, SUBJECT_PORT, 40000 };
static struct frame requests[BATCH], answers[BATCH];
static size_t answered, payload_bytes;
static uint32_t seq = 1000, ack;

void wire_transmit(const void *frame, size_t bytes)
{
	if (answered == BATCH || bytes > PROBE_FRAME_BYTES)
		errx(1, "the subject sent more than the echoes");
	answers[answered].bytes = bytes;
	memcpy(answers[answered++].data, frame, bytes);
}

static struct probe_segment answer(size_t number)
{
	struct probe_segment segment;

	if (number >= answered || probe_parse(&flow, answers[number].data, answers[number].bytes,
					      &segment) != FRAME_SEGMENT)
		errx(1, "an answer is missing, or has a wrong header or checksum");
	return segment;
}

static void send_first(size_t bytes)
{
	answered = 0;
	subject_expect(requests->data, bytes);
	subject_receive(requests->data, bytes);
}

static void send_flags(uint8_t flags)
{
	const struct probe_segment segment = { seq, ack, flags, NULL, 0 };

	send_first(probe_build_segment(requests->data, &flow, &segment));
}

static void open_connection(void)
{
	memcpy(flow.server_mac, subject_mac, MAC_BYTES);
	subject_start();
	send_first(probe_build_arp(requests->data, &flow, true));
	send_flags(FLAG_SYN);
	seq++;
	ack = answer(0).seq + 1;
	send_flags(FLAG_ACK);
}

/* Each request acknowledges the echo before it. */
static void prepare(void)
{
	static uint64_t random;

	for (size_t i = 0; i < BATCH; i++) {
		uint8_t payload[PROBE_MSS];
		uint32_t offset = i * payload_bytes;
		const struct probe_segment segment = { seq + offset, ack + offset,
						       FLAG_ACK | FLAG_PSH, payload,
						       payload_bytes };

		for (size_t at = 0; at < payload_bytes; at++)
			payload[at] = (uint8_t)seeded_next(&random);
		requests[i].bytes = probe_build_segment(requests[i].data, &flow, &segment);
		subject_expect(requests[i].data, requests[i].bytes);
	}
	answered = 0;
}

static void run(void)
{
	for (size_t i = 0; i < BATCH; i++)
		subject_receive(requests[i].data, requests[i].bytes);
}

static void check(void)
{
	for (size_t i = 0; i < BATCH; i++, ack += payload_bytes) {
		const uint8_t *sent = requests[i].data + requests[i].bytes - payload_bytes;
		struct probe_segment echo = answer(i);

		seq += payload_bytes;
		if (echo.seq != ack || echo.ack != seq || echo.bytes != payload_bytes ||
		    memcmp(echo.payload, sent, payload_bytes) != 0)
			errx(1, "an echo differs from what was sent");
	}
}

static double time_batches(size_t count)
{
	static double times[TIMED_BATCHES];

	for (size_t i = 0; i < count; i++) {
		double start;

		prepare();
		start = timing_now();
		run();
		times[i] = timing_now() - start;
		check();
	}
	return timing_median(times, count) / BATCH;
}

static void run_traced(void *unused)
{
	(void)unused;
	time_batches(1);
	prepare();
	steps_mark();
	run();
	steps_mark();
	check();
}

static double count_batch(void)
{
	return (double)steps_count(run_traced, NULL) / BATCH;
}

int main(int argc, char **argv)
{
	bool counting = argc == 3 && !strcmp(argv[1], "count");

	payload_bytes = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
	if (payload_bytes - 1 >= PROBE_MSS || (!counting && strcmp(argv[1], "time") != 0))
		errx(2, "give time or count, and a payload's size from 1 to %d", PROBE_MSS);
	open_connection();
	time_batches(WARM_BATCHES);
	printf("%.1f\n", counting ? count_batch() : time_batches(TIMED_BATCHES));
	return 0;
}
