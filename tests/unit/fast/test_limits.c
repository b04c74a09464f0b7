/* SPDX-License-Identifier: MIT */
/* The limits on messages, what the encoder refuses, and the use of memory. */
#include "rig.h"

#define MEBIBYTE TW_FAST_MAX_MESSAGE_BYTES

static uint8_t data[MEBIBYTE + 100];
static long allocations, failing = -1;

#define WRAP(name, parameters, arguments)                                         \
	void *__real_##name parameters;                                           \
	void *__wrap_##name parameters;                                           \
	void *__wrap_##name parameters                                            \
	{                                                                         \
		return allocations++ == failing ? NULL : __real_##name arguments; \
	}
/* NOLINTBEGIN(bugprone-macro-parentheses) */
WRAP(malloc, (size_t bytes), (bytes))
WRAP(calloc, (size_t count, size_t bytes), (count, bytes))
WRAP(realloc, (void *old, size_t bytes), (old, bytes))
/* NOLINTEND(bugprone-macro-parentheses) */

static ssize_t decode(struct rig *rig, size_t bytes)
{
	return tw_fast_decode(rig->decoder, data, bytes, &rig->message, &rig->error);
}

static void assert_too_large(struct rig *rig, size_t bytes, const char *cause)
{
	assert_int_equal(decode(rig, bytes), -EMSGSIZE);
	rig_assert_contains(rig->error.text, cause);
}

static void elements_that_take_no_bytes_are_counted(void **state)
{
	struct rig rig;

	(void)state;
	rig_open_fields(&rig, "<sequence name='s'/><int32 name='a' presence='optional'/>");
	assert_int_equal(decode(&rig, rig_unhex("c0 81 077fff 80", data)), 6);
	assert_int_equal(rig.message.count, TW_FAST_MAX_VALUES);
	assert_too_large(&rig, rig_unhex("80 077fff 81", data), "262144 values");
	assert_too_large(&rig, rig_unhex("80 0f7f7f7fff", data), "s of T: 4294967295 elements");
	assert_int_equal(rig.error.at, 1);
	rig_close(&rig);
	rig_open_fields(&rig, "<sequence name='s'><sequence name='t'><length>"
			      "<constant value='100000'/></length></sequence></sequence>");
	assert_too_large(&rig, rig_unhex("c0 81 060da0", data), "262144 values");
	rig_close(&rig);
}

static void lengths_are_bounded(void **state)
{
	struct rig rig;

	(void)state;
	rig_open_fields(&rig, "<string name='a'/>");
	memset(data, 'x', sizeof(data));
	rig_unhex("c0 81", data);
	assert_int_equal(decode(&rig, MEBIBYTE - 1), -EAGAIN);
	assert_too_large(&rig, MEBIBYTE, "message is longer");
	data[MEBIBYTE] |= 0x80;
	assert_too_large(&rig, sizeof(data), "message is longer");
	data[MEBIBYTE - 1] |= 0x80;
	assert_int_equal(decode(&rig, sizeof(data)), MEBIBYTE);
	rig_close(&rig);
	rig_open_fields(&rig, "<byteVector name='a'/>");
	assert_too_large(&rig, rig_unhex("c0 81 0f7f7f7fff", data), "length of 4294967295");
	rig_close(&rig);
	rig_open_fields(&rig, "<sequence name='s'><string name='a'>"
			      "<constant value='0123456789abcdef'/></string></sequence>");
	assert_int_equal(decode(&rig, rig_unhex("c0 81 040080", data)), 5);
	assert_int_equal(rig.message.text_bytes, MEBIBYTE);
	assert_too_large(&rig, rig_unhex("80 040081", data), "strings are longer");
	rig_close(&rig);
}

static void previous_values_are_bounded(void **state)
{
	struct rig_text xml = { 0 };
	struct rig rig;

	(void)state;
	rig_add(&xml, "<templates dictionary='type'><template name='H'><string name='a'>");
	rig_add(&xml, "<copy value='%*s'/></string></template>", MEBIBYTE, "");
	for (int id = 0; id <= 64; id++)
		rig_add(&xml,
			"<template id='%d'><typeRef name='%d'/><templateRef name='H'/></template>",
			id, id);
	rig_add(&xml, "</templates>");
	rig_open(&rig, xml.text);
	data[0] = 0xc0;
	for (data[1] = 0x80; data[1] < 0x80 + 64; data[1]++)
		assert_int_equal(decode(&rig, 2), 2);
	assert_too_large(&rig, 2, "previous values");
	rig_close(&rig);
	free(xml.text);
}

