/* SPDX-License-Identifier: MIT */
#include <inttypes.h>

#include "rig.h"

#define PUBLIC_DATA "../shared/data/fast/"

void rig_add(struct rig_text *text, const char *format, ...)
{
	for (;;) {
		size_t left = text->room - text->bytes, bytes;
		va_list arguments;

		va_start(arguments, format);
		bytes = vsnprintf(left ? text->text + text->bytes : NULL, left, format, arguments);
		va_end(arguments);
		if (bytes < left) {
			text->bytes += bytes;
			return;
		}
		text->room = 2 * (text->room + bytes) + 1;
		text->text = reallocarray(text->text, text->room, 1);
		assert_non_null(text->text);
	}
}

void rig_repeat(struct rig_text *text, const char *piece, size_t count)
{
	while (count--)
		rig_add(text, "%s", piece);
}

void rig_open(struct rig *rig, const char *xml)
{
	*rig = (struct rig){ 0 };
	if (tw_fast_templates_parse(xml, strlen(xml), &rig->templates, &rig->error))
		fail_msg("line %" PRIu64 ": %s\n%.2000s", rig->error.at, rig->error.text, xml);
	assert_int_equal(tw_fast_decoder_create(rig->templates, &rig->decoder), 0);
	assert_int_equal(tw_fast_encoder_create(rig->templates, &rig->encoder), 0);
}

void rig_open_fields(struct rig *rig, const char *fields)
{
	struct rig_text xml = { 0 };

	rig_add(&xml, "<templates><template name='T' id='1'>%s</template></templates>", fields);
	rig_open(rig, xml.text);
	free(xml.text);
}

void rig_close(struct rig *rig)
{
	tw_fast_encoder_free(rig->encoder);
	tw_fast_decoder_free(rig->decoder);
	tw_fast_templates_free(rig->templates);
}

size_t rig_unhex(const char *hex, uint8_t *bytes)
{
	size_t count = 0;

	for (; *(hex += strspn(hex, " ")); hex += 2)
		bytes[count++] = strtoul((char[]){ hex[0], hex[1], 0 }, NULL, 16);
	return count;
}

ssize_t rig_decode(struct rig *rig, const void *data, size_t bytes)
{
	void *copy = bytes ? memcpy(malloc(bytes), data, bytes) : NULL;
	ssize_t result = tw_fast_decode(rig->decoder, copy, bytes, &rig->message, &rig->error);

	free(copy);
	return result;
}

ssize_t rig_decode_bytewise(struct rig *rig, const void *data, size_t bytes)
{
	ssize_t result = -EAGAIN;

	for (size_t piece = 0; piece <= bytes && result == -EAGAIN; piece++) {
		result = rig_decode(rig, data, piece);
		if (result >= 0)
			assert_int_equal(result, piece);
	}
	return result;
}

static void show_scalar(struct rig_text *shown, const struct tw_fast_value *value, const char *text)
{
	if (value->type == TW_FAST_DECIMAL)
		rig_add(shown, "%" PRId64 "e%d", value->integer, value->exponent);
	else if (value->type == TW_FAST_INT32 || value->type == TW_FAST_INT64)
		rig_add(shown, "%" PRId64, value->integer);
	else if (value->type < TW_FAST_DECIMAL)
		rig_add(shown, "%" PRIu64, value->number);
	for (uint32_t at = 0; value->type > TW_FAST_DECIMAL && at < value->string.bytes; at++) {
		uint8_t byte = text[value->string.offset + at];

		rig_add(shown, byte < ' ' || byte > '~' ? "\\%02x" : "%c", byte);
	}
}

const char *rig_show(const struct rig *rig, const struct tw_fast_message *message)
{
	static struct rig_text shown;
	char closers[2 * TW_FAST_MAX_DEPTH + 2] = "";
	size_t depth = 0;
	bool first = true;

	shown.bytes = 0;
	rig_add(&shown, "%s", "");
	for (uint32_t at = 0; at < message->count; at++) {
		const struct tw_fast_value *value = &message->values[at];

		if (value->type == TW_FAST_END) {
			assert_true(depth > 0);
			rig_add(&shown, "%c", closers[--depth % sizeof(closers)]);
			first = false;
			continue;
		}
		if (value->type != TW_FAST_ELEMENT)
			rig_add(&shown, "%s%s", first ? "" : " ",
				tw_fast_field(rig->templates, value->field)->name);
		first = value->type >= TW_FAST_SEQUENCE;
		rig_add(&shown, "%c", first ? "[({<"[value->type - TW_FAST_SEQUENCE] : '=');
		if (first)
			closers[depth++] = "])}>"[value->type - TW_FAST_SEQUENCE];
		else
			show_scalar(&shown, value, message->text);
	}
	assert_int_equal(depth, 0);
	return shown.text;
}

void rig_assert_contains(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("\"%s\" lacks \"%s\"", text, part);
}

char *rig_public_file(const char *name, size_t *bytes)
{
	char path[200], *text;
	FILE *file;

	snprintf(path, sizeof(path), PUBLIC_DATA "%s", name);
	file = fopen(path, "rb");
	if (!file) {
		print_message("the public test data %s is absent\n", path);
		skip();
		abort();
	}
	fseek(file, 0, SEEK_END);
	*bytes = ftell(file);
	rewind(file);
	text = calloc(*bytes + 1, 1);
	assert_int_equal(fread(text, 1, *bytes, file), *bytes);
	fclose(file);
	return text;
}
