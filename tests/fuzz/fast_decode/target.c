/* SPDX-License-Identifier: MIT */
/* The FAST decoder. The first byte sets its tolerance, and the rest is a stream. */
#include "oracle.h"

#define COUNT(list) (sizeof(list) / sizeof((list)[0]))

static const struct shape {
	const char *open, *close, *special; /* the operator that not every type has */
} shapes[] = {
	{ "int32 name='a'", "</int32>", "<increment/>" },
	{ "uInt32 name='b'", "</uInt32>", "<increment value='4294967295'/>" },
	{ "int64 name='c'", "</int64>", "<increment/>" },
	{ "uInt64 name='c'", "</uInt64>", "<increment/>" },
	{ "decimal name='d'", "</decimal>",
	  "<exponent><copy/></exponent><mantissa><delta/></mantissa>" },
	{ "string name='e'", "</string>", "<tail value='a value that is not short'/>" },
	{ "byteVector name='f'", "</byteVector>", "<tail/>" },
};

static const char *const operators[] = {
	"", "<constant value='12'/>", "<default value='12'/>", "<copy/>", "<delta/>", NULL,
};

static const char structures[] =
	"<template id='100' reset='yes' dictionary='type'><int32 name='a'><delta/></int32></template>"
	"<template id='101'><typeRef name='X'/><templateRef/><templateRef name='100'/></template>"
	"<template id='102'><sequence name='s' presence='optional'><length name='b'><copy/></length>"
	"<group name='g' presence='optional'><templateRef/></group></sequence></template>"
	"<template id='103'><sequence name='s'><sequence name='t'/></sequence></template>";

/* A template for each type, operator and presence, and some with structure. */
static void write_templates(FILE *xml)
{
	fprintf(xml, "<templates>%s", structures);
	for (size_t id = 0; id < 2 * COUNT(operators) * COUNT(shapes); id++) {
		const struct shape *shape = &shapes[id / 2 / COUNT(operators)];

		fprintf(xml, "<template id='%zu'><%s presence='%s'>%s%s</template>", id,
			shape->open, id % 2 ? "optional" : "mandatory",
			operators[id / 2 % COUNT(operators)] ?: shape->special, shape->close);
	}
	fputs("<template id='104'>", xml);
	for (int at = 0; at < 70; at++)
		fputs("<decimal name='d' presence='optional'><exponent><constant value='1'/></exponent>"
		      "<mantissa><default value='1'/></mantissa></decimal>",
		      xml);
	fputs("</template></templates>", xml);
}

static struct tw_fast_templates *make_templates(void)
{
	struct tw_fast_templates *templates;
	size_t bytes;
	char *text;
	FILE *xml = open_memstream(&text, &bytes);

	write_templates(xml);
	fclose(xml);
	require(!tw_fast_templates_parse(text, bytes, &templates, NULL));
	free(text);
	return templates;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct tw_fast_templates *templates;

	templates = templates ?: make_templates();
	if (size)
		check_stream(templates, data + 1, size - 1, data[0] & 1);
	return 0;
}
