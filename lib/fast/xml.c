/* SPDX-License-Identifier: MIT */
/* Builds the tree with expat, and bounds what a document can cost. */
#define XML_DTD 1 /* or expat.h hides the limits on entities */
#include <expat.h>

#include "xml.h"

#define SEPARATOR      '\n' /* between a namespace and a local name */
#define MAX_NAME_BYTES 1024
#define MAX_NESTING    (TW_FAST_MAX_DEPTH + 8)
#define MAX_ENTITIES   256
#define MAX_TREE_BYTES (96u << 20)
/* Once entities have made a document this long, they may at most double it. */
#define FREE_EXPANSION (4u << 20)

struct builder {
	XML_Parser parser;
	const struct document *document;
	struct block **blocks;
	struct tw_fast_error *error;
	struct node *root, *current;
	const char *root_name; /* with its namespace */
	size_t tree_bytes;
	uint32_t depth, foreign_depth, entities;
	int status;
};

static uint32_t line_of(const struct builder *builder)
{
	return XML_GetCurrentLineNumber(builder->parser) + builder->document->skipped_lines;
}

static void stop(struct builder *builder, int status)
{
	builder->status = status;
	XML_StopParser(builder->parser, XML_FALSE);
}

#define refuse(builder, ...) \
	stop(builder, tw_fast_blame((builder)->error, -EINVAL, line_of(builder), __VA_ARGS__))

static void *take(struct builder *builder, size_t bytes)
{
	void *memory;

	builder->tree_bytes += bytes;
	if (builder->tree_bytes > MAX_TREE_BYTES) {
		refuse(builder, "the elements need more than %u MiB; leave out unused templates",
		       MAX_TREE_BYTES >> 20);
		return NULL;
	}
	memory = tw_fast_block_take(builder->blocks, bytes);
	if (!memory)
		stop(builder, -ENOMEM);
	return memory;
}

static const char *keep(struct builder *builder, const char *text, size_t bytes)
{
	char *copy = take(builder, bytes + 1);

	return copy ? memcpy(copy, text, bytes) : NULL;
}

static const char *local_part(const char *name)
{
	const char *separator = strrchr(name, SEPARATOR);

	return separator ? separator + 1 : name;
}

/* Ours are no namespace, the root's, and those that FIX has given to templates. */
static bool is_ours(const struct builder *builder, const char *name)
{
	size_t bytes = local_part(name) - name;

	return !bytes || !strncmp(name, builder->root_name, bytes) ||
	       strstr(name, "/ns/fast/td/") || strstr(name, "/ns/template-definition");
}

static enum attribute attribute_of(const struct builder *builder, const char *name)
{
	static const char *const names[ATTRIBUTES] = {
		"name", "id",	 "presence", "charset",	   "value",
		"key",	"reset", "ns",	     "templateNs", "dictionary",
	};
	enum attribute which = 0;

	while (which < ATTRIBUTES && !same_word(local_part(name), names[which]))
		which++;
	if (which == ATTRIBUTE_RESET && strstr(name, "/scp"))
		return which;
	return is_ours(builder, name) ? which : ATTRIBUTES;
}

static void set_attribute(struct builder *builder, const char *name, const char *text)
{
	enum attribute which = attribute_of(builder, name);
	size_t limit = which == ATTRIBUTE_VALUE ? TW_FAST_MAX_MESSAGE_BYTES : MAX_NAME_BYTES;
	size_t bytes;

	if (which == ATTRIBUTES)
		return;
	while (which != ATTRIBUTE_VALUE && is_blank(*text))
		text++;
	bytes = strlen(text);
	while (which != ATTRIBUTE_VALUE && bytes && is_blank(text[bytes - 1]))
		bytes--;
	if (bytes > limit)
		refuse(builder, "the attribute %s is longer than %zu bytes", local_part(name),
		       limit);
	else if (bytes || which == ATTRIBUTE_VALUE || which == ATTRIBUTE_NS ||
		 which == ATTRIBUTE_TEMPLATE_NS)
		builder->current->attributes[which] = keep(builder, text, bytes);
}

static void adopt(struct node *parent, struct node *node)
{
	node->parent = parent;
	*(parent->last ? &parent->last->next : &parent->first) = node;
	parent->last = node;
	for (enum attribute which = ATTRIBUTE_NS; which < ATTRIBUTES; which++)
		node->attributes[which] = parent->attributes[which];
}

static void add_node(struct builder *builder, const char *tag, const char **attributes)
{
	struct node *node = take(builder, sizeof(*node));

	if (!node)
		return;
	node->tag = keep(builder, tag, strlen(tag));
	node->line = line_of(builder);
	if (builder->current) {
		adopt(builder->current, node);
	} else {
		builder->root = node;
		node->attributes[ATTRIBUTE_NS] = node->attributes[ATTRIBUTE_TEMPLATE_NS] = "";
		node->attributes[ATTRIBUTE_DICTIONARY] = "global";
	}
	builder->current = node;
	for (; *attributes && !builder->status; attributes += 2)
		set_attribute(builder, attributes[0], attributes[1]);
}

