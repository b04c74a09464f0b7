// SPDX-License-Identifier: MIT
/* The raw API: cards, time, receiving and sending. */
#include <stdlib.h>
#include <unistd.h>

#include "kit.h"

CASE(names)
{
	struct tw_raw_card *other = NULL;
	struct tw_raw_card_info info;
	struct tw_raw_port_info port;

	EQUAL(tw_raw_open("exanic0:1", &other), 1);
	tw_raw_close(other);
	EQUAL(tw_raw_open("exanic0", &other), 0);
	tw_raw_describe(other, &info);
	EQUAL(info.number, 0);
	EQUAL(info.ports, 2);
	EQUAL(info.tick_rate, read_register(TW_REG_TICK_RATE));
	EQUAL(tw_raw_describe_port(other, 0, &port), 0);
	EQUAL(strcmp(port.interface, "tw0"), 0);
	CHECK(port.up && port.has_ate);
	EQUAL(port.extra_rings, read_register(TW_REG_EXTRA_RINGS));
	EQUAL(port.ip_rules, read_register(TW_REG_IP_RULES(0)));
	EQUAL(port.mac_rules, read_register(TW_REG_MAC_RULES(0)));
	REFUSED(tw_raw_describe_port(other, 2, &port), -EINVAL, "Choose from 0 to 1");
	REFUSED(tw_raw_open("exanic0:2", &other), -EINVAL, "no port 2");
	REFUSED(tw_raw_open("exanic1", &other), -ENODEV, "no such card");
	REFUSED(tw_raw_open("exanic4294967296", &other), -ENODEV, "no such card");
	REFUSED(tw_raw_open("", &other), -ENODEV, "no such card");
	REFUSED(tw_raw_open("lo", &other), -EMEDIUMTYPE, "not a port");
	REFUSED(tw_raw_open(NULL, &other), -EINVAL, "no name");
}

CASE(windows)
{
	volatile uint32_t *words;
	uint32_t value;
	void *start;

	EQUAL(tw_raw_window(card, TW_RAW_LOGIC_REGISTERS, &start), 0x4000);
	EQUAL(tw_raw_window(card, TW_RAW_CARD_REGISTERS, &start), 8 << 20);
	EQUAL(((volatile uint32_t *)start)[TW_REG_BOARD_KIND / 4], TW_BOARD_V5P);
	EQUAL(tw_raw_window(card, TW_RAW_LOGIC_MEMORY, &start), 0x80000);
	words = start;
	words[0x80000 / 4 - 1] = 0x12345678;
	EQUAL(words[0x80000 / 4 - 1], 0x12345678);
	REFUSED(tw_raw_window(card, TW_RAW_LOGIC_EXTRA_MEMORY, &start), -ENXIO, "no such window");
	REFUSED(tw_raw_window(card, 99, &start), -EINVAL, "no window 99");
	REFUSED(tw_raw_read_register(card, 2, &value), -EINVAL, "multiple of 4");
	REFUSED(tw_raw_write_register(card, 8 << 20, 0), -EINVAL, "below 0x800000");
}

CASE(clock)
{
	int64_t start = now_ns(), rate = read_register(TW_REG_TICK_RATE), inner, elapsed;
	uint64_t first = tw_raw_clock(card);

	inner = -now_ns();
	usleep(50000);
	inner += now_ns();
	elapsed = tw_raw_nanoseconds(card, (int64_t)(tw_raw_clock(card) - first));
	CHECK(elapsed > inner * 0.9 && elapsed < (now_ns() - start) * 1.1);
	EQUAL(tw_raw_widen(card, (uint32_t)first), first);
	EQUAL(tw_raw_widen(card, (uint32_t)(first + (1 << 30))), first + (1 << 30));
	EQUAL(tw_raw_nanoseconds(card, -3 * rate), -3000000000LL);
	EQUAL(tw_raw_nanoseconds(card, 2000000000 * rate), 2000000000000000000LL);
}

