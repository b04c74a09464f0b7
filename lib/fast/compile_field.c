/* SPDX-License-Identifier: MIT */
/* Compiles the fields that hold one value. */
#include "compile.h"

static const struct {
	const char *tag;
	enum tw_fast_type type;
} scalars[] = {
	{ "int32", TW_FAST_INT32 },
	{ "uInt32", TW_FAST_UINT32 },
	{ "int64", TW_FAST_INT64 },
	{ "uInt64", TW_FAST_UINT64 },
	{ "decimal", TW_FAST_DECIMAL },
	{ "string", TW_FAST_ASCII },
	{ "byteVector", TW_FAST_BYTES },
	/* Not in the standard, but in use, and the same on the wire. */
	{ "int8", TW_FAST_INT32 },
	{ "uInt8", TW_FAST_UINT32 },
	{ "int16", TW_FAST_INT32 },
	{ "uInt16", TW_FAST_UINT32 },
};

static const struct {
	const char *tag, *cure;
} extensions[] = {
	{ "define", "write the type out in each field that uses it" },
	{ "field", "write the field as an element of its type" },
	{ "type", "write the type out in each field that uses it" },
	{ "enum", "write it as a <uInt32>, which gives the element's position" },
	{ "set", "write it as a <uInt64>, which gives a bit for each element" },
	{ "boolean", "write it as a <uInt32>" },
	{ "timestamp", "write it as an <int64>" },
	{ "bitGroup", "do without it: FAST 1.1 cannot pack fields into bits" },
	{ "binInt", "write it as a <byteVector>" },
	{ "uBinInt", "write it as a <byteVector>" },
};

int tw_fast_compile_misplaced(struct compiler *compiler, const struct node *node)
{
	for (size_t at = 0; at < COUNT(extensions); at++)
		if (is_tag(node, extensions[at].tag))
			return reject(
				compiler, node,
				"<%s> is FAST 1.2, and only 1.1 is supported; use the feed's 1.1 templates, or %s",
				node->tag, extensions[at].cure);
	return reject(compiler, node, "FAST 1.1 has no element <%.60s> inside <%.60s>", node->tag,
		      node->parent->tag);
}

static int read_presence(struct compiler *compiler, const struct node *node, bool *optional)
{
	const char *presence = node->attributes[ATTRIBUTE_PRESENCE] ?: "mandatory";

	*optional = same_word(presence, "optional");
	if (*optional || same_word(presence, "mandatory"))
		return 0;
	return reject(compiler, node, "the presence \"%.60s\" is neither mandatory nor optional",
		      presence);
}

static int add_field(struct compiler *compiler, const char *name, struct tw_fast_field field)
{
	struct tw_fast_templates *made = compiler->made;
	char *copy = tw_fast_block_take(&made->names, strlen(name) + 1);

	if (!copy || !tw_fast_grow(&made->fields, &compiler->field_room, made->field_count + 1,
				   sizeof(field)))
		return -ENOMEM;
	field.name = memcpy(copy, name, strlen(name) + 1);
	made->fields[made->field_count++] = field;
	return 0;
}

int tw_fast_compile_declare(struct compiler *compiler, const struct scope *scope,
			    const struct node *node, enum tw_fast_type type, struct op *op)
{
	struct tw_fast_field field = { .id = id_of(node), .parent = scope->parent, .type = type };
	uint32_t number = compiler->next_field++;
	int status;

	*op = (struct op){ .value = { .id = field.id, .field = number, .type = type },
			   .type = type };
	if (!name_of(node))
		return reject(compiler, node, "<%s> needs a name attribute", node->tag);
	/* The implied Reset template, which has no line, takes the one number that is left. */
	if (number >= TW_FAST_MAX_FIELDS && node->line)
		return reject(compiler, node,
			      "there are more than %u fields, counting each use of a <templateRef>",
			      TW_FAST_MAX_FIELDS);
	status = read_presence(compiler, node, &op->optional);
	if (status || number < compiler->made->field_count)
		return status;
	field.optional = op->optional;
	return add_field(compiler, name_of(node), field);
}

