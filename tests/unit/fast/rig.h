/* SPDX-License-Identifier: MIT */
/* A codec for tests: templates from text, bytes from hex, and messages as text. */
#ifndef TESTS_UNIT_FAST_RIG_H
#define TESTS_UNIT_FAST_RIG_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include <tickwire/fast.h>

#define RIG_COUNT(list) (sizeof(list) / sizeof((list)[0]))

struct rig {
	struct tw_fast_templates *templates;
	struct tw_fast_decoder *decoder;
	struct tw_fast_encoder *encoder;
	struct tw_fast_message message;
	struct tw_fast_error error;
};

/* Text that grows. Clear it to begin with, and free `text` in the end. */
struct rig_text {
	char *text;
	size_t bytes, room;
};

void rig_add(struct rig_text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void rig_repeat(struct rig_text *text, const char *piece, size_t count);

void rig_open(struct rig *rig, const char *xml);
/* Makes template 1, named T, of these fields. */
void rig_open_fields(struct rig *rig, const char *fields);
void rig_close(struct rig *rig);

size_t rig_unhex(const char *hex, uint8_t *bytes);
/* From a copy of just that size, so that the sanitizer sees any read beyond it. */
ssize_t rig_decode(struct rig *rig, const void *data, size_t bytes);
/* Offers every shorter piece first: each must be too short, and change nothing. */
ssize_t rig_decode_bytewise(struct rig *rig, const void *data, size_t bytes);
/* As in "a=1 s[(b=15e-1)(b=2e0)] g{c=x\00} U<d=4>". It lasts until the next call. */
const char *rig_show(const struct rig *rig, const struct tw_fast_message *message);
void rig_assert_contains(const char *text, const char *part);

/* A file of the public test data, with a NUL after it. Skips the test if that is absent. */
char *rig_public_file(const char *name, size_t *bytes);

#endif
