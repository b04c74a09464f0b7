// SPDX-License-Identifier: MIT
#include "transcript.h"

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char xml[] =
	"<templates>"
	"<template name='Count' id='1'><uInt32 name='N'><increment value='1'/></uInt32></template>"
	"<template name='Blob' id='2'><byteVector name='B'/></template>"
	"<template name='Fresh' id='4' reset='yes'><byteVector name='B'/></template>"
	"<template name='List' id='5'><sequence name='L'>"
	"<uInt32 name='C'><constant value='1'/></uInt32></sequence></template>"
	"</templates>";

struct transcript heard;
uint64_t decoded_in_vain;
unsigned int failing_allocation;
size_t last_reallocation;

static struct tw_fast_templates *templates;

__typeof__(tw_fast_decode) __real_tw_fast_decode, __wrap_tw_fast_decode;
void *__real_calloc(size_t count, size_t bytes), *__wrap_calloc(size_t count, size_t bytes);
void *__real_realloc(void *old, size_t bytes), *__wrap_realloc(void *old, size_t bytes);

ssize_t __wrap_tw_fast_decode(struct tw_fast_decoder *decoder, const void *data, size_t bytes,
			      struct tw_fast_message *message, struct tw_fast_error *error)
{
	ssize_t length = __real_tw_fast_decode(decoder, data, bytes, message, error);

	decoded_in_vain += length == -EAGAIN ? bytes : 0;
	return length;
}

static bool must_fail(void)
{
	return failing_allocation && !--failing_allocation;
}

void *__wrap_calloc(size_t count, size_t bytes)
{
	return must_fail() ? NULL : __real_calloc(count, bytes);
}

void *__wrap_realloc(void *old, size_t bytes)
{
	last_reallocation = bytes;
	return must_fail() ? NULL : __real_realloc(old, bytes);
}

static void on_message(void *context, const struct tw_fast_message *message, uint64_t offset)
{
	size_t used = strlen(heard.events);

	assert_ptr_equal(context, &heard);
	assert_int_equal(message->count,
			 message->template_id == 5 ? 2 + 3 * message->values->number : 1);
	heard.messages++;
	snprintf(heard.events + used, sizeof(heard.events) - used, "%" PRIu64 "@%" PRIu64 " ",
		 message->values->type != TW_FAST_BYTES ? message->values->number
							: message->values->string.bytes,
		 offset);
}

static void on_trouble(void *context, const struct tw_fast_error *error)
{
	size_t used = strlen(heard.events);

	assert_ptr_equal(context, &heard);
	heard.troubles++;
	snprintf(heard.events + used, sizeof(heard.events) - used, "!%" PRIu64 " ", error->at);
	memcpy(heard.cause, error->text, sizeof(heard.cause));
}

void start(struct tw_fast_framing framing)
{
	struct tw_fast_listener listener = { &heard, on_message, on_trouble };
	struct tw_fast_error error;

	failing_allocation = 0;
	if (!templates)
		assert_int_equal(tw_fast_templates_parse(LITERAL(xml), &templates, &error), 0);
	tw_fast_reader_free(heard.reader);
	heard = (struct transcript){ 0 };
	decoded_in_vain = 0;
	assert_int_equal(tw_fast_reader_create(templates, &framing, &listener, &heard.reader), 0);
}

int finish(void **state)
{
	(void)state;
	tw_fast_reader_free(heard.reader);
	tw_fast_templates_free(templates);
	heard.reader = NULL;
	return 0;
}

/* Each piece has an allocation of its own, so that a look beyond it or back at it is caught. */
void read_in_pieces(const void *data, size_t bytes, size_t piece)
{
	for (size_t at = 0; at < bytes; at += piece) {
		size_t length = bytes - at < piece ? bytes - at : piece;
		void *copy = malloc(length);

		memcpy(copy, (const char *)data + at, length);
		tw_fast_read(heard.reader, copy, length);
		free(copy);
	}
}

void expect_in_any_pieces(struct tw_fast_framing framing, const void *data, size_t bytes,
			  const char *events)
{
	for (size_t piece = 1; piece <= bytes; piece++) {
		start(framing);
		read_in_pieces(data, bytes, piece);
		tw_fast_read_end(heard.reader);
		assert_string_equal(heard.events, events);
	}
}
