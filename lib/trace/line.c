// SPDX-License-Identifier: MIT
#include "trace/line.h"

static const char digits[] = "0123456789abcdef";

static void put(struct tw_line *line, char letter)
{
	if (line->length < sizeof(line->text) - 1)
		line->text[line->length++] = letter;
}

void tw_line_text(struct tw_line *line, const char *text)
{
	while (*text)
		put(line, *text++);
}

static void put_digits(struct tw_line *line, unsigned long value, unsigned int base)
{
	char text[24], *first = text + sizeof(text);

	*--first = 0;
	do
		*--first = digits[value % base];
	while (value /= base);
	tw_line_text(line, first);
}

void tw_line_number(struct tw_line *line, long value)
{
	if (value < 0)
		put(line, '-');
	put_digits(line, value < 0 ? -(unsigned long)value : (unsigned long)value, 10);
}

void tw_line_hex(struct tw_line *line, unsigned long value)
{
	tw_line_text(line, "0x");
	put_digits(line, value, 16);
}

void tw_line_bytes(struct tw_line *line, const void *bytes, size_t count)
{
	put(line, '"');
	for (const unsigned char *byte = bytes; count--; byte++) {
		if (*byte == '\n' || *byte == '\r') {
			tw_line_text(line, *byte == '\n' ? "\\n" : "\\r");
		} else if (*byte >= ' ' && *byte <= '~' && *byte != '\\' && *byte != '"') {
			put(line, (char)*byte);
		} else {
			tw_line_text(line, "\\x");
			put(line, digits[*byte / 16]);
			put(line, digits[*byte % 16]);
		}
	}
	put(line, '"');
}

void tw_line_name(struct tw_line *line, const struct tw_name *names, long value)
{
	while (names->name && names->value != value)
		names++;
	if (names->name)
		tw_line_text(line, names->name);
	else
		tw_line_number(line, value);
}

void tw_line_flags(struct tw_line *line, const struct tw_name *names, unsigned long value)
{
	if (!value)
		put(line, '0');
	for (; names->name; names++) {
		if (!(value & names->value))
			continue;
		value &= ~names->value;
		tw_line_text(line, names->name);
		if (value)
			put(line, '|');
	}
	if (value)
		tw_line_hex(line, value);
}

void tw_line_end(struct tw_line *line)
{
	line->text[line->length++] = '\n';
}
