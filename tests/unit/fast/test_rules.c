/* SPDX-License-Identifier: MIT */
/*
 * The standard's rules, as bytes that were worked out from it rather than by the encoder. Every
 * message is also offered cut short at each byte, and encoded again.
 */
#include "rig.h"

/*
 * A step is "HEX: what it shows", "HEX! part of the error" or "reset". With "~" for ":", the
 * encoder would write other bytes. With "?", it is an error unless the decoder is tolerant.
 */
struct rule {
	const char *name;
	const char *xml; /* the fields of template 1, or a whole file */
	const char *steps[12];
};

#define OPTIONAL	   " presence='optional'"
#define FILE_OF(templates) "<templates>" templates "</templates>"
#define COPY(attributes)   "<uInt32 name='a'" OPTIONAL "><copy " attributes "/></uInt32>"
#define PAIR(first, second)                                                                     \
	FILE_OF("<template name='T' id='1'" first "</template><template name='U' id='2'" second \
		"</template>")
#define SHARED                                \
	{                                     \
		"e0 81 86: a=5", "c0 82: a=5" \
	}
#define APART                                            \
	{                                                \
		"e0 81 86: a=5", "c0 82: ", "c0 81: a=5" \
	}

/* clang-format off */
static const struct rule rules[] = {
	{ "signs", "<int32 name='a'/>",
	  { "c0 81 00c0: a=64", "80 c0: a=-64", "80 bf: a=63", "80 7fbf: a=-65", "80 3945a3: a=942755",
	    "80 7c1b1b9d: a=-7942755", "80 077f7f7fff: a=2147483647", "80 7800000080: a=-2147483648",
	    "80 0800000080! out of the range of int32 (D2)", "80 777f7f7fff! (D2)" } },
	{ "nullable int32", "<int32 name='a'" OPTIONAL "/>",
	  { "c0 81 80: ", "80 81: a=0", "80 ff: a=-1", "80 0800000080: a=2147483647",
	    "80 7800000080: a=-2147483648", "80 0800000081! (D2)" } },
	{ "33 bits", "<uInt32 name='a'" OPTIONAL "/>",
	  { "c0 81 1000000080: a=4294967295", "80 1000000081! (D2)" } },
	{ "65 bits", "<uInt64 name='a'" OPTIONAL "/>",
	  { "c0 81 02000000000000000080: a=18446744073709551615", "80 02000000000000000081! (D2)",
	    "80 7f7f7f7f7f7f7f7f7f7f7f7f7f7f7f7f7f7f7f7f7f7f7f7f! (D2)" } },
	{ "nullable int64", "<int64 name='a'" OPTIONAL "/>",
	  { "c0 81 01000000000000000080: a=9223372036854775807",
	    "80 7f000000000000000080: a=-9223372036854775808", "80 7e7f7f7f7f7f7f7f7fff! (D2)" } },
	{ "overlong integers", "<uInt32 name='a'" OPTIONAL "/><int32 name='b'/><int64 name='c'/>",
	  { "c0 81 0082 81 00400000000000000080? a=1 b=1 c=4611686018427387904",
	    "c0 81 82 0081 00400000000000000080? a=1 b=1 c=4611686018427387904",
	    "c0 81 82 7fff 80? a=1 b=-1 c=0", "c0 81 0080 81 80? b=1 c=0" } },
	{ "mandatory ASCII", "<string name='a'/>",
	  { "c0 81 80: a=", "80 0080: a=\\00", "80 000080: a=\\00\\00", "80 0000c1: a=\\00A",
	    "80 4180: a=A\\00", "80 00c1? a=A" } },
	{ "optional ASCII", "<string name='a'" OPTIONAL "/>",
	  { "c0 81 80: ", "80 0080: a=", "80 000080: a=\\00", "80 4142c3: a=ABC", "80 00c1? a=A",
	    "80 0000c1? a=A" } },
	{ "byte vectors", "<byteVector name='a'" OPTIONAL "><length name='n'/></byteVector>"
			  "<string name='b' charset='unicode'/>",
	  { "c0 81 80 80: b=", "80 81 82c3a9: a= b=\\c3\\a9", "80 8480ff00 80: a=\\80\\ff\\00 b=" } },
	{ "initial values", "<byteVector name='a'><constant value=' 41 4A\nff'/></byteVector>"
			    "<string name='b' charset='unicode'><constant value=' \xc3\xa9'/></string>"
			    "<decimal name='c'><constant value=' -012.500 '/></decimal>"
			    "<decimal name='d'><constant value='1.2E3'/></decimal>"
			    "<decimal name='e'><constant value='0.00'/></decimal>"
			    "<int64 name='f'><constant value='-9223372036854775808'/></int64>",
	  { "c0 81: a=AJ\\ff b= \\c3\\a9 c=-125e-1 d=12e2 e=0e0 f=-9223372036854775808" } },
	{ "template id", PAIR("><uInt32 name='a'/>", ">"),
	  { "80 81! no previous one", "c0 81 85: a=5", "80 86: a=6", "c0 83! unknown template id 3",
	    "80 87: a=7", "c0 82: ", "reset", "80! no previous one" } },
	{ "which operators take a bit",
	  "<uInt32 name='a'/><uInt32 name='b'><delta/></uInt32>"
	  "<uInt32 name='c'><constant value='3'/></uInt32>"
	  "<uInt32 name='d'" OPTIONAL "><constant value='4'/></uInt32>"
	  "<group name='g'" OPTIONAL "><uInt32 name='e'/></group>"
	  "<uInt32 name='f'><default value='6'/></uInt32>",
	  { "c0 81 81 82: a=1 b=2 c=3 f=6", "a0 81 80: a=1 b=2 c=3 d=4 f=6",
	    "90 81 80 85: a=1 b=2 c=3 g{e=5} f=6", "88 81 80 87: a=1 b=2 c=3 f=7",
	    "80 81 80: a=1 b=2 c=3 f=6" } },
	{ "maps with more than they need", "<uInt32 name='a'><default value='1'/></uInt32>",
	  { "c0 81: a=1", "20 00 80 82~ a=2", "1f7f7f7f7f7f7f7f7f7f7fff~ a=1" } },
	{ "increment", "<uInt32 name='a'><increment value='7'/></uInt32>",
	  { "c0 81: a=7", "80: a=8", "a0 0f7f7f7fff: a=4294967295", "80: a=0", "reset", "c0 81: a=7" } },
	{ "signed increment", "<int32 name='a'><increment/></int32>",
	  { "c0 81! a of T: it is left out", "e0 81 077f7f7fff: a=2147483647", "80: a=-2147483648" } },
	{ "NULL empties copy", COPY("value='3'"),
	  { "c0 81: a=3", "a0 80: ", "80: ", "a0 85: a=4", "80: a=4" } },
	{ "absence empties an undefined value",
	  PAIR(">" COPY(""), "><uInt32 name='a'><copy value='3'/></uInt32>"),
	  { "c0 81: ", "c0 82! empty (D6)", "reset", "c0 82: a=3", "c0 81: a=3" } },
	{ "NULL leaves delta", "<int32 name='a'" OPTIONAL "><delta value='10'/></int32>",
	  { "c0 81 83: a=12", "80 80: ", "80 ff: a=11", "80 81: a=11" } },
	{ "delta on an empty value", PAIR(">" COPY(""), "><uInt32 name='a'" OPTIONAL "><delta/></uInt32>"),
	  { "c0 81: ", "c0 82 82! empty (D6)", "c0 82 80: " } },
	{ "wide 32-bit delta", "<uInt32 name='a'><delta value='4294967295'/></uInt32>",
	  { "c0 81 7000000092: a=17", "80 ee? a=4294967295" } },
	{ "wide 64-bit delta", "<uInt64 name='a'" OPTIONAL "><delta/></uInt64>",
	  { "c0 81 02000000000000000080: a=18446744073709551615", "80 ff: a=18446744073709551614",
	    "80 7e000000000000000082: a=0", "80 ff? a=18446744073709551615" } },
	{ "signed delta overflows", "<int64 name='a'><delta value='9223372036854775807'/></int64>",
	  { "c0 81 7e000000000000000081: a=-9223372036854775808", "80 ff? a=9223372036854775807" } },
	{ "only four operators write",
	  PAIR(">" COPY(""), "><uInt32 name='a'/><uInt32 name='a'><default value='1'/></uInt32>"
			     "<uInt32 name='a'><constant value='2'/></uInt32>"),
	  { "e0 81 86: a=5", "e0 82 87 88: a=7 a=8 a=2", "c0 81: a=5" } },
	{ "string delta", "<string name='a'><delta/></string>",
	  { "c0 81 80 474548b6: a=GEH6", "80 82 4db6: a=GEM6", "80 fd 45d3: a=ESM6",
	    "80 ff 52d3: a=RSESM6", "80 87 80! removes 7 bytes from a value that has 6 (D7)",
	    "80 f8 80! (D7)", "80 86 80: a=" } },
	{ "tail", "<string name='a'" OPTIONAL "><tail value='ABC'/></string>",
	  { "e0 81 da: a=ABZ", "a0 80: ", "80: ", "a0 d9: a=ABY", "a0 80: ", "a0 0080: a=ABC",
	    "a0 575859da: a=WXYZ", "80: a=WXYZ" } },
	{ "long strings", "<string name='a'><tail/></string><string name='a'><delta/></string><uInt32 name='b'/>",
	  { "e0 81 3031323334353637383930313233343536b7 80 c1 81: a=012345678901234567 a=012345678901234567A b=1",
	    "a0 c2 ff c3 82: a=012345678901234567B a=C012345678901234567B b=2",
	    "80 91 80 83: a=C012345678901234567B a=C01 b=3" } },
	{ "decimal", "<decimal name='a'" OPTIONAL "/>",
	  { "c0 81 80: ", "80 00c0 81: a=1e63", "80 c1 81: a=1e-63", "80 00c1 81! exponent 64",
	    "80 c0 81! exponent -64" } },
	{ "decimal delta", "<decimal name='a'><delta value='12000'/></decimal>",
	  { "c0 81 fe 09ae: a=1210e1", "80 80 85: a=1215e1", "80 bf 80! exponent 64" } },
	{ "no mantissa bit without an exponent",
	  "<decimal name='a'" OPTIONAL "><exponent><copy/></exponent><mantissa><copy/></mantissa></decimal>"
	  "<uInt32 name='b'><default value='0'/></uInt32>",
	  { "f8 81 fe 85 81: a=5e-2 b=1", "b0 80 82: b=2", "a0 ff: a=5e-1 b=0", "a0 00c1! (R1)" } },
	{ "only a mantissa", "<decimal name='a'><mantissa><delta value='5'/></mantissa></decimal>",
	  { "c0 81 fe 81: a=6e-2" } },
	{ "elements without a map",
	  "<sequence name='s'" OPTIONAL "><length name='n'><copy/></length><uInt32 name='a'/></sequence>"
	  "<uInt32 name='n'" OPTIONAL "><copy/></uInt32>",
	  { "e0 81 83 81 82: s[(a=1)(a=2)] n=2", "80 83 84: s[(a=3)(a=4)] n=2", "a0 81: s[] n=0",
	    "a0 80: " } },
	{ "elements with a map",
	  "<sequence name='s'><uInt32 name='a'><increment/></uInt32>"
	  "<group name='g'><sequence name='t'><length><default value='1'/></length></sequence></group>"
	  "</sequence><uInt32 name='b'><default value='0'/></uInt32>",
	  { "e0 81 82 c0 85 80 80 c0 80 89: s[(a=5 g{t[()]})(a=6 g{t[]})] b=9" } },
	{ "an unnamed length has a key of its own",
	  "<uInt32 name='s'><copy/></uInt32><sequence name='s'><length><copy/></length></sequence>",
	  { "f0 81 85 81: s=5 s[()]", "80: s=5 s[()]" } },
	{ "static reference",
	  FILE_OF("<template name='T' id='1'><templateRef name='H'/><sequence name='s'>"
		  "<templateRef name='H'/></sequence></template>"
		  "<template name='H'><uInt32 name='a'><increment/></uInt32></template>"),
	  { "e0 81 85 82 80 c0 89: a=5 s[(a=6)(a=9)]" } },
	{ "dynamic reference",
	  PAIR("><templateRef/><uInt32 name='b'><default value='0'/></uInt32>", ">" COPY("")),
	  { "e0 81 e0 82 86 87: U<a=5> b=7", "80: a=5", "c0 81 80 c0 82: T<U<a=5> b=0> b=0",
	    "c0 81 c0 89! unknown template id 9" } },
	{ "global dictionary", PAIR(">" COPY(""), ">" COPY("")), SHARED },
	{ "template dictionary", PAIR(" dictionary='template'>" COPY(""), " dictionary='template'>" COPY("")), APART },
	{ "named dictionary", PAIR(" dictionary='d'>" COPY(""), ">" COPY("dictionary='d'")), SHARED },
	{ "two named dictionaries", PAIR(" dictionary='d'>" COPY(""), " dictionary='e'>" COPY("")), APART },
	{ "one type", PAIR(" dictionary='type'><typeRef name='X'/>" COPY(""),
			   " dictionary='type'><typeRef name='X'/>" COPY("")), SHARED },
	{ "two types", PAIR(" dictionary='type'><typeRef name='X'/>" COPY(""),
			    " dictionary='type'><typeRef name='X' ns='n'/>" COPY("")), APART },
	{ "one key", PAIR(">" COPY("key='k'"), ">" COPY("key='k'")), SHARED },
	{ "a key on the field", PAIR(">" COPY("key='k'"), "><uInt32 name='a' key='k'><copy/></uInt32>"), SHARED },
	{ "two keys", PAIR(">" COPY("key='k'"), ">" COPY("")), APART },
	{ "namespaces of names", PAIR(" ns='n'>" COPY(""), ">" COPY("")), APART },
	{ "namespaces of keys", PAIR(" ns='n'>" COPY(""), ">" COPY("key='a' ns='n'")), SHARED },
	{ "a static reference keeps its template's dictionary",
	  PAIR(" dictionary='template'>" COPY(""), " dictionary='d'><templateRef name='T'/>"), SHARED },
	{ "a dynamic reference inherits the type",
	  PAIR(" dictionary='type'><typeRef name='X'/>" COPY("") "<templateRef/>", " dictionary='type'>" COPY("")),
	  { "e0 81 86 c0 82: a=5 U<a=5>", "80: " } },
	{ "one key, two types", PAIR(">" COPY(""), "><int32 name='a'><copy/></int32>"),
	  { "e0 81 86: a=5", "c0 82! has the type uInt32, not int32 (D4)", "e0 82 81: a=1" } },
	{ "implied Reset", COPY(""), { "e0 81 86: a=5", "c0 f8: ", "c0 81: " } },
	{ "template 120 with fields",
	  FILE_OF("<template name='T' id='120'>" COPY("") "</template>"), { "e0 f8 86: a=5", "80: a=5" } },
	{ "a reset that is cut short is undone", PAIR(">" COPY(""), " reset='Y'><uInt32 name='b'/>"),
	  { "e0 81 86: a=5", "c0 82 1000000080! (D2)", "80: a=5", "c0 82 81: b=1", "c0 81: " } },
	{ "scp:reset",
	  PAIR(">" COPY(""), " xmlns:s='http://www.fixprotocol.org/ns/fast/scp/1.1' s:reset='yes'>"),
	  { "e0 81 86: a=5", "c0 82: ", "c0 81: " } },
	{ "reset='no'", PAIR(">" COPY(""), " reset='no'>"), APART },
};
/* clang-format on */

