/* SPDX-License-Identifier: MIT */
/* Template files: as people save them, and with each kind of mistake. */
#include <iconv.h>
#include <unistd.h>

#include "rig.h"

#define TD "http://www.fixprotocol.org/ns/fast/td/1.1"
/* The fields are on line 3. */
#define FIELDS(fields) \
	"<templates>\n<template name='T' id='1'>\n" fields "\n</template></templates>"
#define PRICE "\xe4\xbb\xb7\xe6\xa0\xbc" /* in Chinese */
#define A     "<uInt32 name='a'><copy value='5'/></uInt32>"

static void assert_refused(const char *xml, size_t bytes, uint64_t line, const char *cause)
{
	struct tw_fast_templates *templates;
	struct tw_fast_error error;

	if (tw_fast_templates_parse(xml, bytes, &templates, &error) != -EINVAL)
		fail_msg("not refused: %.300s", xml);
	assert_null(templates);
	rig_assert_contains(error.text, cause);
	if (line)
		assert_int_equal(error.at, line);
	assert_int_equal(tw_fast_templates_parse(xml, bytes, &templates, NULL), -EINVAL);
}

static void mistakes_get_their_line_and_cause(void **state)
{
	/* clang-format off */
	static const struct {
		const char *xml;
		uint64_t line;
		const char *cause;
	} cases[] = {
		{ "", 1, "empty" },
		{ "id,name\n", 1, "bad XML" },
		{ "\n\n<?xml version='1.0'?>\n<html/>", 4, "root element is <html>" },
		{ "<templates/>", 1, "holds no <template>" },
		{ "<templates>\r\n<template name='T'>\r\n", 3, "ends inside the <template> of line 2" },
		{ FIELDS("<uInt32 name='a'>"), 4, "<uInt32> of line 3 is still open" },
		{ FIELDS("<uInt32 name=a/>"), 3, "not well-formed" },
		{ FIELDS("<x:uInt32 name='a'/>"), 3, "unbound prefix" },
		{ FIELDS("</template><template name='R' scp:reset='yes'>"), 3, "xmlns:scp=\"http" },
		{ FIELDS("<uInt32 xmlns='urn:y' name='a'/>"), 3, "namespace urn:y; give it the same" },
		{ FIELDS("<uInt32 name='a'><copy xmlns='urn:y'/></uInt32>"), 3, "<copy> is in the foreign" },
		{ "<!-- a\nb -->\n<?xml version='1.0'?>\n<html/>", 4, "root element is <html>" },
		{ "<!-->", 1, "bad XML" },
		{ FIELDS("<float name='a'/>"), 3, "no element <float> inside <template>" },
		{ FIELDS("<length name='a'/>"), 3, "no element <length>" },
		{ FIELDS("<uInt32/>"), 3, "needs a name" },
		{ FIELDS("<uInt32 name='a' presence='maybe'/>"), 3, "\"maybe\" is neither" },
		{ FIELDS("<string name='a' charset='gbk'/>"), 3, "\"gbk\" is neither" },
		{ FIELDS("<uInt32 name='a'>\n<cpy/></uInt32>"), 4, "<cpy> inside <uInt32>" },
		{ FIELDS("<uInt32 name='a'><copy/>\n<delta/></uInt32>"), 4, "at most one operator" },
		{ FIELDS("<uInt32 name='a'><copy><delta/></copy></uInt32>"), 3, "<delta> inside <copy>" },
		{ FIELDS("<uInt32 name='a'><tail/></uInt32>"), 3, "<tail> is for strings" },
		{ FIELDS("<string name='a'><increment/></string>"), 3, "is for integers" },
		{ FIELDS("<decimal name='a'><increment/></decimal>"), 3, "is for integers" },
		{ FIELDS("<string name='a'><constant/></string>"), 3, "needs a value" },
		{ FIELDS("<int32 name='a'><default/></int32>"), 3, "a is mandatory" },
		{ FIELDS("<uInt32 name='a'><copy value='-1'/></uInt32>"), 3, "fits the type uInt32" },
		{ FIELDS("<int32 name='a'><copy value='2147483648'/></int32>"), 3, "fits the type" },
		{ FIELDS("<uInt64 name='a'><copy value='18446744073709551616'/></uInt64>"), 3, "fits" },
		{ FIELDS("<int32 name='a'><copy value='1.5'/></int32>"), 3, "\"1.5\"" },
		{ FIELDS("<decimal name='a'><copy value='1,5'/></decimal>"), 3, "\"1,5\"" },
		{ FIELDS("<decimal name='a'><copy value='1e-64'/></decimal>"), 3, "fits" },
		{ FIELDS("<decimal name='a'><exponent><copy value='64'/></exponent></decimal>"), 3, "-63 to 63" },
		{ FIELDS("<decimal name='a'><copy/><mantissa/></decimal>"), 3, "one too many" },
		{ FIELDS("<byteVector name='a'><copy value='abc'/></byteVector>"), 3, "hexadecimal" },
		{ FIELDS("<string name='a'><copy value='" PRICE "'/></string>"), 3, "not ASCII" },
		{ FIELDS("<sequence name='s'><length/>\n<length/></sequence>"), 4, "already, on line 3" },
		{ FIELDS("<typeRef/>"), 3, "needs a name" },
		{ FIELDS("<templateRef name='U'/>"), 3, "no template named U" },
		{ FIELDS("<group name='g'><templateRef name='T'/></group>"), 3, "cycle" },
		{ FIELDS("<templateRef name='T'/></template><template name='T'>"), 3, "both named T" },
		{ FIELDS("</template><template name='U' id='1'>"), 3, "line 2 has the id 1 already" },
		{ FIELDS("</template><template name='U' id='x'>"), 3, "\"x\" is not a number" },
		{ FIELDS("</template><template name='U' reset='often'>"), 3, "neither yes nor no" },
		{ FIELDS("<timestamp name='a'/>"), 3, "FAST 1.2" },
		{ "<templates>\n<define name='d'><enum/></define></templates>", 2, "<define> is FAST 1.2" },
		{ "<?xml version='1.0' encoding='nothing'?><templates/>", 1, "encoding nothing" },
		{ FIELDS("<!-- \xff -->"), 3, "not UTF-8" },
		{ "<!DOCTYPE t [\n<!ENTITY e SYSTEM 'more.xml'>]>" FIELDS("&e;"), 2, "never loaded" },
		{ "<!DOCTYPE t [\n<!ENTITY % e SYSTEM 'more.dtd'>%e;]>" FIELDS(""), 2, "never loaded" },
		{ "<!DOCTYPE t SYSTEM 'more.dtd'>" FIELDS("&e;"), 3, "never loaded" },
		{ "<!DOCTYPE t [<!ENTITY e '&e;'>]>" FIELDS("&e;"), 3, "recursive" },
	};
	/* clang-format on */

	(void)state;
	for (size_t at = 0; at < RIG_COUNT(cases); at++)
		assert_refused(cases[at].xml, strlen(cases[at].xml), cases[at].line,
			       cases[at].cause);
}

