/* SPDX-License-Identifier: MIT */
/* Others' test vectors, and others' streams encoded again. */
#include <json-c/json.h>

#include "rig.h"

static json_object *read_json(const char *name)
{
	size_t bytes;
	char *text = rig_public_file(name, &bytes);
	json_object *json = json_tokener_parse(text);

	free(text);
	assert_non_null(json);
	return json;
}

static void open_public(struct rig *rig, const char *name)
{
	size_t bytes;
	char *xml = rig_public_file(name, &bytes);

	rig_open(rig, xml);
	free(xml);
}

static const char *member(json_object *object, const char *name)
{
	return json_object_get_string(json_object_object_get(object, name));
}

/* Writes a value as rig_show() does. */
static void add_value(struct rig_text *text, json_object *value)
{
	if (json_object_is_type(value, json_type_object))
		rig_add(text, "%se%s", member(value, "mantissa"), member(value, "exponent"));
	else
		rig_add(text, "%s", json_object_get_string(value));
}

static void assert_value(struct rig *rig, json_object *value)
{
	struct rig_text expected = { 0 };

	rig_add(&expected, "%s", value ? "Value=" : "");
	if (value)
		add_value(&expected, value);
	assert_string_equal(rig_show(rig, &rig->message), expected.text);
	free(expected.text);
}

static size_t run_spec_case(json_object *test)
{
	json_object *messages = json_object_object_get(test, "messages");
	size_t count = json_object_array_length(messages);
	char name[100];
	struct rig rig;

	snprintf(name, sizeof(name), "vectors/%s", member(test, "templates"));
	open_public(&rig, name);
	for (size_t at = 0; at < count; at++) {
		json_object *message = json_object_array_get_idx(messages, at);
		uint8_t data[100];
		size_t bytes = rig_unhex(member(message, "hex"), data);

		assert_int_equal(rig_decode_bytewise(&rig, data, bytes), bytes);
		assert_string_equal(tw_fast_field(rig.templates, rig.message.template_field)->name,
				    member(message, "template"));
		assert_value(&rig, json_object_object_get(message, "value"));
	}
	rig_close(&rig);
	return count;
}

static void examples_of_the_standard(void **state)
{
	json_object *cases = read_json("vectors/spec_cases.json");
	size_t messages = 0;

	(void)state;
	assert_int_equal(json_object_array_length(cases), 26);
	for (size_t at = 0; at < 26; at++)
		messages += run_spec_case(json_object_array_get_idx(cases, at));
	assert_int_equal(messages, 65);
	json_object_put(cases);
}

/* Template 1 has the field. Template 2 shares its key, and sets the previous value. */
static void open_vector(struct rig *rig, json_object *vector)
{
	const char *type = member(vector, "type"), *rule = member(vector, "operator");
	const char *charset = strcmp(type, "unicode") ? "ascii" : type;
	const char *tag = strcmp(type, charset) ? type : "string";
	json_object *initial = json_object_object_get(vector, "initial");
	struct rig_text xml = { 0 };

	rig_add(&xml, "<templates><template id='1'><%s name='Value' presence='%s' charset='%s'>",
		tag, member(vector, "presence"), charset);
	if (strcmp(rule, "none") != 0) {
		rig_add(&xml, "<%s%s", rule, initial ? " value='" : "");
		if (initial)
			add_value(&xml, initial);
		rig_add(&xml, "%s/>", initial ? "'" : "");
	}
	rig_add(&xml, "</%s></template><template id='2'><%s name='Value' presence='optional'>", tag,
		tag);
	rig_add(&xml, "<copy/></%s></template></templates>", tag);
	rig_open(rig, xml.text);
	free(xml.text);
}

static void set_previous(struct rig *rig, json_object *vector)
{
	const char *value = member(vector, "prevValue"), *state = member(vector, "prevState");
	uint8_t data[100] = { 0xe0, 0x82, 0x80 };
	size_t bytes = 3;

	if (!value && (!state || strcmp(state, "empty") != 0))
		return;
	if (value && !strcmp(member(vector, "type"), "ascii")) {
		bytes = 2 + sprintf((char *)data + 2, "%s", value);
		data[bytes - 1] |= 0x80;
	} else if (value) {
		assert_in_range(strtoul(value, NULL, 10), 0, 126);
		data[2] += strtoul(value, NULL, 10) + 1;
	}
	assert_int_equal(rig_decode(rig, data, bytes), bytes);
}

