/* SPDX-License-Identifier: MIT */
/* What most tests of whole stacks start from: two nodes, a listener on one, and a connection. */
#ifndef TESTS_STACK_PAIR_H
#define TESTS_STACK_PAIR_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "rig.h"

#define PORT 80

#define TEST(name)  static void name(void **state __attribute__((unused)))
#define ENTRY(name) cmocka_unit_test_setup_teardown(name, pair_start, pair_stop)

struct connection {
	struct tw_handle client; /* on `near` */
	struct tw_handle server; /* on `far` */
};

extern struct node near, far;
extern struct tw_handle listener;

int pair_start(void **state);
int pair_stop(void **state);

struct connection pair_connect(void);
/* Sends `text`, and checks that it arrives. */
void pair_say(struct tw_handle from, struct tw_handle to, const char *text);
/* Checks that neither stack holds anything but the listener. */
void pair_expect_clean(void);

#endif