static void assert_means(const char *xml, size_t bytes, const char *shown)
{
	struct rig rig = { 0 };
	size_t kept;

	if (tw_fast_templates_parse(xml, bytes, &rig.templates, &rig.error))
		fail_msg("%s: %.300s", rig.error.text, xml);
	assert_memory_equal(tw_fast_templates_xml(rig.templates, &kept), xml, bytes);
	assert_int_equal(kept, bytes);
	assert_int_equal(tw_fast_decoder_create(rig.templates, &rig.decoder), 0);
	assert_int_equal(rig_decode(&rig, "\xc0\x81", 2), 2);
	assert_string_equal(rig_show(&rig, &rig.message), shown);
	rig_close(&rig);
}

static void spellings_mean_the_same(void **state)
{
	/* clang-format off */
	static const char *const files[] = {
		"<template name='T' id='1'>" A "</template>",
		"<templates xmlns='" TD "'><template id=' 1 '>" A "</template></templates>",
		"<templates xmlns='http://www.fixprotocol.org/ns/template-definition'>"
		"<template xmlns='" TD "' name='T' id='1'>" A "</template></templates>",
		"<f:templates xmlns:f='" TD "'><f:template f:name='T' f:id='1'><f:uInt32 name='a'>"
		"<f:copy value='5'/></f:uInt32></f:template></f:templates>",
		"\r\n<?xml version='1.0'?>\r\n<!-- c --><?style x?>" FIELDS("\r\n<!-- <int32/> -->" A),
		FIELDS("<uint32 name='a' id='tag' presence='Mandatory' scale='2'><Copy value='+5'/></uint32>"),
		FIELDS("<uInt8 name='a'><copy value='0x05'/></uInt8>"
		       "<int32 name='b' presence='optional'><default value=''/></int32>"),
		FIELDS("<x:note xmlns:x='urn:x'><int32 name='b'/></x:note>"
		       "<uInt32 xmlns:x='urn:x' name='a' x:name='b'><x:y/><copy value='5'/></uInt32>"),
		FIELDS("<templateRef name='H' templateNs='two'/></template><template name='H' templateNs='one'/>"
		       "<template name='H' templateNs='two'>" A),
		FIELDS("<templateRef name='H'/></template><template name='H' templateNs='one'>" A),
		"<!DOCTYPE templates [<!ENTITY a \"" A "\">]>" FIELDS("&a;"),
		"<?xml version=' 1.0 '?>" FIELDS(A),
		"<!-- licence -->\n<!---->\n<?xml version='1.0'?>" FIELDS(A),
		"<templates xmlns:scp='http://www.fixprotocol.org/ns/fast/scp/1.1'>"
		"<template id='1' scp:reset='yes'>" A "</template></templates>",
		"<!DOCTYPE templates SYSTEM 'absent.dtd'>" FIELDS(A),
	};
	/* clang-format on */

	(void)state;
	for (size_t at = 0; at < RIG_COUNT(files); at++)
		assert_means(files[at], strlen(files[at]), "a=5");
}