static void check_encoding(struct rig *rig, const uint8_t *data, size_t bytes, bool canonical)
{
	uint8_t again[100];
	ssize_t length = tw_fast_encode(rig->encoder, &rig->message, again, sizeof(again), NULL);

	assert_true(length > 0);
	if (!canonical)
		return;
	assert_int_equal(length, bytes);
	assert_memory_equal(again, data, bytes);
}

/* With padding after the message, the decoder reads whole words instead of single bytes. */
static void run_step(struct rig *rig, const char *step, size_t padding)
{
	size_t split = strcspn(step, ":~!?"), bytes;
	ssize_t (*decode)(struct rig *, const void *, size_t) =
		padding ? rig_decode : rig_decode_bytewise;
	uint8_t data[100] = { 0 };
	char hex[200] = "";

	bytes = rig_unhex(memcpy(hex, step, split), data);
	if (step[split] == '!' || step[split] == '?') {
		assert_int_equal(decode(rig, data, bytes + padding), -EBADMSG);
		assert_in_range(rig->error.at, 0, bytes);
		rig_assert_contains(rig->error.text, step[split] == '!' ? step + split + 2 : "(R");
		if (step[split] == '!')
			return;
	}
	tw_fast_decoder_tolerate(rig->decoder, step[split] == '?');
	assert_int_equal(decode(rig, data, bytes + padding), bytes);
	tw_fast_decoder_tolerate(rig->decoder, false);
	assert_string_equal(rig_show(rig, &rig->message), step + split + 2);
	check_encoding(rig, data, bytes, step[split] == ':');
}

static void rule_holds(void **state)
{
	const struct rule *rule = *state;

	for (size_t padding = 0; padding <= 8; padding += 8) {
		struct rig rig;

		if (strncmp(rule->xml, "<templates", 10) != 0)
			rig_open_fields(&rig, rule->xml);
		else
			rig_open(&rig, rule->xml);
		for (const char *const *step = rule->steps; *step; step++) {
			if (strcmp(*step, "reset") != 0) {
				run_step(&rig, *step, padding);
				continue;
			}
			tw_fast_decoder_reset(rig.decoder);
			tw_fast_encoder_reset(rig.encoder);
		}
		rig_close(&rig);
	}
}

int main(void)
{
	struct CMUnitTest tests[RIG_COUNT(rules)];

	for (size_t at = 0; at < RIG_COUNT(rules); at++)
		tests[at] = (struct CMUnitTest){ .name = rules[at].name,
						 .test_func = rule_holds,
						 .initial_state = (void *)&rules[at] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
