/* SPDX-License-Identifier: MIT */
/* A template file as a tree, without what belongs to other namespaces. */
#ifndef TW_FAST_XML_H
#define TW_FAST_XML_H

#include "internal.h"

enum attribute {
	ATTRIBUTE_NAME,
	ATTRIBUTE_ID,
	ATTRIBUTE_PRESENCE,
	ATTRIBUTE_CHARSET,
	ATTRIBUTE_VALUE,
	ATTRIBUTE_KEY,
	ATTRIBUTE_RESET,
	/* An element that lacks one of these has its parent's. */
	ATTRIBUTE_NS,
	ATTRIBUTE_TEMPLATE_NS,
	ATTRIBUTE_DICTIONARY,
	ATTRIBUTES,
};

struct node {
	const char *tag;
	const char *attributes[ATTRIBUTES];
	struct node *parent, *first, *last, *next;
	uint32_t line;
	/* For the compiler, which meets a node once for each reference to its template. */
	bool open;
	bool converted;
	struct tw_fast_value initial;
};

/* A document in UTF-8. */
struct document {
	const char *text;
	size_t bytes;
	uint32_t skipped_lines;
	char *owned;
};

int tw_fast_document_open(const char *xml, size_t bytes, struct document *document,
			  struct tw_fast_error *error);
/* The nodes are taken from `blocks`. */
int tw_fast_xml_parse(const struct document *document, struct block **blocks, struct node **root,
		      struct tw_fast_error *error);
int tw_fast_compile(struct node *root, struct tw_fast_templates *templates,
		    struct tw_fast_error *error);

/* Initial values. Each returns false if the text is not one. */
bool tw_fast_literal_integer(const char *text, enum tw_fast_type type, uint64_t *number);
bool tw_fast_literal_decimal(const char *text, struct tw_fast_value *value);
/* `bytes` has room for the length of the text. */
bool tw_fast_literal_text(const char *text, enum tw_fast_type type, char *bytes, uint32_t *count);

static inline bool is_blank(char letter)
{
	return letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n';
}

/* Ignores case. Unlike strcasecmp(), it does not depend on the locale. */
static inline bool same_word(const char *one, const char *other)
{
	for (; *one && *other; one++, other++)
		if ((*one | 0x20) != (*other | 0x20))
			return false;
	return *one == *other;
}

#endif
