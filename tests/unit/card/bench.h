/* SPDX-License-Identifier: MIT */
/* A rig in a small make-believe host, with the steps of a driver to work it. */
#ifndef TESTS_UNIT_CARD_BENCH_H
#define TESTS_UNIT_CARD_BENCH_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "cable/rig.h"
#include "logic/catalog.h"

/* Host memory: the main rings of ports 0 and 1, two extra rings, and the completion page. */
enum {
	RING_EXTRA_A = 2,
	RING_EXTRA_B,
	RINGS
};
#define RAM_BASE	   0x500000000
#define RING_ADDRESS(ring) (RAM_BASE + (uint64_t)(ring)*TW_RING_BYTES)
#define DONE_ADDRESS	   RING_ADDRESS(RINGS)
/* DMA to here comes back to the card as register writes. */
#define BAR0_ADDRESS 0xfe000000

#define WIRE_FRAMES 64

struct frame {
	size_t bytes;
	uint64_t trailer;  /* of the last slot, if it came from a ring */
	unsigned int port; /* if it came from the wire */
	uint8_t data[CARD_MAX_FRAME + TW_FCS_BYTES];
};

struct bench {
	struct rig rig;
	struct {
		struct tw_slot rings[RINGS][TW_RING_SLOTS];
		uint16_t done[TW_DONE_SLOTS];
	} ram;
	uint8_t *memory;
	int64_t now, real_now;
	uint64_t last_dma;
	uint32_t read_position[RINGS];
	unsigned int interrupts, observed, sent;
	unsigned int lines; /* that the card has said */
	char last_line[2 * FAULT_TEXT_BYTES];
	int64_t interrupted_at;
	bool probe_finished;
	struct frame wire[WIRE_FRAMES]; /* frame n is at n % WIRE_FRAMES */
};

extern struct bench bench;
extern struct card *const card;
extern const uint8_t port_mac[2][MAC_BYTES];

/* Two ports with ATE, the trigger logic, and faults on both cables. */
struct rig_config default_config(void);
void power_up(const struct rig_config *config);
void start_ports(void);
/* cmocka fixtures: the default rig with both ports running, and the end of any rig. */
int set_up(void **state);
int tear_down(void **state);
#define CARD_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
#define BARE_TEST(test) cmocka_unit_test_teardown(test, tear_down)
#define TEST(name)	static void name(void **state __attribute__((unused)))

void pass_time(int64_t ns);
uint32_t get(uint32_t offset);
void set(uint32_t offset, uint32_t value);
void set_base(uint32_t hi, uint32_t lo, uint64_t address);

/* A frame for that port's address, whose other bytes depend on `mark`. */
struct frame make_frame(unsigned int port, size_t bytes, uint8_t mark);
void arrive(unsigned int port, const struct frame *frame);
/* Returns false, and stays where it is, unless the ring has a whole new frame. */
bool try_take(unsigned int ring, struct frame *frame);
struct frame take(unsigned int ring);
bool ring_is_empty(unsigned int ring);
void assert_carries(const struct frame *got, const struct frame *sent);

/* Loads a record at the start of the port's transmit memory, without ringing it. */
struct tw_tx_record *load_raw(unsigned int port, const struct frame *frame);
void ring_doorbell(unsigned int port);
const struct frame *last_sent(void);

#endif
