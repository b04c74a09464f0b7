// SPDX-License-Identifier: MIT
#include "step.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define SEPARATOR	   1
#define MOST_VERSION_BYTES 32
#define MOST_DIGITS	   12 /* some senders pad their lengths with zeros */

/* After its first failure it stays where it is, so a run of calls needs only one check. */
struct cursor {
	const uint8_t *at, *end;
	enum step_verdict verdict;
};

static bool has_more(struct cursor *cursor)
{
	if (cursor->verdict == STEP_GOOD && cursor->at == cursor->end)
		cursor->verdict = STEP_UNFINISHED;
	return cursor->verdict == STEP_GOOD;
}

static void expect(struct cursor *cursor, const char *text)
{
	for (; *text && has_more(cursor); text++)
		if (*cursor->at++ != (uint8_t)*text)
			cursor->verdict = STEP_NO_HEADER;
}

static uint64_t take_number(struct cursor *cursor)
{
	uint64_t number = 0;
	int digits = 0;

	for (; digits < MOST_DIGITS && has_more(cursor); digits++) {
		if (*cursor->at < '0' || *cursor->at > '9')
			break;
		number = 10 * number + (*cursor->at++ - '0');
	}
	if (!digits && cursor->verdict == STEP_GOOD)
		cursor->verdict = STEP_NO_HEADER;
	return number;
}

/* Later editions of STEP name the session protocol that they use, FIXT.1.1. */
static void take_version(struct cursor *cursor)
{
	expect(cursor, has_more(cursor) && *cursor->at == 'F' ? "FIXT" : "STEP");
	for (int bytes = 4; bytes < MOST_VERSION_BYTES && has_more(cursor); bytes++) {
		if (*cursor->at < ' ' || *cursor->at > '~' || *cursor->at == '=')
			break;
		cursor->at++;
	}
}

static bool take_trailer(const uint8_t *body_end, unsigned int *checksum)
{
	struct cursor cursor = { body_end - 1, body_end + STEP_TRAILER_BYTES, STEP_GOOD };

	expect(&cursor, "\00110=");
	*checksum = take_number(&cursor);
	expect(&cursor, "\001");
	return cursor.verdict == STEP_GOOD && cursor.at == cursor.end;
}

enum step_verdict tw_step_measure(const uint8_t *data, size_t bytes, struct step_frame *frame)
{
	struct cursor cursor = { data, data + bytes, STEP_GOOD };

	expect(&cursor, "8=");
	take_version(&cursor);
	expect(&cursor, "\0019=");
	frame->body.bytes = take_number(&cursor);
	expect(&cursor, "\001");
	if (cursor.verdict != STEP_GOOD)
		return cursor.verdict;
	frame->body.data = cursor.at;
	frame->bytes = cursor.at - data + frame->body.bytes + STEP_TRAILER_BYTES;
	if (frame->bytes > TW_FAST_MAX_FRAME_BYTES)
		return STEP_TOO_LONG;
	if (frame->bytes > bytes)
		return STEP_UNFINISHED;
	return take_trailer(cursor.at + frame->body.bytes, &frame->checksum) ? STEP_GOOD
									     : STEP_WRONG_LENGTH;
}

/* A logon's tag 96 holds credentials, not FAST. */
static bool is_of_session(struct step_span type)
{
	return type.bytes == 1 && (*type.data == 'A' || (*type.data >= '0' && *type.data <= '5'));
}

static const char *take_payload(struct cursor *cursor, uint64_t bytes, struct step_span *payload)
{
	if (bytes == UINT64_MAX)
		return "tag 96 of the STEP frame has no length in a tag 95 before it";
	if (bytes >= (size_t)(cursor->end - cursor->at) || cursor->at[bytes] != SEPARATOR)
		return "tag 96 of the STEP frame does not end where tag 95 says";
	*payload = (struct step_span){ cursor->at, bytes };
	return NULL;
}

static uint64_t number_of(struct step_span text)
{
	struct cursor cursor = { text.data, text.data + text.bytes, STEP_GOOD };
	uint64_t number = take_number(&cursor);

	return text.bytes && cursor.at == cursor.end ? number : UINT64_MAX;
}

const char *tw_step_open(struct step_span body, struct step_span *type, struct step_span *payload)
{
	struct cursor cursor = { body.data, body.data + body.bytes, STEP_GOOD };
	uint64_t payload_bytes = UINT64_MAX;

	*type = *payload = (struct step_span){ body.data, 0 };
	while (cursor.at < cursor.end && !is_of_session(*type)) {
		uint64_t tag = take_number(&cursor);
		struct step_span value;

		expect(&cursor, "=");
		if (cursor.verdict != STEP_GOOD)
			return "a field of the STEP frame is not of the form TAG=VALUE";
		if (tag == 96)
			return take_payload(&cursor, payload_bytes, payload);
		/* tw_step_measure() saw that the body ends with a separator. */
		for (value.data = cursor.at; *cursor.at != SEPARATOR;)
			cursor.at++;
		value.bytes = cursor.at++ - value.data;
		if (tag == 35)
			*type = value;
		else if (tag == 95)
			payload_bytes = number_of(value);
	}
	return NULL;
}

uint32_t tw_step_template_id(struct step_span type)
{
	uint64_t id;

	if (type.bytes < 2 || memcmp(type.data, "UA", 2) != 0)
		return TW_FAST_NONE;
	id = number_of((struct step_span){ type.data + 2, type.bytes - 2 });
	return id < TW_FAST_NONE ? id : TW_FAST_NONE;
}

static uint8_t *append(uint8_t *to, const void *data, size_t bytes)
{
	if (bytes)
		memcpy(to, data, bytes);
	return to + bytes;
}

ssize_t tw_fast_step_frame(const char *fields, const void *data, size_t bytes, void *buffer,
			   size_t size)
{
	char header[48], lead[48], trailer[STEP_TRAILER_BYTES + 1];
	size_t field_bytes = strlen(fields);
	size_t lead_bytes = snprintf(lead, sizeof(lead), "95=%zu\00196=", bytes);
	size_t body_bytes = field_bytes + lead_bytes + bytes + 1;
	size_t header_bytes =
		snprintf(header, sizeof(header), "8=STEP.1.0.0\0019=%zu\001", body_bytes);
	size_t summed = header_bytes + body_bytes;
	uint8_t *to = buffer;

	if (bytes > TW_FAST_MAX_FRAME_BYTES ||
	    summed + STEP_TRAILER_BYTES > TW_FAST_MAX_FRAME_BYTES)
		return -EMSGSIZE;
	if (summed + STEP_TRAILER_BYTES > size)
		return -ENOBUFS;
	to = append(to, header, header_bytes);
	to = append(to, fields, field_bytes);
	to = append(to, lead, lead_bytes);
	to = append(to, data, bytes);
	*to++ = SEPARATOR;
	snprintf(trailer, sizeof(trailer), "10=%03u\001", tw_step_sum(buffer, summed));
	append(to, trailer, STEP_TRAILER_BYTES);
	return summed + STEP_TRAILER_BYTES;
}