static void run_vector(json_object *vector)
{
	json_object *expect = json_object_object_get(vector, "expect");
	uint8_t data[100];
	size_t bytes = 1 + rig_unhex(member(vector, "input"), data + 1);
	struct rig rig;

	open_vector(&rig, vector);
	set_previous(&rig, vector);
	/* The vectors have no template id, so their presence map moves over for its bit. */
	data[0] = 0xc0 | (data[1] & 0x7f) >> 1;
	data[1] = 0x81;
	if (member(expect, "error")) {
		assert_int_equal(rig_decode_bytewise(&rig, data, bytes), -EBADMSG);
	} else {
		assert_true(rig_decode_bytewise(&rig, data, bytes) > 0);
		assert_value(&rig, json_object_object_get(expect, "value"));
	}
	rig_close(&rig);
}

static void operator_vectors(void **state)
{
	json_object *file = read_json("vectors/operator_decode.json");
	json_object *vectors = json_object_object_get(file, "vectors");

	(void)state;
	assert_int_equal(json_object_array_length(vectors), 53);
	for (size_t at = 0; at < 53; at++)
		run_vector(json_object_array_get_idx(vectors, at));
	json_object_put(file);
}

struct stream {
	const char *templates, *data;
	size_t prefix; /* a length before each message; such a stream resets before each too */
	size_t messages;
};

static void assert_same_message(const struct tw_fast_message *one,
				const struct tw_fast_message *other)
{
	assert_int_equal(one->template_id, other->template_id);
	assert_int_equal(one->count, other->count);
	assert_int_equal(one->text_bytes, other->text_bytes);
	assert_true(!memcmp(one->values, other->values, one->count * sizeof(*one->values)));
	assert_true(!memcmp(one->text, other->text, one->text_bytes));
}

static void stream_is_encoded_again(void **state)
{
	const struct stream *stream = *state;
	size_t bytes, messages = 0, identical = 0;
	char *data = rig_public_file(stream->data, &bytes), again[8192];
	struct rig in, out;

	open_public(&in, stream->templates);
	open_public(&out, stream->templates);
	for (size_t at = 0; at < bytes; messages++) {
		ssize_t length, encoded;

		at += stream->prefix;
		if (stream->prefix) {
			tw_fast_decoder_reset(in.decoder);
			tw_fast_encoder_reset(out.encoder);
			tw_fast_decoder_reset(out.decoder);
		}
		length = tw_fast_decode(in.decoder, data + at, bytes - at, &in.message, NULL);
		assert_true(length > 0);
		encoded = tw_fast_encode(out.encoder, &in.message, again, sizeof(again), NULL);
		assert_in_range(encoded, 1, length);
		assert_int_equal(rig_decode(&out, again, encoded), encoded);
		assert_same_message(&in.message, &out.message);
		identical += encoded == length && !memcmp(again, data + at, length);
		at += length;
	}
	assert_int_equal(messages, stream->messages);
	assert_int_equal(identical, messages);
	rig_close(&in);
	rig_close(&out);
	free(data);
}

int main(void)
{
	static struct stream streams[] = {
		{ "moex/templates.xml", "moex/increment_a.dat", 0, 16202 },
		{ "moex/templates.xml", "moex/snapshot.dat", 0, 18628 },
		{ "mfast/example.xml", "mfast/complex30000.dat", 4, 30001 },
	};
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(examples_of_the_standard),
		cmocka_unit_test(operator_vectors),
		cmocka_unit_test_prestate(stream_is_encoded_again, &streams[0]),
		cmocka_unit_test_prestate(stream_is_encoded_again, &streams[1]),
		cmocka_unit_test_prestate(stream_is_encoded_again, &streams[2]),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
