// SPDX-License-Identifier: MIT
/* Messages in STEP frames, and the search for the next good frame. */
#include <errno.h>
#include <string.h>

#include "reader.h"

/* A feed has more types of frame than most of its users have templates for. */
static bool lacks_template(const struct tw_fast_templates *templates, struct step_span type)
{
	uint32_t id = tw_step_template_id(type);
	const struct tw_fast_field *field;

	if (id == TW_FAST_NONE)
		return false;
	for (uint32_t number = 0; (field = tw_fast_field(templates, number)); number++)
		if (field->parent == TW_FAST_NONE && field->id == id)
			return false;
	return true;
}

/* `start` is the frame's first byte, and `offset` its place in the stream. */
static void use_payload(struct tw_fast_reader *reader, const uint8_t *start, uint64_t offset,
			struct step_span type, struct step_span payload)
{
	size_t skip = reader->framing.skip, at = 0;
	struct tw_fast_message message;
	struct tw_fast_error error;
	ssize_t length = 0;

	while (at < payload.bytes) {
		length = -EAGAIN;
		if (skip < payload.bytes - at)
			length = tw_reader_decode(reader, payload.data + at + skip,
						  payload.bytes - at - skip, &message, &error);
		if (length < 0)
			break;
		reader_deliver(reader, &message, offset);
		at += skip + length;
	}
	if (length >= 0)
		return;
	offset += payload.data - start + at;
	if (!at && length != -ENOMEM && lacks_template(reader->templates, type))
		reader->passed++;
	else if (length == -EAGAIN)
		tw_reader_trouble(reader, offset, "the message is cut short by the end of tag 96");
	else
		tw_reader_refuse(reader, offset + skip, &error);
}

static void use_frame(struct tw_fast_reader *reader, const uint8_t *start, uint64_t offset,
		      const struct step_frame *frame)
{
	struct step_span type, payload;
	const char *fault = tw_step_open(frame->body, &type, &payload);

	reader->lost = false;
	if (reader->framing.reset != TW_FAST_RESET_NEVER)
		tw_reader_reset(reader);
	if (fault)
		tw_reader_trouble(reader, offset, "%s", fault);
	else
		use_payload(reader, start, offset, type, payload);
	/* Whatever was inside it, the next frame's place is known. */
	reader->lost = false;
}

static enum step_verdict judge(struct tw_fast_reader *reader, const uint8_t *data, size_t bytes,
			       uint64_t offset, struct step_frame *frame)
{
	enum step_verdict verdict = tw_step_measure(data, bytes, frame);

	if (verdict == STEP_GOOD &&
	    !tw_step_sum_is(&reader->sums, data, frame->bytes - STEP_TRAILER_BYTES, offset,
			    frame->checksum))
		return STEP_WRONG_CHECKSUM;
	return verdict;
}

static void refuse_frame(struct tw_fast_reader *reader, uint64_t offset, enum step_verdict verdict,
			 const char *ending)
{
	static const char *const causes[] = {
		[STEP_UNFINISHED] = "the STEP frame is cut short by ",
		[STEP_NO_HEADER] = "no STEP frame begins here",
		[STEP_TOO_LONG] = "the STEP frame is longer than the limit of 2 MiB",
		[STEP_WRONG_LENGTH] = "the STEP frame does not end where its length, tag 9, says",
		[STEP_WRONG_CHECKSUM] = "the STEP frame's checksum, tag 10, is wrong",
	};

	if (!reader->lost)
		tw_reader_trouble(reader, offset, "%s%s", causes[verdict],
				  verdict == STEP_UNFINISHED ? ending : "");
}

size_t tw_reader_use_frames(struct tw_fast_reader *reader, const uint8_t *data, size_t bytes,
			    const char *ending)
{
	size_t at = 0;

	while (at < bytes) {
		struct step_frame frame;
		uint64_t offset = reader->offset + at;
		enum step_verdict verdict = judge(reader, data + at, bytes - at, offset, &frame);
		const uint8_t *next;

		if (verdict == STEP_GOOD) {
			use_frame(reader, data + at, offset, &frame);
			at += frame.bytes;
			continue;
		}
		if (verdict == STEP_UNFINISHED && !ending)
			break;
		/* Its length cannot be trusted, so a good frame may begin anywhere within it. */
		refuse_frame(reader, offset, verdict, ending);
		next = memchr(data + at + 1, '8', bytes - at - 1);
		at = next ? (size_t)(next - data) : bytes;
	}
	return at;
}