static int append(struct compiler *compiler, struct op op)
{
	if (!tw_fast_grow(&compiler->made->ops, &compiler->op_room, compiler->op_count + 1,
			  sizeof(op)))
		return -ENOMEM;
	op.code = CODE(op.kind, op.rule, op.optional);
	compiler->made->ops[compiler->op_count++] = op;
	return 0;
}

/* Makes sure that the next `bits` of the presence map are in the decoder's window. */
static int make_window(struct compiler *compiler, const struct scope *scope, uint32_t bits)
{
	if (scope->segment->window + bits <= MAP_WINDOW)
		return 0;
	scope->segment->window = 0;
	return append(compiler, (struct op){ .kind = KIND_REFILL });
}

int tw_fast_compile_emit(struct compiler *compiler, const struct scope *scope, struct op op)
{
	bool bit = op.kind == KIND_GROUP ? op.optional : takes_bit(op.rule, op.optional);
	int status = make_window(compiler, scope, bit);

	scope->segment->bits += bit;
	scope->segment->window += bit;
	return status ?: append(compiler, op);
}

static bool is_split(const struct node *decimal)
{
	for (const struct node *node = decimal->first; node; node = node->next)
		if (is_tag(node, "exponent") || is_tag(node, "mantissa"))
			return true;
	return false;
}

static int compile_split(struct compiler *compiler, const struct scope *scope,
			 const struct node *decimal, struct op exponent)
{
	const struct node *halves[2] = { NULL, NULL };
	struct op mantissa = exponent;
	int status;

	for (const struct node *node = decimal->first; node; node = node->next) {
		bool second = is_tag(node, "mantissa");

		if ((!second && !is_tag(node, "exponent")) || halves[second])
			return reject(
				compiler, node,
				"<%.60s> is one too many: a decimal has one operator, or one <exponent> and one <mantissa>",
				node->tag);
		halves[second] = node;
	}
	exponent.kind = KIND_EXPONENT;
	exponent.type = TW_FAST_INT32;
	mantissa.kind = KIND_MANTISSA;
	mantissa.type = TW_FAST_INT64;
	mantissa.optional = false;
	status = tw_fast_compile_operator(compiler, scope, halves[0], decimal, PART_EXPONENT,
					  &exponent);
	if (!status)
		status = tw_fast_compile_operator(compiler, scope, halves[1], decimal,
						  PART_MANTISSA, &mantissa);
	/* An absent exponent skips one instruction, so no refill may come between the two. */
	status = status ?: make_window(compiler, scope, 2);
	status = status ?: tw_fast_compile_emit(compiler, scope, exponent);
	return status ?: tw_fast_compile_emit(compiler, scope, mantissa);
}

static int read_type(struct compiler *compiler, const struct node *node, enum tw_fast_type *type)
{
	const char *charset = node->attributes[ATTRIBUTE_CHARSET] ?: "ascii";
	size_t at = 0;

	while (at < COUNT(scalars) && !is_tag(node, scalars[at].tag))
		at++;
	if (at == COUNT(scalars))
		return tw_fast_compile_misplaced(compiler, node);
	*type = scalars[at].type;
	if (*type != TW_FAST_ASCII || same_word(charset, "ascii"))
		return 0;
	*type = TW_FAST_UNICODE;
	if (same_word(charset, "unicode") || same_word(charset, "utf-8"))
		return 0;
	return reject(compiler, node, "the charset \"%.60s\" is neither ascii nor unicode",
		      charset);
}

int tw_fast_compile_scalar(struct compiler *compiler, const struct scope *scope, struct node *node)
{
	static const enum kind kinds[] = {
		KIND_INT32,   KIND_UINT32, KIND_INT64, KIND_UINT64,
		KIND_DECIMAL, KIND_ASCII,  KIND_BYTES, KIND_BYTES,
	};
	enum tw_fast_type type = TW_FAST_INT32;
	struct op op;
	int status = read_type(compiler, node, &type);

	if (status)
		return status;
	status = tw_fast_compile_declare(compiler, scope, node, type, &op);
	if (status)
		return status;
	if (type == TW_FAST_DECIMAL && is_split(node))
		return compile_split(compiler, scope, node, op);
	op.kind = kinds[type];
	status = tw_fast_compile_operator(compiler, scope, node, node, PART_WHOLE, &op);
	return status ?: tw_fast_compile_emit(compiler, scope, op);
}
