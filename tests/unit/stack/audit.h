/* SPDX-License-Identifier: MIT */
/* The sanitizers cannot see inside an arena, so this looks there for them. */
#ifndef TESTS_STACK_AUDIT_H
#define TESTS_STACK_AUDIT_H

#include "rig.h"

/* What is wrong with a stack that has settled, or NULL. */
const char *audit(const struct node *node);

#endif
