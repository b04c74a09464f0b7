// SPDX-License-Identifier: MIT
#include "kit.h"

#include <arpa/inet.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "card/formats.h"

#define DOZE_US	   2000
#define MOST_DOZES 10000
#define TYPE_AT	   12

struct tw_raw_card *card;
struct tw_raw_port_info port_info;

static struct {
	const char *name;
	void (*run)(void);
} cases[64];
static size_t case_count;

void enrol(const char *name, void (*run)(void))
{
	CHECK(case_count < sizeof(cases) / sizeof(cases[0]));
	cases[case_count].name = name;
	cases[case_count++].run = run;
}

void fail(const char *file, int line, const char *what, long long got, long long wanted)
{
	fprintf(stderr, "%s:%d: %s is %lld, not %lld. The last error was: %s\n", file, line, what,
		got, wanted, tw_raw_error());
	exit(1);
}

void equal(const char *file, int line, const char *what, long long got, long long wanted)
{
	if (got != wanted)
		fail(file, line, what, got, wanted);
}

void doze(const char *file, int line, int tries)
{
	if (tries > MOST_DOZES)
		fail(file, line, "what arrived", 0, 1);
	usleep(DOZE_US);
}

int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

void ask(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
	fflush(stdout);
	EQUAL(getchar(), '\n');
}

void shell(const char *command)
{
	ask("run %s", command);
}

static void ask_with_frame(const char *verb, const struct frame *frame)
{
	static char hex[2 * sizeof(frame->data) + 1];

	for (size_t i = 0; i < frame->bytes; i++)
		snprintf(hex + 2 * i, 3, "%02x", (uint8_t)frame->data[i]);
	ask("%s %s", verb, hex);
}

void far_end_sends(const struct frame *frame)
{
	ask_with_frame("send", frame);
}

void far_end_gets(const struct frame *frame)
{
	ask_with_frame("expect", frame);
}

static void put16(struct frame *frame, size_t at, uint16_t value)
{
	value = htons(value);
	memcpy(frame->data + at, &value, sizeof(value));
}

struct frame plain_frame(size_t bytes, unsigned int seed)
{
	struct frame frame = { .bytes = bytes };

	for (size_t i = 0; i < bytes; i++)
		frame.data[i] = (char)(i * 7 + i / 251 + seed + bytes);
	memcpy(frame.data, port_info.mac, sizeof(port_info.mac));
	put16(&frame, sizeof(port_info.mac), 0x0200);
	put16(&frame, TYPE_AT, ETHERTYPE);
	return frame;
}

struct frame tagged_frame(uint16_t vlan)
{
	struct frame frame = plain_frame(64, vlan);

	put16(&frame, TYPE_AT, 0x8100);
	put16(&frame, TYPE_AT + 2, vlan);
	put16(&frame, TYPE_AT + 4, ETHERTYPE);
	return frame;
}

/* From 10.10.1.101 to 10.10.1.51. Its IP checksum is wrong, so Linux would answer nothing. */
struct frame udp_frame(uint16_t from_port, uint16_t to_port)
{
	const uint16_t words[] = { 0x0800, 0x4500, 46,	   0,	      0,       0x4011, 0, 0x0a0a,
				   0x0165, 0x0a0a, 0x0133, from_port, to_port, 26,     0 };
	struct frame frame = plain_frame(60, 0);

	for (size_t i = 0; i < sizeof(words) / sizeof(words[0]); i++)
		put16(&frame, TYPE_AT + 2 * i, words[i]);
	return frame;
}

struct tw_raw_rx *open_rx(int ring)
{
	struct tw_raw_rx *rx;

	EQUAL(tw_raw_rx_open(card, PORT, ring, &rx), ring);
	return rx;
}

struct tw_raw_tx *open_tx(size_t bytes)
{
	struct tw_raw_tx *tx;

	EQUAL(tw_raw_tx_open(card, PORT, bytes, &tx), 0);
	return tx;
}

struct tw_raw_rx *open_quiet_rx(int ring)
{
	struct tw_raw_rx *rx = open_rx(ring);

	CHECK(tw_raw_add_mac_rule(rx, &(struct tw_raw_mac_rule){ .ethertype = htons(ETHERTYPE) }) >=
	      0);
	return rx;
}

/* Our frames come from 02:00:x, where x is never the far end's own 0a:0a. */
bool is_stray(const char *data)
{
	return memcmp(data + 6, "\x02\x00", 2) != 0 || memcmp(data + 8, "\x0a\x0a", 2) == 0;
}

struct tw_raw_arrival arrives(struct tw_raw_rx *rx, const struct frame *frame)
{
	struct tw_raw_arrival arrival;
	struct frame got;
	ssize_t bytes;

	do
		bytes = AWAIT(tw_raw_receive(rx, got.data, sizeof(got.data), &arrival));
	while (bytes > 0 && is_stray(got.data));
	EQUAL(bytes, frame->bytes + FCS);
	EQUAL(memcmp(got.data, frame->data, frame->bytes), 0);
	return arrival;
}

uint32_t read_register(uint32_t offset)
{
	uint32_t value;

	EQUAL(tw_raw_read_register(card, offset, &value), 0);
	return value;
}

void lap_the_ring(void)
{
	const uint32_t mode = read_register(TW_REG_MODE(PORT)), slots = 75, frames = 240;
	struct frame frame = plain_frame(slots * TW_SLOT_DATA - FCS, 0);
	uint32_t taken = read_register(TW_REG_TAKEN(PORT));
	struct tw_raw_tx *tx = open_tx(20480);

	CHECK(slots * frames > TW_RING_SLOTS);
	EQUAL(tw_raw_write_register(card, TW_REG_MODE(PORT), mode | TW_MODE_LOOPBACK), 0);
	for (uint32_t i = 0; i < frames; i++)
		EQUAL(tw_raw_send(tx, frame.data, frame.bytes, 0), 0);
	tw_raw_tx_close(tx);
	AWAIT(read_register(TW_REG_TAKEN(PORT)) - taken >= frames);
	EQUAL(tw_raw_write_register(card, TW_REG_MODE(PORT), mode), 0);
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 2 && i < case_count; i++) {
		if (strcmp(cases[i].name, argv[1]) != 0)
			continue;
		EQUAL(tw_raw_open("tw1", &card), PORT);
		EQUAL(tw_raw_describe_port(card, PORT, &port_info), 0);
		cases[i].run();
		puts("passed");
		return 0;
	}
	fputs("Usage: raw-cases NAME, for a CASE(NAME) of tests/guest/raw\n", stderr);
	return 2;
}
