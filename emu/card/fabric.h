/* SPDX-License-Identifier: MIT */
/*
 * The clocked part of the card: the user's logic, the words that it is fed, and the intake through
 * which each port's engine takes its payloads.
 *
 * Cycles are simulated in runs, each of which lasts until all is idle or its allowance is spent. A
 * run takes no virtual time. So `cycle`, from which timestamps come, can be a little ahead of the
 * card's clock, and whatever happens next happens after it. When it is behind, it jumps. The
 * logic's own count, io.cycle, jumps with it only while idle, and never skips under a busy design.
 */
#ifndef EMU_CARD_FABRIC_H
#define EMU_CARD_FABRIC_H

#include <tickwire/logic.h>

#include "card/packet.h"
#include "card/queue.h"
#include "card/waveform.h"

#define CARD_MAX_FRAME	 9216 /* without the FCS */
#define ATE_HEADER_BYTES (ETHER_BYTES + IPV4_BYTES + TCPH_BYTES)
#define ATE_MAX_PAYLOAD	 (CARD_MAX_FRAME - ATE_HEADER_BYTES)
#define WORD_BYTES	 4
#define FRAME_GAP_CYCLES 5 /* the preamble and the least gap between frames: 20 bytes */
#define FAULT_TEXT_BYTES 256
#define WINDOW_CYCLES	 2

enum logic_rule {
	RULE_SOF,
	RULE_EOF,
	RULE_LEN,
	RULE_ID,
	RULE_LENGTH,
	RULE_CSUM,
	RULE_WINDOW,
	LOGIC_RULES
};

struct feed {
	struct card_queue frames;
	size_t at;	  /* in the first frame */
	unsigned int gap; /* cycles that are still to be simulated after a frame */
	uint64_t free_at; /* the cycle in which the next may begin */
};

enum intake_stage {
	INTAKE_IDLE,
	INTAKE_HEADERS, /* from sof until ack */
	INTAKE_PAYLOAD,
	INTAKE_CUT_OFF /* after a payload without an end, until sof is low */
};

struct window_question {
	uint16_t id, length;
};

/* What the engine has sampled of the segment that it is sending. */
struct intake_segment {
	uint64_t sof_cycle;	   /* as the logic counts */
	uint64_t start;		   /* when the headers start, as the card counts */
	unsigned int age;	   /* cycles since sof */
	unsigned int headers_sent; /* words */
	unsigned int reported;	   /* a bit for each enum logic_rule */
	bool eof;
	uint8_t len;
	uint16_t id, length;
	uint32_t csum;
	bool advised;			     /* window_available in the cycle before sof */
	struct window_question advice_about; /* and what that was the answer to */
	size_t bytes;
};

struct intake {
	enum intake_stage stage;
	bool settled; /* more cycles with the same outputs would change nothing */
	struct window_question asked[WINDOW_CYCLES + 1]; /* 1, 2 and 3 cycles ago */
	bool advice;					 /* window_available a cycle ago */
	struct intake_segment segment;
	uint8_t payload[ATE_MAX_PAYLOAD];
};

struct fabric_port {
	struct tw_logic_port signals;
	struct feed feed;
	struct intake intake;
};

struct fabric {
	struct tw_logic_io io;
	uint64_t cycle;	       /* the next to simulate */
	int64_t due;	       /* the next run, in nanoseconds */
	bool awake;	       /* the last run ended with work left */
	unsigned int gathered; /* frames that wait for the switch logic_burst */
	uint64_t restless;     /* cycles since the logic was last idle */
	uint64_t broken[LOGIC_RULES];
	char last_fault[FAULT_TEXT_BYTES];
	struct waveform waveform;
	struct fabric_port ports[TW_LOGIC_PORTS];
};

#endif
