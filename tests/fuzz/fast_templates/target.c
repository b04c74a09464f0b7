/* SPDX-License-Identifier: MIT */
/* FAST's template parser. The input is XML, and after two bytes 1 perhaps a stream to decode. */
#include <errno.h>
#include <string.h>

#include "../fast_decode/oracle.h"

static void check_fields(const struct tw_fast_templates *templates)
{
	const struct tw_fast_field *field;

	for (uint32_t number = 0; (field = tw_fast_field(templates, number)); number++) {
		require(field->name[0]);
		require(field->type == TW_FAST_TEMPLATE ? field->parent == TW_FAST_NONE
							: field->parent < number);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *mark = memmem(data, size, "\1\1", 2);
	size_t xml_bytes = mark ? (size_t)(mark - data) : size;
	struct tw_fast_templates *templates;
	struct tw_fast_error error = { 0 };
	int status = tw_fast_templates_parse(data, xml_bytes, &templates, &error);

	if (status) {
		require(status == -EINVAL && error.text[0]);
		require(error.at >= 1 && error.at <= xml_bytes + 1);
		return 0;
	}
	check_fields(templates);
	if (mark)
		check_stream(templates, mark + 2, size - xml_bytes - 2, false);
	tw_fast_templates_free(templates);
	return 0;
}
