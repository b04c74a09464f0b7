/* SPDX-License-Identifier: MIT */
/* `module-cases NAME` starts as root, and checks one way of misusing the module. */
#ifndef KIT_H
#define KIT_H

#include "../hand.h"

#define FAILS(call, error)   CHECK((long)(call) == -1 && errno == (error))
#define CALL(stack, op, ...) call(stack, TW_CALL_##op, (struct tw_call){ __VA_ARGS__ })

#define PATIENCE_MS 30000

#define CASE(name)                                                  \
	static void name(void);                                     \
	__attribute__((constructor)) static void enrol_##name(void) \
	{                                                           \
		enrol(#name, name);                                 \
	}                                                           \
	static void name(void)

void enrol(const char *name, void (*run)(void));

/* A port that nothing else uses, here or at the peer. */
extern int own_port;

long number_in(const char *path);
int bound(int type, int port);
int bound_by(int fd, int port);

/* Each returns what its ioctl does. */
int take_ring(int card, int ring);
int take_loan(int card, uint32_t bytes);
int take_lease(int card, bool main_only);
int add_rule(int card, int ring, uint8_t protocol);
int claim(int lease, int port);

struct tw_raw_port_facts port_facts(int card);
/* Waits until nothing holds the module. */
void await_no_users(void);
/* As root: no ring, rule or transmit memory of the port is held. */
void check_all_free(void);

#endif
