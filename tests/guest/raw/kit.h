/* SPDX-License-Identifier: MIT */
/*
 * `raw-cases NAME` runs one case. A case asks for what it needs of the far end and of the card with
 * a line of output, and tests/system/test_raw.py answers with an empty line once that is done.
 */
#ifndef TW_TESTS_RAW_KIT_H
#define TW_TESTS_RAW_KIT_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include <tickwire/raw.h>

#include "card/registers.h"

/* A broadcast on port 0 would fire the trigger. */
#define PORT	  1
#define ETHERTYPE 0x88b5
#define FCS	  4
#define LONGEST	  9018
#define ATE_ID	  7

#define CASE(name)                                                  \
	static void case_##name(void);                              \
	__attribute__((constructor)) static void enrol_##name(void) \
	{                                                           \
		enrol(#name, case_##name);                          \
	}                                                           \
	static void case_##name(void)

#define CHECK(truth)	   ((truth) ? (void)0 : fail(__FILE__, __LINE__, #truth, 0, 1))
#define EQUAL(got, wanted) equal(__FILE__, __LINE__, #got, (long long)(got), (long long)(wanted))
/* The call must fail so, and its explanation must have these words. */
#define REFUSED(call, result, words) (EQUAL(call, result), CHECK(strstr(tw_raw_error(), words)))

/* Repeats a receiving call until it gives something. */
#define AWAIT(call)                                         \
	({                                                  \
		ssize_t got_;                               \
		for (int tries_ = 0; !(got_ = (call));)     \
			doze(__FILE__, __LINE__, ++tries_); \
		got_;                                       \
	})

struct frame {
	size_t bytes;
	char data[LONGEST + FCS];
};

void enrol(const char *name, void (*run)(void));
_Noreturn void fail(const char *file, int line, const char *what, long long got, long long wanted);
void equal(const char *file, int line, const char *what, long long got, long long wanted);
void doze(const char *file, int line, int tries);
void shell(const char *command);
int64_t now_ns(void);

/* Frames for the port. Their contents follow from their length and `seed`. */
struct frame plain_frame(size_t bytes, unsigned int seed);
struct frame tagged_frame(uint16_t vlan);
struct frame udp_frame(uint16_t from_port, uint16_t to_port);

void ask(const char *format, ...) __attribute__((format(printf, 1, 2)));
void far_end_sends(const struct frame *frame);
/* This must be the next frame of ETHERTYPE to reach the far end. */
void far_end_gets(const struct frame *frame);

/* Opened for every case, since every case may want them. */
extern struct tw_raw_card *card;
extern struct tw_raw_port_info port_info;
struct tw_raw_rx *open_rx(int ring);
struct tw_raw_tx *open_tx(size_t bytes);
/* An extra ring for ETHERTYPE, which no stray frame disturbs. */
struct tw_raw_rx *open_quiet_rx(int ring);
/* The next frame in the ring must be this one, leaving ARP and the like aside. */
struct tw_raw_arrival arrives(struct tw_raw_rx *rx, const struct frame *frame);
bool is_stray(const char *data);
/* Has the card write more than a lap of plain frames, through the port's loopback. */
void lap_the_ring(void);
uint32_t read_register(uint32_t offset);

#endif
