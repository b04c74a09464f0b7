// SPDX-License-Identifier: MIT
/*
 * Messages that follow each other with no framing.
 *
 * They have no length, so the only way to learn whether one is whole is to decode it from its
 * start. To do that for every piece of a long one would take quadratic time. So each attempt that
 * fails is paid for from a credit, which new bytes add to, and attempts wait while it is spent.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "reader.h"

#define FIRST_CREDIT	(512 << 10) /* enough for 1,000 bytes that come one by one */
#define CREDIT_PER_BYTE 64

static ssize_t fail(struct tw_fast_error *error, int result, const char *text)
{
	error->at = 0;
	snprintf(error->text, sizeof(error->text), "%s", text);
	return result;
}

ssize_t tw_reader_decode(struct tw_fast_reader *reader, const uint8_t *data, size_t bytes,
			 struct tw_fast_message *message, struct tw_fast_error *error)
{
	ssize_t length;

	if (!reader->decoder) {
		if (tw_fast_decoder_create(reader->templates, &reader->decoder))
			return fail(error, -ENOMEM, "there is no memory for a decoder");
		tw_fast_decoder_tolerate(reader->decoder, reader->framing.tolerant);
	}
	if (reader->framing.reset == TW_FAST_RESET_MESSAGE)
		tw_fast_decoder_reset(reader->decoder);
	if (bytes > TW_FAST_MAX_MESSAGE_BYTES)
		bytes = TW_FAST_MAX_MESSAGE_BYTES;
	length = tw_fast_decode(reader->decoder, data, bytes, message, error);
	if (length == -ENOMEM)
		return fail(error, -ENOMEM, "there is no memory for the message");
	if (length == -EAGAIN && bytes == TW_FAST_MAX_MESSAGE_BYTES)
		return fail(error, -EMSGSIZE, "the message is longer than the limit of 1 MiB");
	return length;
}

void tw_reader_refuse(struct tw_fast_reader *reader, uint64_t offset,
		      const struct tw_fast_error *error)
{
	if (error->at)
		tw_reader_trouble(reader, offset, "%.200s (found at offset %" PRIu64 ")",
				  error->text, offset + error->at);
	else
		tw_reader_trouble(reader, offset, "%s", error->text);
}

static bool may_try(struct tw_fast_reader *reader, size_t bytes)
{
	if (!reader->tried) {
		reader->credit = FIRST_CREDIT;
		return true;
	}
	reader->credit += CREDIT_PER_BYTE * (int64_t)(bytes - reader->tried);
	reader->tried = bytes;
	reader->put_off = reader->credit < 0;
	return !reader->put_off;
}

/* Returns the message's length, or 0 if it is unfinished or the stream is lost. */
static size_t use_message(struct tw_fast_reader *reader, const uint8_t *data, size_t bytes,
			  uint64_t offset)
{
	struct tw_fast_message message;
	struct tw_fast_error error;
	ssize_t length = tw_reader_decode(reader, data, bytes, &message, &error);

	reader->put_off = false;
	if (length == -EAGAIN) {
		reader->tried = bytes;
		reader->credit -= bytes;
		return 0;
	}
	if (length < 0) {
		tw_reader_refuse(reader, offset, &error);
		return 0;
	}
	reader->skipped = 0;
	reader->tried = 0;
	reader_deliver(reader, &message, offset);
	return length;
}

static size_t skip(struct tw_fast_reader *reader, size_t bytes)
{
	if (bytes > reader->framing.skip - reader->skipped)
		bytes = reader->framing.skip - reader->skipped;
	reader->skipped += bytes;
	return bytes;
}

size_t tw_reader_use_messages(struct tw_fast_reader *reader, const uint8_t *data, size_t bytes,
			      const char *ending)
{
	size_t at = 0, length = 1;

	while (length && !reader->lost) {
		at += skip(reader, bytes - at);
		if (at == bytes || !(may_try(reader, bytes - at) || ending))
			break;
		length = use_message(reader, data + at, bytes - at, reader->offset + at);
		at += length;
	}
	if (!ending && !reader->lost)
		return at;
	if (!reader->lost && (at < bytes || reader->skipped))
		tw_reader_trouble(reader, reader->offset + at - (at < bytes ? 0 : reader->skipped),
				  "the message is cut short by %s", ending);
	reader->skipped = 0;
	reader->tried = 0;
	return bytes;
}
