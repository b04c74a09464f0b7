// SPDX-License-Identifier: MIT
#include "sink.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define MOST_DIGITS 20

void sink_flush(struct sink *sink)
{
	for (size_t at = 0; at < sink->used && !sink->error;) {
		ssize_t written = write(STDOUT_FILENO, sink->bytes + at, sink->used - at);

		if (written >= 0)
			at += written;
		else if (errno == EAGAIN) /* whoever shares the pipe has made it non-blocking */
			poll(&(struct pollfd){ .fd = STDOUT_FILENO, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			sink->error = errno;
	}
	sink->used = 0;
}

void sink_put_slowly(struct sink *sink, const char *bytes, size_t count)
{
	for (size_t at = 0; at < count; at++)
		sink_char(sink, bytes[at]);
}

/* Writes the digits so that they end at `end`, and returns how many there are. */
static int spell(uint64_t number, char *end)
{
	char *at = end;

	do
		*--at = '0' + number % 10;
	while (number /= 10);
	return end - at;
}

void sink_unsigned(struct sink *sink, uint64_t number)
{
	char digits[MOST_DIGITS], *end = digits + sizeof(digits);
	int count = spell(number, end);

	sink_put(sink, end - count, count);
}

static void put_zeros(struct sink *sink, int count)
{
	while (count-- > 0)
		sink_char(sink, '0');
}

void sink_decimal(struct sink *sink, int64_t mantissa, int exponent)
{
	char digits[MOST_DIGITS], *end = digits + sizeof(digits);
	int count = spell(mantissa < 0 ? -(uint64_t)mantissa : (uint64_t)mantissa, end);

	if (mantissa < 0)
		sink_char(sink, '-');
	if (exponent >= 0) {
		sink_put(sink, end - count, count);
		put_zeros(sink, mantissa ? exponent : 0);
	} else if (count > -exponent) {
		sink_put(sink, end - count, count + exponent);
		sink_char(sink, '.');
		sink_put(sink, end + exponent, -exponent);
	} else {
		sink_word(sink, "0.");
		put_zeros(sink, -exponent - count);
		sink_put(sink, end - count, count);
	}
}

void sink_hex(struct sink *sink, const char *bytes, size_t count)
{
	static const char digits[] = "0123456789abcdef";

	for (size_t at = 0; at < count; at++) {
		sink_char(sink, digits[(uint8_t)bytes[at] >> 4]);
		sink_char(sink, digits[bytes[at] & 15]);
	}
}

static size_t plain_run(const char *bytes, size_t count)
{
	size_t at = 0;

	while (at < count && bytes[at] >= ' ' && bytes[at] <= '~' && bytes[at] != '"' &&
	       bytes[at] != '\\')
		at++;
	return at;
}

bool needs_no_escapes(const char *bytes, size_t count)
{
	return plain_run(bytes, count) == count;
}

/* Returns the length of the UTF-8 character at `bytes`, or 0 if there is no valid one. */
static size_t take_character(const uint8_t *bytes, size_t count, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = 0;

	*code = bytes[0];
	while (*code & 0x80 >> length)
		length++;
	if (!length)
		return 1;
	if (length == 1 || length > 4 || length > count)
		return 0;
	*code &= 0x7f >> length;
	for (size_t at = 1; at < length; at++) {
		if ((bytes[at] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[at] & 0x3f);
	}
	if (*code < least[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

/* Control characters, Unicode's own line breaks, and those that turn the direction of writing. */
static bool is_harmful(uint32_t code)
{
	return code < ' ' || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

/* Returns how many bytes it has used. */
static size_t put_character(struct sink *sink, const char *bytes, size_t count,
			    enum escapes escapes)
{
	uint32_t code;
	size_t length = take_character((const uint8_t *)bytes, count, &code);
	bool kept = escapes == ESCAPE_CSV && (code == '\t' || code == '\r' || code == '\n');

	if (length && (kept || !is_harmful(code))) {
		if (escapes == ESCAPE_JSON && (code == '"' || code == '\\'))
			sink_char(sink, '\\');
		if (code == '"')
			sink_quote(sink);
		else
			sink_put(sink, bytes, length);
		return length;
	}
	if (escapes == ESCAPE_JSON) {
		code = length ? code : 0xfffd;
		sink_word(sink, "\\u");
		sink_hex(sink, (char[]){ code >> 8, code }, 2);
		return length ?: 1;
	}
	/* The character's other bytes are no UTF-8 without this one, so they follow suit. */
	sink_word(sink, "\\x");
	sink_hex(sink, bytes, 1);
	return 1;
}

void sink_escaped(struct sink *sink, const char *bytes, size_t count, enum escapes escapes)
{
	for (size_t at = 0; at < count;) {
		size_t plain = plain_run(bytes + at, count - at);

		sink_put(sink, bytes + at, plain);
		at += plain;
		if (at < count)
			at += put_character(sink, bytes + at, count - at, escapes);
	}
}