/* The FCS ends a slot, straddles two and has one to itself. */
CASE(receive)
{
	static const size_t sizes[] = { 60, 116, 117, 120, 121, 1514 };
	struct frame frame = plain_frame(60, 1);
	struct tw_raw_rx *early = open_rx(TW_RAW_MAIN_RING), *rx;

	far_end_sends(&frame);
	arrives(early, &frame);
	rx = open_rx(TW_RAW_MAIN_RING);
	for (size_t i = 0; i < sizeof(sizes) / sizeof(sizes[0]); i++) {
		uint64_t before = tw_raw_clock(card), at;
		struct tw_raw_arrival arrival;

		frame = plain_frame(sizes[i], 0);
		far_end_sends(&frame);
		arrival = arrives(rx, &frame);
		at = tw_raw_widen(card, arrival.tick);
		CHECK(before < at && at <= tw_raw_clock(card));
		EQUAL(arrival.flags, 0);
		EQUAL(arrives(early, &frame).tick, arrival.tick);
	}
	far_end_sends(&frame);
	arrives(early, &frame);
	tw_raw_skip_all(rx);
	frame = plain_frame(70, 0);
	far_end_sends(&frame);
	arrives(rx, &frame);
	tw_raw_rx_close(rx);
}

CASE(receive_statuses)
{
	static const struct {
		const char *name;
		int status;
	} errors[] = { { "aborted", -ECONNABORTED },
		       { "bad-fcs", -EBADMSG },
		       { "overflow", -ENOBUFS } };
	struct frame frame = plain_frame(300, 0), got = { 0 };
	struct tw_raw_rx *rx = open_quiet_rx(1);

	EQUAL(tw_raw_receive(rx, got.data, sizeof(got.data), NULL), 0);
	far_end_sends(&frame);
	EQUAL(AWAIT(tw_raw_receive(rx, got.data, 303, NULL)), -EMSGSIZE);
	EQUAL(got.data[303], 0);
	far_end_sends(&frame);
	EQUAL(AWAIT(tw_raw_receive(rx, got.data, 304, NULL)), 304);
	for (size_t i = 0; i < sizeof(errors) / sizeof(errors[0]); i++) {
		ask("set rx-error \"%s\"", errors[i].name);
		far_end_sends(&frame);
		EQUAL(AWAIT(tw_raw_receive(rx, got.data, sizeof(got.data), NULL)),
		      errors[i].status);
	}
	ask("set rx-error \"none\"");
	far_end_sends(&frame);
	arrives(rx, &frame);
}

CASE(receive_slots)
{
	struct frame frame = plain_frame(300, 0), next = plain_frame(1514, 1);
	struct tw_raw_rx *rx = open_quiet_rx(1);
	struct tw_raw_arrival arrival;
	const void *data;

	ask("set slot-by-slot true");
	ask("set slot-delay-ns 10000000");
	far_end_sends(&frame);
	for (size_t at = 0; at < frame.bytes; at += TW_RAW_SLOT_BYTES) {
		bool last = at == 240;

		EQUAL(AWAIT(tw_raw_receive_slot(rx, &data, &arrival)), last ? 64 : 120);
		EQUAL(memcmp(data, frame.data + at, last ? 60 : 120), 0);
		EQUAL(arrival.flags, last ? 0 : TW_RAW_MORE);
		CHECK(tw_raw_slot_intact(rx, arrival.slot));
		EQUAL(tw_raw_slot_tick(rx, arrival.slot), arrival.tick);
	}
	EQUAL(tw_raw_skip_frame(rx), 0);
	/* Each of these meets a frame whose last slot is still to come. */
	for (int skip = 0; skip < 2; skip++) {
		far_end_sends(&next);
		far_end_sends(&frame);
		EQUAL(AWAIT(tw_raw_receive_slot(rx, &data, NULL)), 120);
		if (skip)
			EQUAL(tw_raw_skip_frame(rx), 0);
		arrives(rx, &frame);
	}
	far_end_sends(&next);
	arrives(rx, &next);
}

