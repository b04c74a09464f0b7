/* SPDX-License-Identifier: MIT */
/*
 * The module's fuzzer. Threads make random moves on a shared pool of descriptors and two stacks.
 * It never writes through a mapping of the card, and its keeper does not either.
 */
#ifndef FUZZ_H
#define FUZZ_H

#include "../hand.h"

#define STACKS 2
#define SLOTS  24 /* few, so that calls meet each other's sockets */
#define SETS   4
#define PORTS  8

#define PICK(array) ((array)[below(COUNT(array))])
#define ONE_OF(...) PICK(((const long[]){ __VA_ARGS__ }))

struct move {
	void (*make)(void);
	unsigned int weight; /* 0 ends a table */
};

extern const struct move ioctl_moves[], socket_moves[], option_moves[], call_moves[], arena_moves[],
	mapping_moves[], netlink_moves[];

/* A process without access has unmapped them. */
extern struct stack stacks[STACKS];
extern bool has_access;
extern int first_port;

/* draw.c: each thread has its own generator. */
void seed_draws(uint64_t seed);
uint64_t draw(void);
uint32_t below(uint32_t limit);
bool one_in(uint32_t n);
/* `plausible`, but now and then a value at some edge. */
uint32_t mostly(uint32_t plausible);
/* `good`, but now and then a pointer that cannot be used. */
void *mostly_at(void *good);
void fill(void *to, size_t bytes);
/* Both in network order. The addresses are the guest's own or on its cable. */
uint32_t some_address(void);
uint16_t some_port(void);
const struct stack *some_stack(void);

/* pool.c: any thread may close a descriptor while another uses it. */
enum kind {
	DEVICE,
	CARD,
	RING,
	LOAN,
	CHANNEL,
	LEASE,
	EPOLL,
	WATCH,
	STREAM,
	LISTENER,
	DATAGRAM,
	KINDS
};
void empty_pool(void);
/* Mostly of that kind. */
int some_fd(enum kind kind);
int some_socket(void);
/* Closes another to make room, if need be. Returns `fd`, which may be negative. */
int pool(enum kind kind, int fd);
void close_one(enum kind kind);
void close_all(enum kind kind);

/* tally.c: shared by all processes. */
void start_tally(void);
/* Counts a call, which has failed if `result` is negative, and returns that. */
long tally(const char *name, long result);
void print_tally(void);

/* sockets.c */
int open_socket(enum kind kind, const struct stack *stack);
/* The slot of one of the stack's sockets, as a rule. */
uint32_t some_slot(const struct stack *stack);
struct tw_tuple some_flow(const struct stack *stack, uint32_t slot);

/* arena.c: adds to a slot's stream what its kind of socket expects there. */
void deliver(const struct stack *stack, uint32_t slot);

/* capture.c: root begins one, which lasts as long as its process. */
void prepare_capture(void);
void begin_capture(void);
bool is_captured(void);

/* netlink.c: returns 0, or -1 with errno set. */
int ask_for_capture(uint32_t ifindex);

/* A thread calls these before any thread makes a move. */
void prepare_mappings(void);
void prepare_netlink(void);

#endif
