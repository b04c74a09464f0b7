/* SPDX-License-Identifier: MIT */
/* What the parts of test_deaths share. */
#ifndef TESTS_STACK_DEATHS_PLAY_H
#define TESTS_STACK_DEATHS_PLAY_H

#include "../../tcp/pattern.h"
#include "../pair.h"

#define MTU	   576
#define MODERN	   (TW_OPTION_SACK | TW_OPTION_TIMESTAMPS | TW_OPTION_NODELAY)
#define OWN_PORT   81
#define DEAD_TOKEN 7
#define PATIENCE   20000000 /* microseconds */

/* Where in the pattern each stream starts. That of `mine` starts at 0. */
#define THEIRS	   100000
#define LAST_WORDS 200000
#define ASIDE	   300000
#define WORDS	   700 /* bytes */

#define CHECK(condition) check(condition, #condition)

enum sequel {
	NOBODY_LEFT,  /* the keeper recovers, and finds the sockets closed */
	SURVIVOR,     /* a process that shares them recovers in its next call, and goes on */
	SECOND_DEATH, /* the same, after another has died recovering */
	SEQUELS
};

struct scene {
	const char *name;
	void (*prepare)(void);
	void (*act)(void);
	uint32_t flags;
	bool engine;
	void (*finish)(void); /* if not finish_stream() */
};

/* A call that never returned may have moved any number of its bytes. */
struct progress {
	size_t sure;
	size_t most;
};

struct play {
	const struct scene *scene;
	uint64_t point;
	enum sequel sequel;
	struct tw_handle mine, theirs, own_listener, inbox, outbox;
	struct connection aside;
	struct progress written, read;
	size_t sent_by_peer;
	bool shut, peer_shut;
	uint64_t to_lose; /* a bit for each of the next frames */
};

extern struct play play;
extern uint8_t heard[PATTERN_RUN];
extern bool dying_at_accesses; /* as well as at basic blocks */

/* mortal.c */
bool dies_in(void (*act)(void), uint64_t point);

/* play.c */
void check(bool holds, const char *what);
void check_stacks(void);
void lossy(struct node *from, const uint8_t *frame, size_t bytes);
void keep(void);
void run(void);
void write_bytes(size_t bytes);
void read_bytes(size_t bytes);
void peer_writes(size_t bytes);
size_t drain(struct tw_handle handle);
struct tw_handle await_arrival(struct tw_handle at);

/* scenes.c */
void nothing(void);
void writing(void);
void near_a_chunks_end(void);
void acks_waiting(void);
void without_pages(void);
void asked(void);
void asked_by_backlog(void);
void unread_across_chunks(void);
void holes_in_input(void);
void holes_being_filled(void);
void holes_in_output(void);
void timed_out(void);
void window_shut(void);
void written_through_kernel(void);
void shutting(void);
void fin_acknowledged(void);
void fin_waiting(void);
void last_fin_waiting(void);
void closed(void);
void closed_at_both_ends(void);
void syn_answered(void);
void syn_waiting(void);
void handshake_ending(void);
void just_accepted(void);
void listener_closed(void);
void send_datagram(size_t number);
void datagrams_waiting(void);
void cut_off(void);
void card_silent(void);
void reflections_swapped(void);
void write_one_segment(void);
void write_three_segments(void);
void echo(void);
void read_across_chunks(void);
void dial(void);
void begin_listening(void);

/* endings.c */
void finish_stream(void);
void finish_dialling(void);
void finish_accepting(void);
void finish_listening(void);
void finish_unaccepted(void);
void finish_datagrams(void);
void finish_cut_off(void);
void finish_engine(void);

#endif