CASE(lapping)
{
	struct frame frame = plain_frame(200, 0), got;
	struct tw_raw_rx *rx = open_rx(TW_RAW_MAIN_RING);
	struct tw_raw_arrival arrival;

	far_end_sends(&frame);
	arrival = arrives(rx, &frame);
	CHECK(tw_raw_slot_intact(rx, arrival.slot));
	lap_the_ring();
	CHECK(!tw_raw_slot_intact(rx, arrival.slot));
	EQUAL(tw_raw_receive(rx, got.data, sizeof(got.data), NULL), -EOVERFLOW);
	far_end_sends(&frame);
	arrives(rx, &frame);
}

/* A receiver that keeps up goes round the end of the ring, with frames that straddle it. */
CASE(wrapping)
{
	uint32_t mode = read_register(TW_REG_MODE(PORT));
	struct tw_raw_rx *rx = open_quiet_rx(1);
	struct tw_raw_tx *tx = open_tx(12288);

	EQUAL(tw_raw_write_register(card, TW_REG_MODE(PORT), mode | TW_MODE_LOOPBACK), 0);
	for (unsigned int i = 0; i < 450; i++) {
		struct frame frame = plain_frame(LONGEST, i);

		EQUAL(tw_raw_send(tx, frame.data, frame.bytes, 0), 0);
		arrives(rx, &frame);
	}
	EQUAL(tw_raw_write_register(card, TW_REG_MODE(PORT), mode), 0);
}

CASE(send)
{
	struct frame frame = plain_frame(60, 0), longer = plain_frame(1514, 0);
	struct tw_raw_tx *tx = open_tx(0);
	uint32_t count = tw_raw_tx_count(tx);
	uint64_t before = tw_raw_clock(card), left;
	void *place;

	EQUAL(tw_raw_send(tx, longer.data, longer.bytes, TW_RAW_WARM), 0);
	EQUAL(tw_raw_send(tx, frame.data, frame.bytes, 0), 0);
	EQUAL(tw_raw_flush(tx), 0);
	left = tw_raw_widen(card, tw_raw_tx_tick(tx));
	CHECK(before < left && left <= tw_raw_clock(card));
	CHECK(tw_raw_tx_count(tx) - count >= 1);
	far_end_gets(&frame);

	EQUAL(tw_raw_begin(tx, 100, &place), 0);
	tw_raw_cancel(tx);
	REFUSED(tw_raw_end(tx, 100), -EINVAL, "nothing to end");
	EQUAL(tw_raw_begin(tx, longer.bytes, &place), 0);
	memcpy(place, longer.data, longer.bytes);
	EQUAL(tw_raw_end(tx, TW_RAW_AS_BEGUN), 0);
	far_end_gets(&longer);
	EQUAL(tw_raw_begin(tx, 100, &place), 0);
	memcpy(place, frame.data, frame.bytes);
	REFUSED(tw_raw_end(tx, 101), -EMSGSIZE, "at most the 100");
	REFUSED(tw_raw_end(tx, 13), -EMSGSIZE, "from 14");
	EQUAL(tw_raw_end(tx, frame.bytes), 0);
	far_end_gets(&frame);
}