static void dynamic_references_are_bounded(void **state)
{
	uint8_t again[100];
	struct rig rig;

	(void)state;
	rig_open_fields(&rig, "<templateRef/>");
	memset(data, 0x80, 100);
	rig_unhex("c0 81", data);
	assert_too_large(&rig, 100, "nested more than 32 deep");
	rig_unhex("c0 f8", data + TW_FAST_MAX_DEPTH + 1);
	assert_int_equal(decode(&rig, 100), TW_FAST_MAX_DEPTH + 3);
	assert_int_equal(tw_fast_encode(rig.encoder, &rig.message, again, sizeof(again), NULL),
			 TW_FAST_MAX_DEPTH + 3);
	rig_close(&rig);
}

/* Whether each decimal is there decides where the bits of the later ones are. */
static void long_maps_are_followed(void **state)
{
	enum {
		FIELDS = 200
	};
	struct rig_text xml = { 0 };
	struct rig rig;

	(void)state;
	rig_repeat(&xml,
		   "<decimal name='d' presence='optional'><exponent><constant value='0'/>"
		   "</exponent><mantissa><default value='1'/></mantissa></decimal>",
		   FIELDS);
	rig_open_fields(&rig, xml.text);
	for (uint32_t first = 0; first < FIELDS; first++) {
		uint32_t bits = 1 + first, count = 0, bytes;

		memset(data, 0, 100);
		data[0] = 0x40;
		for (; first + count < FIELDS && count < 40; count++, bits += 2)
			data[bits / 7] |= 0x40 >> bits % 7;
		bytes = (bits - 2) / 7 + 1;
		data[bytes - 1] |= 0x80;
		data[bytes++] = 0x81;
		assert_int_equal(rig_decode(&rig, data, bytes), bytes);
		assert_int_equal(rig.message.count, count);
		for (uint32_t at = 0; at < count; at++)
			assert_int_equal(rig.message.values[at].field, 1 + first + at);
	}
	rig_close(&rig);
	free(xml.text);
}

static const char mixed[] =
	"<template name='T' id='1'><uInt32 name='n'><increment/></uInt32>"
	"<string name='c'><constant value='A'/></string><string name='t'><tail/></string>"
	"<sequence name='s'><decimal name='d'/></sequence></template>";

static const struct tw_fast_value good[] = {
	{ .field = 1, .type = TW_FAST_UINT32, .number = 1 },
	{ .field = 2, .type = TW_FAST_ASCII, .string = { 0, 1 } },
	{ .field = 3, .type = TW_FAST_ASCII, .string = { 0, 2 } },
	{ .field = 4, .type = TW_FAST_SEQUENCE, .number = 1 },
	{ .type = TW_FAST_ELEMENT },
	{ .field = 5, .type = TW_FAST_DECIMAL },
	{ .type = TW_FAST_END },
	{ .type = TW_FAST_END },
};

