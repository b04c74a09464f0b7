/* SPDX-License-Identifier: MIT */
/* Memory and error texts. */
#include <stdarg.h>
#include <stdio.h>

#include "internal.h"

#define BLOCK_BYTES 16384

struct block {
	struct block *next;
	size_t left;
	char data[];
};

void *tw_fast_block_take(struct block **blocks, size_t bytes)
{
	struct block *block = *blocks;

	bytes = (bytes + 7) & ~(size_t)7;
	if (!block || block->left < bytes) {
		size_t size = bytes > BLOCK_BYTES ? bytes : BLOCK_BYTES;

		block = calloc(1, sizeof(*block) + size);
		if (!block)
			return NULL;
		block->next = *blocks;
		block->left = size;
		*blocks = block;
	}
	block->left -= bytes;
	return block->data + block->left;
}

void tw_fast_block_free(struct block *blocks)
{
	while (blocks) {
		struct block *next = blocks->next;

		free(blocks);
		blocks = next;
	}
}

bool tw_fast_grow(void *array, uint32_t *room, size_t count, size_t item_bytes)
{
	size_t wanted = 2 * (size_t)*room > count ? 2 * (size_t)*room : count;
	void *items;

	if (count <= *room)
		return true;
	if (wanted > UINT32_MAX)
		return false;
	memcpy(&items, array, sizeof(items));
	items = realloc(items, wanted * item_bytes);
	if (!items)
		return false;
	memcpy(array, &items, sizeof(items));
	*room = wanted;
	return true;
}

int tw_fast_blame(struct tw_fast_error *error, int status, uint64_t at, const char *format, ...)
{
	va_list arguments;

	if (!error)
		return status;
	error->at = at;
	va_start(arguments, format);
	vsnprintf(error->text, sizeof(error->text), format, arguments);
	va_end(arguments);
	return status;
}

const char *tw_fast_type_name(enum tw_fast_type type)
{
	static const char *const names[] = {
		"int32",  "uInt32",	    "int64",	  "uInt64",   "decimal",
		"string", "Unicode string", "byteVector", "sequence", "element",
		"group",  "template",	    "end",
	};

	return type < COUNT(names) ? names[type] : "unknown type";
}