static size_t save_as(const char *encoding, char *text, char *saved, size_t size)
{
	iconv_t converter = iconv_open(encoding, "UTF-8");
	size_t left = strlen(text), room = size;

	assert_int_equal(iconv(converter, &text, &left, &saved, &room), 0);
	iconv_close(converter);
	return size - room;
}

static void encodings_mean_the_same(void **state)
{
	static const struct {
		const char *real, *mark;
	} encodings[] = {
		{ "UTF-8", "" },    { "UTF-8", "\xef\xbb\xbf" },
		{ "UTF-16LE", "" }, { "UTF-16LE", "\xef\xbb\xbf" },
		{ "UTF-16BE", "" }, { "UTF-16BE", "\xef\xbb\xbf" },
		{ "GBK", "" },	    { "UTF-32LE", "\xef\xbb\xbf" },
		{ "GB2312", "" },   { "GB18030", "" },
	};
	char text[400], saved[1600];

	(void)state;
	for (size_t at = 0; at < 3 * RIG_COUNT(encodings); at++) {
		const char *real = encodings[at / 3].real, *declared[] = { real, "UTF-8", "GBK" };

		snprintf(text, sizeof(text),
			 "%s\r\n<!-- c --><?xml version=' 1.0 ' encoding=\"%s\"?>%s",
			 encodings[at / 3].mark, declared[at % 3],
			 FIELDS("<int32 name='" PRICE "'><copy value='5'/></int32>"));
		assert_means(saved, save_as(real, text, saved, sizeof(saved)), PRICE "=5");
		strstr(text, "copy")[0] = 'k';
		assert_refused(saved, save_as(real, text, saved, sizeof(saved)), 4, "<kopy>");
	}
}

static void assert_text_refused(struct rig_text *xml, const char *cause)
{
	assert_refused(xml->text, xml->bytes, 0, cause);
	xml->bytes = 0;
}

/* Each template refers to the next `fanout` times. */
static void add_chain(struct rig_text *xml, int levels, int fanout, const char *last)
{
	rig_add(xml, "<templates>");
	for (int level = 0; level < levels; level++) {
		rig_add(xml, "<template name='T%d' id='%d'>", level, level + 1);
		for (int at = 0; at < fanout; at++)
			rig_add(xml, "<templateRef name='T%d'/>", level + 1);
		rig_add(xml, "</template>");
	}
	rig_add(xml, "<template name='T%d'>%s</template></templates>", levels, last);
}

