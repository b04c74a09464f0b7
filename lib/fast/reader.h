/* SPDX-License-Identifier: MIT */
/* The parts of a reader. reader.c joins the pieces of a stream, and the other two use its bytes. */
#ifndef TW_FAST_READER_H
#define TW_FAST_READER_H

#include "step.h"

/* Bytes that wait for the rest of their message or frame. */
struct remainder {
	uint8_t *data;
	size_t start, bytes, room;
};

struct tw_fast_reader {
	const struct tw_fast_templates *templates;
	struct tw_fast_framing framing;
	struct tw_fast_listener listener;
	struct tw_fast_decoder *decoder; /* NULL until there is a message to decode */
	struct remainder held;
	uint64_t offset; /* of the first byte that is not yet used */
	/* Trouble has been reported, or is excused. Only a good frame or a datagram ends this. */
	bool lost;
	bool datagrams;
	/* Why the dictionaries may differ from the sender's, until the next message says so. */
	const char *doubt;

	/* Without STEP */
	uint32_t skipped; /* before the next message, so far */
	size_t tried;	  /* bytes of it that have been seen */
	int64_t credit;	  /* bytes that may still be decoded in vain */
	bool put_off;	  /* an attempt, for want of credit */

	/* With STEP */
	struct step_sums sums;
	uint64_t passed;
};

/* reader.c */
void tw_reader_trouble(struct tw_fast_reader *reader, uint64_t offset, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void tw_reader_reset(struct tw_fast_reader *reader);
void tw_reader_voice_doubt(struct tw_fast_reader *reader, uint32_t template_id, uint64_t offset);

static inline void reader_deliver(struct tw_fast_reader *reader,
				  const struct tw_fast_message *message, uint64_t offset)
{
	if (reader->doubt)
		tw_reader_voice_doubt(reader, message->template_id, offset);
	if (reader->listener.message)
		reader->listener.message(reader->listener.context, message, offset);
}

/*
 * The next two take the bytes at the reader's offset, and return how many they are done with.
 * `ending` is NULL if more may follow. Otherwise it names what comes next, and they use them all.
 */

/* reader_messages.c */
size_t tw_reader_use_messages(struct tw_fast_reader *reader, const uint8_t *data, size_t bytes,
			      const char *ending);
/* As tw_fast_decode(), within the limit of a message's length and with the framing's resets. */
ssize_t tw_reader_decode(struct tw_fast_reader *reader, const uint8_t *data, size_t bytes,
			 struct tw_fast_message *message, struct tw_fast_error *error);
/* Reports a failure of that. `offset` is the message's. */
void tw_reader_refuse(struct tw_fast_reader *reader, uint64_t offset,
		      const struct tw_fast_error *error);

/* reader_frames.c */
size_t tw_reader_use_frames(struct tw_fast_reader *reader, const uint8_t *data, size_t bytes,
			    const char *ending);

#endif
