/* SPDX-License-Identifier: MIT */
/*
 * Whatever decodes can be encoded, and then means the same to a decoder that has seen no damage.
 * So no failure has touched a dictionary. A message that is cut short is only ever too short.
 */
#include <errno.h>
#include <string.h>

#include "oracle.h"

/* A few bytes can stand for very many values, which would slow the search. */
#define VALUE_BUDGET 20000

struct codecs {
	struct tw_fast_decoder *first, *second;
	struct tw_fast_encoder *encoder;
};

static void check_message(const struct codecs *codecs, const struct tw_fast_message *message)
{
	static uint8_t wire[TW_FAST_MAX_MESSAGE_BYTES];
	ssize_t bytes = tw_fast_encode(codecs->encoder, message, wire, sizeof(wire), NULL);
	struct tw_fast_message again;

	require(bytes > 0);
	require(tw_fast_decode(codecs->second, wire, bytes - 1, &again, NULL) == -EAGAIN);
	require(tw_fast_decode(codecs->second, wire, bytes, &again, NULL) == bytes);
	require(again.template_id == message->template_id);
	require(again.count == message->count && again.text_bytes == message->text_bytes);
	require(!memcmp(again.values, message->values, again.count * sizeof(*again.values)));
	require(!memcmp(again.text, message->text, again.text_bytes));
}

static void check_messages(const struct codecs *codecs, const uint8_t *data, size_t size)
{
	for (size_t at = 0, values = 0; at < size && values < VALUE_BUDGET;) {
		struct tw_fast_error error = { 0 };
		struct tw_fast_message message;
		ssize_t bytes =
			tw_fast_decode(codecs->first, data + at, size - at, &message, &error);

		if (bytes > 0) {
			require((size_t)bytes <= size - at);
			check_message(codecs, &message);
			values += message.count;
		} else if (bytes != -EAGAIN) {
			require(bytes == -EBADMSG || bytes == -EMSGSIZE);
			require(error.text[0] && error.at <= size - at);
			values += bytes == -EMSGSIZE ? VALUE_BUDGET / 2 : 0;
		}
		at += bytes > 0 ? bytes : 1;
	}
}

void check_stream(const struct tw_fast_templates *templates, const uint8_t *data, size_t size,
		  bool tolerant)
{
	struct codecs codecs;

	require(!tw_fast_decoder_create(templates, &codecs.first));
	require(!tw_fast_decoder_create(templates, &codecs.second));
	require(!tw_fast_encoder_create(templates, &codecs.encoder));
	tw_fast_decoder_tolerate(codecs.first, tolerant);
	check_messages(&codecs, data, size);
	tw_fast_encoder_free(codecs.encoder);
	tw_fast_decoder_free(codecs.second);
	tw_fast_decoder_free(codecs.first);
}