CASE(send_refusals)
{
	struct frame frame = plain_frame(LONGEST, 0);
	struct tw_raw_tx *tx = open_tx(0), *none;
	struct tw_raw_tx_info info;

	tw_raw_tx_describe(tx, &info);
	EQUAL(info.bytes, 4096);
	EQUAL(info.longest_frame, 4086);
	REFUSED(tw_raw_send(tx, frame.data, 4087, 0), -EMSGSIZE, "from 14 to 4086");
	REFUSED(tw_raw_send(tx, frame.data, 13, 0), -EMSGSIZE, "from 14 to 4086");
	REFUSED(tw_raw_send(tx, frame.data, SIZE_MAX, 0), -EMSGSIZE, "from 14 to 4086");
	REFUSED(tw_raw_send(tx, frame.data, 60, 2), -EINVAL, "unknown flags");
	REFUSED(tw_raw_send_payload(tx, 512, "x", 1, 0), -EINVAL, "from 0 to 511");
	REFUSED(tw_raw_send_payload(tx, 0, frame.data, info.longest_payload + 1, 0), -EMSGSIZE,
		"at most");
	REFUSED(tw_raw_tx_open(card, PORT, 100, &none), -EINVAL, "multiple of 4096");
	REFUSED(tw_raw_tx_open(card, PORT, (1ULL << 32) + 4096, &none), -ENOSPC, "Ask for less");
	REFUSED(tw_raw_tx_open(card, 8, 0, &none), -EINVAL, "no port 8");
}

/* The card reads each record late, so one that was overwritten early would go out wrong. */
CASE(late_completion)
{
	struct tw_raw_tx *tx = open_tx(0);
	struct frame frame;

	ask("set late-completion true");
	ask("set completion-delay-ns 10000000");
	for (unsigned int i = 0; i < 24; i++) {
		frame = plain_frame(i < 12 ? 60 : i * 63, i);
		EQUAL(tw_raw_send(tx, frame.data, frame.bytes, 0), 0);
	}
	tw_raw_tx_close(tx);
	tx = open_tx(0);
	frame = plain_frame(4000, 0);
	EQUAL(tw_raw_send(tx, frame.data, frame.bytes, TW_RAW_WARM), 0);
	for (unsigned int i = 0; i < 24; i++) {
		frame = plain_frame(i < 12 ? 60 : i * 63, i);
		far_end_gets(&frame);
	}
}

/* A port whose RUN is cleared behind the driver's back drops its records. */
CASE(stuck_port)
{
	struct frame frame = plain_frame(60, 0);
	struct tw_raw_tx *tx = open_tx(0);

	EQUAL(tw_raw_write_register(card, TW_REG_RUN(PORT), 0), 0);
	EQUAL(tw_raw_send(tx, frame.data, frame.bytes, 0), 0);
	REFUSED(tw_raw_flush(tx), -ETIMEDOUT, "Check its link");
	EQUAL(tw_raw_flush(tx), 0);
	shell("ip link set tw1 down; ip link set tw1 up");
}

/* ATE_ID is an open connection, and the far end reads it. */
CASE(ate_payloads)
{
	struct tw_raw_rx *rx = open_rx(TW_RAW_MAIN_RING);
	/* This needs the pages of that connection's stack too. */
	struct tw_raw_tx *tx = open_tx(port_info.tx_bytes);
	struct tw_raw_arrival arrival;
	struct frame got;
	uint16_t *sum;
	void *place;

	EQUAL(tw_raw_payload_sum("\xab\xcd\xef\xca\xdb\xec\xad", 7), 0x2486);
	EQUAL(tw_raw_send_payload(tx, ATE_ID, "warm", 4, TW_RAW_WARM), 0);
	EQUAL(tw_raw_send_payload(tx, ATE_ID, "copied,", 7, 0), 0);
	do
		CHECK(AWAIT(tw_raw_receive(rx, got.data, sizeof(got.data), &arrival)) > 0);
	while (!(arrival.flags & TW_RAW_REFLECTION) || memcmp(got.data + 54, "copied,", 7) != 0);
	EQUAL(tw_raw_begin_payload(tx, ATE_ID, 100, &place, &sum), 0);
	memcpy(place, "in place", 8);
	*sum = tw_raw_payload_sum("in place", 8);
	EQUAL(tw_raw_end(tx, 8), 0);
	ask("read copied,in place");
}