static void encoder_refuses_and_stays_unchanged(void **state)
{
	static const struct {
		uint32_t at;
		struct tw_fast_value value;
		const char *cause;
	} cases[] = {
		{ 0, { 0, 1, TW_FAST_UINT32, .number = 1ull << 32 }, "n: the value is out of" },
		{ 0, { 0, 1, TW_FAST_INT32, .number = 1 }, "has the type int32, not uInt32" },
		{ 0, { 0, 999, TW_FAST_INT32, .number = 1 }, "no known field" },
		{ 1, { 0, 2, TW_FAST_ASCII, .string = { 1, 1 } }, "constant" },
		{ 1, { 0, 3, TW_FAST_ASCII, .string = { 0, 2 } }, "c: it is mandatory" },
		{ 2, { 0, 3, TW_FAST_ASCII, .string = { 0, 1 } }, "cannot shorten" },
		{ 2, { 0, 3, TW_FAST_ASCII, .string = { 0, 3 } }, "not ASCII" },
		{ 2, { 0, 3, TW_FAST_ASCII, .string = { UINT32_MAX, 2 } }, "outside" },
		{ 4, { .type = TW_FAST_END }, "TW_FAST_ELEMENT is due" },
		{ 5, { 0, 5, TW_FAST_DECIMAL, 64, .number = 1 }, "exponent 64" },
		{ 7, { .type = TW_FAST_ELEMENT }, "TW_FAST_END is due" },
		{ 8, { 0, 1, TW_FAST_UINT32, .number = 1 }, "n is left over" },
	};
	struct tw_fast_value values[RIG_COUNT(good) + 1];
	struct tw_fast_message message = { 1, 0, RIG_COUNT(good), 3, good, "AB\xff" };
	struct rig rig;

	(void)state;
	rig_open(&rig, mixed);
	assert_int_equal(tw_fast_encode(rig.encoder, &message, data, 7, NULL), -ENOBUFS);
	assert_int_equal(tw_fast_encode(rig.encoder, &message, data, 8, NULL), 8);
	message.values = values;
	for (size_t at = 0; at < RIG_COUNT(cases); at++) {
		memcpy(values, good, sizeof(good));
		values[0].number = 50;
		values[cases[at].at] = cases[at].value;
		message.count = RIG_COUNT(good) + (cases[at].at == RIG_COUNT(good));
		assert_int_equal(tw_fast_encode(rig.encoder, &message, data, 100, &rig.error),
				 -EINVAL);
		rig_assert_contains(rig.error.text, cases[at].cause);
		assert_int_equal(rig.error.at, cases[at].at);
	}
	values[0].number = 2;
	message.count = RIG_COUNT(good);
	message.template_id = 2;
	assert_int_equal(tw_fast_encode(rig.encoder, &message, data, 100, NULL), -EINVAL);
	message.template_id = 1;
	assert_int_equal(tw_fast_encode(rig.encoder, &message, data, 100, NULL), 4);
	assert_memory_equal(data, "\x80\x81\x80\x80", 4);
	rig_close(&rig);
}

/* A message that makes every buffer grow. */
static size_t make_large(void)
{
	size_t bytes = rig_unhex("f0 81 81", data);

	memset(data + bytes, 'x', 300);
	bytes += 300;
	bytes += rig_unhex("f8 e4", data + bytes);
	memset(data + bytes, 0x81, 200);
	return bytes + 200;
}

static ssize_t decode_and_encode(struct rig *rig, size_t bytes)
{
	ssize_t result = decode(rig, bytes);

	return result < 0 ? result
			  : tw_fast_encode(rig->encoder, &rig->message, data + bytes, bytes, NULL);
}

static void messages_allocate_nothing(void **state)
{
	size_t bytes = make_large();
	struct rig rig;

	(void)state;
	rig_open(&rig, mixed);
	for (int round = 0; round < 100; round++) {
		if (round == 2)
			allocations = 0;
		tw_fast_decoder_reset(rig.decoder);
		tw_fast_encoder_reset(rig.encoder);
		assert_int_equal(decode_and_encode(&rig, bytes), bytes);
	}
	assert_int_equal(allocations, 0);
	rig_close(&rig);
}

static void any_allocation_may_fail(void **state)
{
	size_t bytes = make_large();
	ssize_t result = -ENOMEM;
	long turn = 0;

	(void)state;
	for (; result == -ENOMEM; turn++) {
		struct rig rig = { 0 };

		allocations = 0;
		failing = turn;
		result = tw_fast_templates_parse(mixed, strlen(mixed), &rig.templates, NULL);
		result = result ?: tw_fast_decoder_create(rig.templates, &rig.decoder);
		result = result ?: tw_fast_encoder_create(rig.templates, &rig.encoder);
		result = result ?: decode_and_encode(&rig, bytes);
		failing = -1;
		if (rig.encoder && result == -ENOMEM)
			assert_int_equal(decode_and_encode(&rig, bytes), bytes);
		rig_close(&rig);
	}
	assert_int_equal(result, bytes);
	assert_int_equal(turn, allocations + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(elements_that_take_no_bytes_are_counted),
		cmocka_unit_test(lengths_are_bounded),
		cmocka_unit_test(previous_values_are_bounded),
		cmocka_unit_test(dynamic_references_are_bounded),
		cmocka_unit_test(long_maps_are_followed),
		cmocka_unit_test(encoder_refuses_and_stays_unchanged),
		cmocka_unit_test(messages_allocate_nothing),
		cmocka_unit_test(any_allocation_may_fail),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