static void expansion_is_bounded(void **state)
{
	struct rig_text xml = { 0 };

	(void)state;
	add_chain(&xml, TW_FAST_MAX_DEPTH, 1, A);
	assert_means(xml.text, xml.bytes, "a=5");
	xml.bytes = 0;
	add_chain(&xml, TW_FAST_MAX_DEPTH + 1, 1, A);
	assert_text_refused(&xml, "nested more than 32 deep");
	add_chain(&xml, 20, 10, "<int32 name='a'/>");
	assert_text_refused(&xml, "more than 65535 fields");
	add_chain(&xml, 20, 10, "");
	assert_text_refused(&xml, "references expand");
	rig_add(&xml, "<template name='T'>");
	rig_repeat(&xml, "<group name='g'>", 1000);
	assert_text_refused(&xml, "nested too deeply");
	rig_add(&xml, "<!DOCTYPE t [<!ENTITY e0 '%1000s'>", "");
	for (int level = 1; level < 40; level++)
		rig_add(&xml, "<!ENTITY e%d '&e%d;&e%d;'>", level, level - 1, level - 1);
	rig_add(&xml, "]>" FIELDS("&e39;"));
	assert_text_refused(&xml, "amplification");
	rig_add(&xml, FIELDS("<int32 name='a%2000sz'/>"), "");
	assert_text_refused(&xml, "longer than 1024 bytes");
	free(xml.text);
}

static void fields_are_described(void **state)
{
	const struct tw_fast_field *field;
	int template, sequence, price;
	struct rig rig;

	(void)state;
	rig_open_fields(&rig, "<int32 name='p' id='x'/><sequence name='s'><length id='268'/>"
			      "<decimal name='p' id='270' presence='optional'/></sequence>");
	template = tw_fast_lookup(rig.templates, TW_FAST_NONE, "T");
	sequence = tw_fast_lookup(rig.templates, template, "s");
	price = tw_fast_lookup(rig.templates, sequence, "p");
	field = tw_fast_field(rig.templates, price);
	assert_true(field->id == 270 && field->type == TW_FAST_DECIMAL && field->optional);
	assert_int_equal(field->parent, sequence);
	field = tw_fast_field(rig.templates, tw_fast_lookup(rig.templates, template, "p"));
	assert_int_equal(field->id, TW_FAST_NONE);
	assert_int_equal(tw_fast_lookup(rig.templates, sequence, "s"), -ENOENT);
	assert_string_equal(tw_fast_field(rig.templates, price + 1)->name, "Reset");
	assert_null(tw_fast_field(rig.templates, price + 2));
	assert_int_equal(rig_decode(&rig, "\xc0\x81\x81\x81\xfe\x87", 6), 6);
	assert_int_equal(tw_fast_find(&rig.message, 268)->number, 1);
	assert_int_equal(tw_fast_find(&rig.message, 270)->field, price);
	rig_close(&rig);
}

static void files_are_loaded(void **state)
{
	char path[] = "/tmp/tickwire-templates-XXXXXX";
	struct tw_fast_templates *templates;
	struct tw_fast_error error;
	int file = mkstemp(path);

	(void)state;
	assert_true(dprintf(file, FIELDS("%100000s" A), "") > 0);
	assert_int_equal(tw_fast_templates_load(path, &templates, &error), 0);
	assert_int_equal(tw_fast_lookup(templates, 0, "a"), 1);
	tw_fast_templates_free(templates);
	assert_int_equal(ftruncate(file, TW_FAST_MAX_XML_BYTES + 1), 0);
	assert_int_equal(tw_fast_templates_load(path, &templates, &error), -EINVAL);
	rig_assert_contains(error.text, "larger than 16 MiB");
	close(file);
	unlink(path);
	assert_int_equal(tw_fast_templates_load(path, &templates, &error), -ENOENT);
	assert_int_equal(tw_fast_templates_load(".", &templates, &error), -EISDIR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(mistakes_get_their_line_and_cause),
		cmocka_unit_test(spellings_mean_the_same),
		cmocka_unit_test(encodings_mean_the_same),
		cmocka_unit_test(expansion_is_bounded),
		cmocka_unit_test(fields_are_described),
		cmocka_unit_test(files_are_loaded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
