// SPDX-License-Identifier: MIT
/*
 * A reader must report the same messages and troubles however its stream is cut.
 *
 * An input is three bytes of settings, and then the stream. A fuzzer would seldom find a right
 * checksum, so FRAME and a length wrap the bytes after them in a good frame. GAP makes a gap.
 */
#include <string.h>
#include <tickwire/fast.h>

#include "../fuzz.h"

#define FRAME	   0xfe
#define GAP	   0xfd
#define MOST_INPUT 4096

static const char xml[] =
	"<templates>"
	"<template name='Count' id='1'><uInt32 name='N'><increment value='1'/></uInt32></template>"
	"<template name='Blob' id='2'><byteVector name='B'/><string name='S'><tail/></string>"
	"</template>"
	"<template name='List' id='3'><sequence name='L'><int64 name='D'><delta/></int64></sequence>"
	"</template>"
	"</templates>";

struct run {
	struct tw_fast_reader *reader;
	uint64_t digest, offset;
	size_t piece;
	int datagrams;
};

static void mix(struct run *run, const void *data, size_t bytes)
{
	for (size_t at = 0; at < bytes; at++)
		run->digest = (run->digest ^ ((const uint8_t *)data)[at]) * 0x100000001b3;
}

static void on_message(void *context, const struct tw_fast_message *message, uint64_t offset)
{
	struct run *run = context;

	require(offset < run->offset);
	mix(run, &offset, sizeof(offset));
	for (uint32_t at = 0; at < message->count; at++) {
		const struct tw_fast_value *value = &message->values[at];

		if (value->type <= TW_FAST_DECIMAL)
			mix(run, &value->number, sizeof(value->number));
		else if (value->type <= TW_FAST_BYTES)
			mix(run, message->text + value->string.offset, value->string.bytes);
	}
}

static void on_trouble(void *context, const struct tw_fast_error *error)
{
	struct run *run = context;

	require(error->at <= run->offset && *error->text);
	mix(run, &error->at, sizeof(error->at));
	mix(run, error->text, strlen(error->text));
}

static void deliver(struct run *run, const uint8_t *data, size_t bytes)
{
	for (size_t at = 0; at < bytes; at += run->piece) {
		size_t length = bytes - at < run->piece ? bytes - at : run->piece;
		void *copy = malloc(length);

		memcpy(copy, data + at, length);
		run->offset += length;
		(run->datagrams ? tw_fast_read_datagram : tw_fast_read)(run->reader, copy, length);
		free(copy);
	}
}

static void play(struct run *run, const uint8_t *data, size_t size)
{
	static uint8_t stream[32 * MOST_INPUT];
	size_t length = 0;

	for (size_t at = 0; at < size; at++) {
		size_t number = at + 1 < size ? data[at + 1] : SIZE_MAX;

		if (data[at] == FRAME && number < size - at - 1) {
			length += tw_fast_step_frame(number % 8 ? "35=UA1\1" : "35=UA9\1",
						     data + at + 2, number, stream + length,
						     sizeof(stream) - length);
			at += 1 + number;
		} else if (data[at] == GAP && number != SIZE_MAX) {
			/* It takes away the end of what came before, so that frames are cut. */
			deliver(run, stream, length - (number < length ? number : 0));
			tw_fast_read_gap(run->reader, number);
			run->offset += number;
			length = 0;
			at++;
		} else {
			stream[length++] = data[at];
		}
	}
	deliver(run, stream, length);
	tw_fast_read_end(run->reader);
}

static uint64_t digest_of(const uint8_t *data, size_t size, size_t piece, int datagrams)
{
	static struct tw_fast_templates *templates;
	struct tw_fast_framing framing = {
		.step = data[0] & 1,
		.reset = data[0] >> 1 & 3,
		.skip = data[0] >> 3 & 3,
		.tolerant = data[0] >> 5 & 1,
	};
	struct run run = { .piece = piece, .datagrams = datagrams };
	struct tw_fast_listener listener = { &run, on_message, on_trouble };
	struct tw_fast_error error;

	if (!templates)
		require(!tw_fast_templates_parse(xml, sizeof(xml) - 1, &templates, &error));
	require(!tw_fast_reader_create(templates, &framing, &listener, &run.reader));
	play(&run, data + 3, size - 3);
	tw_fast_reader_free(run.reader);
	return run.digest;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 3 || size > MOST_INPUT)
		return 0;
	require(digest_of(data, size, 32 * MOST_INPUT, 0) == digest_of(data, size, data[1] + 1, 0));
	if (data[2])
		digest_of(data, size, data[2], 1);
	return 0;
}
