/* SPDX-License-Identifier: MIT */
/* The parts of `tickwire measure`. Those that return bool have explained a failure on stderr. */
#ifndef TW_TOOLS_MEASURE_H
#define TW_TOOLS_MEASURE_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MEASURE_MAX_FRAME 1514 /* without the FCS */

struct measure_plan {
	bool stac; /* or else `trigger` */
	char type;
	bool fire_all, quiet;
	size_t count;
	size_t trigger_bytes; /* with the FCS */
	unsigned int first_id, last_id;
	uint64_t seed;
	double offset_ns;
	unsigned int timeout_ms;
	const char *send_port, *answer_port;
	struct sockaddr_in peer; /* AF_UNSPEC unless the tool opens the connections */
};

/* A message or an answer. The index is the frame's 8 bytes, as they lie in memory. */
struct measure_record {
	uint64_t order, index;
	uint64_t tick; /* 0 if it is not known */
};

struct measure_results {
	uint32_t tick_rate;
	struct measure_record *messages, *answers;
	size_t sent, answer_count, answer_room;
	int64_t *samples; /* ticks from a message to its answer */
	size_t sample_count;
	size_t firing;	  /* messages that should be answered */
	size_t answered;  /* those of them that were */
	size_t came_back; /* messages seen to arrive at one of the card's ports */
};

/* measure.c. Returns false. */
bool measure_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* traffic.c */
void measure_draw_messages(const struct measure_plan *plan, struct measure_record *messages);
bool measure_fires(const struct measure_plan *plan, uint64_t index);
/* Builds the frame of the message that is sent as number `turn`, and returns its length. */
size_t measure_build(const struct measure_plan *plan, size_t turn, uint64_t index, uint8_t *frame);
/* Returns whether the frame is a TCP segment with data. */
bool measure_read_answer(const struct measure_plan *plan, const uint8_t *frame, size_t bytes,
			 uint64_t *index);

/* run.c */
bool measure_run(const struct measure_plan *plan, struct measure_results *results);

/* report.c. Returns false, too, unless the answers were exactly those expected. */
bool measure_report(const struct measure_plan *plan, struct measure_results *results);

#endif
