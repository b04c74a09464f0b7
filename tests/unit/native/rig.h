/* SPDX-License-Identifier: MIT */
/* Contexts joined by cables in memory, on simulated time. It uses only the public API. */
#ifndef TESTS_NATIVE_RIG_H
#define TESTS_NATIVE_RIG_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "../tcp/pattern.h"
#include "tickwire/tickwire.h"

#define MS(n)	   ((n)*1000ULL)
#define SECONDS(n) ((n)*1000000ULL)

#define RIG_EVENTS 4096

struct frame {
	struct frame *next;
	uint64_t due;
	uint32_t length;
	uint32_t flags;
	uint8_t data[];
};

/* One end of a cable. Its offloads are done here, without lib/wire. */
struct plug {
	struct plug *other;
	struct frame *queue;
	struct frame *lent;
	uint32_t offloads;
	uint32_t mtu;
	uint32_t takes; /* frames that it will still accept, plus one; 0 for any number */
	double loss, reorder, duplicate, corrupt;
	uint64_t delay;
	/* Sees each frame that leaves, and loses it by returning false. */
	bool (*watch)(const uint8_t *frame, uint32_t length);
	uint32_t sent, bursts, joined, summed;
};

struct host {
	struct tickwire_context *context;
	struct plug plugs[2];
	uint32_t plug_count;
	struct tickwire_event events[RIG_EVENTS]; /* merged by stream, until they are taken */
	uint32_t event_count;
};

extern uint64_t rig_now, rig_random;
extern struct host client, server, middle;
extern tickwire_stream listener;

/* A client at 10.0.0.1, and a server at 10.0.0.2 that listens on port 80. */
int rig_start(void **state);
/* Ends every host, having checked that no chunk is lost. */
int rig_stop(void **state);

#define TEST(name)  static void name(void **state __attribute__((unused)))
#define ENTRY(name) cmocka_unit_test_setup_teardown(name, rig_start, rig_stop)
/* For a test that makes its own hosts. */
#define BARE(name) cmocka_unit_test_teardown(name, rig_stop)

void host_create(struct host *host, struct tickwire_config config);
struct plug *host_plug(struct host *host, const char *address,
		       struct tickwire_device_config config);
void rig_join(struct plug *a, struct plug *b);
void rig_pair(struct tickwire_config config, struct tickwire_device_config device);
/* As if it had come down the cable. */
void plug_inject(struct plug *plug, const void *data, uint32_t length);

void host_poll(struct host *host);
/* Polls every host until nothing moves, with no time passing. */
void settle(void);
void pass(uint64_t microseconds);

/* Takes the events that a stream has had, merged. Its flags are 0 if there were none. */
struct tickwire_event news(struct host *host, tickwire_stream stream);
uint64_t counter(const struct host *host, const char *name);
struct tickwire_address at(const char *text);
struct tickwire_stream_info info_of(const struct host *host, tickwire_stream stream);

struct pair {
	tickwire_stream client, server;
};

tickwire_stream dial(const char *address, const struct tickwire_options *options);
tickwire_stream accept_one(struct host *host, tickwire_stream from);
/* With its events taken. */
struct pair open_pair(void);

/* Each makes a call with one item, and returns its result. */
int put(struct host *host, tickwire_stream stream, const void *data, uint32_t length,
	uint32_t flags);
int get(struct host *host, tickwire_stream stream, void *data, uint32_t length);
void hang_up(struct host *host, tickwire_stream stream);

#define assert_reads(host, stream, text)                                         \
	do {                                                                     \
		char got[256] = "";                                              \
		assert_int_equal(get(host, stream, got, 255), sizeof(text) - 1); \
		assert_string_equal(got, text);                                  \
	} while (0)

/* RFC 1071, a byte at a time. */
uint16_t checksum(const uint8_t *data, size_t length, uint32_t start);
uint32_t number_at(const uint8_t *data, size_t width);
void put_number(uint8_t *data, size_t width, uint32_t value);
/* Makes the checksums of a plain frame right, as far as its length allows. */
void repair(uint8_t *frame, size_t length);

#endif