/* To pass over one of these would silently change what the stream's bytes mean. */
static bool is_instruction(const char *tag)
{
	static const char *const tags[] = {
		"int8",	 "uInt8",	"int16",    "uInt16",	"int32",      "uInt32",
		"int64", "uInt64",	"decimal",  "string",	"byteVector", "sequence",
		"group", "templateRef", "exponent", "mantissa", "constant",   "default",
		"copy",	 "increment",	"delta",    "tail",
	};

	for (size_t at = 0; at < COUNT(tags); at++)
		if (same_word(tag, tags[at]))
			return true;
	return false;
}

static void pass_over(struct builder *builder, const char *name)
{
	const char *tag = local_part(name);

	if (!builder->foreign_depth++ && is_instruction(tag) &&
	    !same_word(builder->current->tag, "templates"))
		refuse(builder,
		       "<%s> is in the foreign namespace %.*s; give it the same prefix or xmlns as its <template>, or remove it",
		       tag, tag - name > 80 ? 80 : (int)(tag - name - 1), name);
}

static void on_start(void *context, const char *name, const char **attributes)
{
	struct builder *builder = context;

	if (!builder->root_name)
		builder->root_name = keep(builder, name, strlen(name));
	if (builder->status)
		return;
	if (++builder->depth > MAX_NESTING)
		refuse(builder, "elements are nested too deeply; the limit is %u levels of fields",
		       TW_FAST_MAX_DEPTH);
	else if (builder->foreign_depth || !is_ours(builder, name))
		pass_over(builder, name);
	else
		add_node(builder, local_part(name), attributes);
}

static void on_end(void *context, const char *name)
{
	struct builder *builder = context;

	(void)name;
	if (builder->status)
		return;
	builder->depth--;
	if (builder->foreign_depth)
		builder->foreign_depth--;
	else
		builder->current = builder->current->parent;
}

static void on_namespace(void *context, const char *prefix, const char *uri)
{
	struct builder *builder = context;

	(void)prefix;
	if (uri && strlen(uri) > MAX_NAME_BYTES)
		refuse(builder, "a namespace is longer than %u bytes", MAX_NAME_BYTES);
}

static void on_entity(void *context, const char *name, int parameter, const char *value, int bytes,
		      const char *base, const char *system, const char *public,
		      const char *notation)
{
	struct builder *builder = context;

	(void)parameter, (void)bytes, (void)base, (void)system, (void)public, (void)notation;
	/* To skip it instead would silently leave out whatever fields it holds. */
	if (!value)
		refuse(builder,
		       "the entity %.60s is external, and those are never loaded; paste its text in",
		       name);
	else if (++builder->entities > MAX_ENTITIES)
		refuse(builder, "there are more than %u entities", MAX_ENTITIES);
}

static void on_skipped_entity(void *context, const char *name, int parameter)
{
	struct builder *builder = context;

	if (!parameter)
		refuse(builder,
		       "the entity %.60s is not defined here, and an external DTD is never loaded",
		       name);
}

static int run(struct builder *builder)
{
	XML_Parser parser = builder->parser;

	XML_SetUserData(parser, builder);
	XML_SetElementHandler(parser, on_start, on_end);
	XML_SetStartNamespaceDeclHandler(parser, on_namespace);
	XML_SetEntityDeclHandler(parser, on_entity);
	XML_SetSkippedEntityHandler(parser, on_skipped_entity);
	XML_SetBillionLaughsAttackProtectionActivationThreshold(parser, FREE_EXPANSION);
	XML_SetBillionLaughsAttackProtectionMaximumAmplification(parser, 2);
	if (XML_Parse(parser, builder->document->text, (int)builder->document->bytes, XML_TRUE) ||
	    builder->status)
		return builder->status;
	if (XML_GetErrorCode(parser) == XML_ERROR_NO_MEMORY)
		return -ENOMEM;
	if (XML_GetErrorCode(parser) == XML_ERROR_UNBOUND_PREFIX)
		return tw_fast_blame(
			builder->error, -EINVAL, line_of(builder),
			"unbound prefix; declare it on the root element, as in "
			"xmlns:scp=\"http://www.fixprotocol.org/ns/fast/scp/1.1\" for scp:reset");
	if (XML_GetErrorCode(parser) == XML_ERROR_NO_ELEMENTS && builder->current)
		return tw_fast_blame(builder->error, -EINVAL, line_of(builder),
				     "the file ends inside the <%.60s> of line %u",
				     builder->current->tag, builder->current->line);
	if (XML_GetErrorCode(parser) == XML_ERROR_TAG_MISMATCH && !builder->foreign_depth &&
	    builder->current)
		return tw_fast_blame(builder->error, -EINVAL, line_of(builder),
				     "mismatched tag: the <%.60s> of line %u is still open",
				     builder->current->tag, builder->current->line);
	return tw_fast_blame(builder->error, -EINVAL, line_of(builder), "bad XML: %s",
			     XML_ErrorString(XML_GetErrorCode(parser)));
}

int tw_fast_xml_parse(const struct document *document, struct block **blocks, struct node **root,
		      struct tw_fast_error *error)
{
	struct builder builder = { .document = document, .blocks = blocks, .error = error };
	int status;

	builder.parser = XML_ParserCreateNS("UTF-8", SEPARATOR);
	if (!builder.parser)
		return -ENOMEM;
	status = run(&builder);
	XML_ParserFree(builder.parser);
	*root = builder.root;
	return status;
}
