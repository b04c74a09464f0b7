/* SPDX-License-Identifier: MIT */
/* Compiles an operator: its initial value, and the entry where it keeps the previous one. */
#include <search.h>

#include "compile.h"

static const char *const rule_tags[RULES] = {
	"", "constant", "default", "copy", "increment", "delta", "tail",
};

/* All dictionaries share one table, so that a key includes the dictionary that it is in. */
struct key {
	const struct source *source; /* for the dictionary "template" */
	struct name type;	     /* for the dictionary "type" */
	const char *dictionary;
	struct name name;
	enum part part;
	uint32_t entry;
};

static int compare_keys(const void *left, const void *right)
{
	const struct key *one = left, *other = right;

	if (one->source != other->source)
		return (uintptr_t)one->source < (uintptr_t)other->source ? -1 : 1;
	if (one->part != other->part)
		return one->part < other->part ? -1 : 1;
	return compare_names(&one->name, &other->name)
		       ?: strcmp(one->dictionary, other->dictionary)
			  ?: compare_names(&one->type, &other->type);
}

static int find_entry(struct compiler *compiler, const struct key *wanted, uint32_t *entry)
{
	struct key **found = tfind(wanted, &compiler->keys, compare_keys);

	if (!found) {
		struct key *key = tw_fast_block_take(&compiler->scratch, sizeof(*key));

		if (!key)
			return -ENOMEM;
		*key = *wanted;
		key->entry = compiler->made->entry_count++;
		found = tsearch(key, &compiler->keys, compare_keys);
		if (!found)
			return -ENOMEM;
	}
	*entry = (*found)->entry;
	return 0;
}

static int assign_entry(struct compiler *compiler, const struct scope *scope,
			const struct node *node, const struct node *named, enum part part,
			struct op *op)
{
	struct key key = {
		.type = { "", "" },
		.dictionary = node->attributes[ATTRIBUTE_DICTIONARY],
		/* The standard has the key on the operator, but some files have it on the field. */
		.name = { named->attributes[ATTRIBUTE_NS],
			  named->attributes[ATTRIBUTE_KEY] ?: name_of(named) },
		.part = part,
	};

	if (node->attributes[ATTRIBUTE_KEY]) {
		key.name.ns = node->attributes[ATTRIBUTE_NS];
		key.name.local = node->attributes[ATTRIBUTE_KEY];
		key.part = PART_WHOLE;
	}
	if (!strcmp(key.dictionary, "template"))
		key.source = scope->source;
	if (!strcmp(key.dictionary, "type")) {
		key.type = scope->type;
		compiler->contexts_matter |= scope->type_inherited;
	}
	return find_entry(compiler, &key, &op->entry);
}

static int convert_text(struct compiler *compiler, struct node *node, enum tw_fast_type type)
{
	const char *text = node->attributes[ATTRIBUTE_VALUE];
	struct tw_fast_value *value = &node->initial;

	if (!tw_fast_grow(&compiler->made->initials, &compiler->initial_room,
			  compiler->initial_bytes + strlen(text) + SHORT_TEXT, 1))
		return -ENOMEM;
	value->string.offset = compiler->initial_bytes;
	if (!tw_fast_literal_text(text, type, compiler->made->initials + value->string.offset,
				  &value->string.bytes))
		return reject(compiler, node, "the value \"%.60s\" is not %s", text,
			      type == TW_FAST_BYTES
				      ? "pairs of hexadecimal digits, as a byteVector needs"
				      : "ASCII; give the string charset=\"unicode\"");
	compiler->initial_bytes += value->string.bytes;
	return 0;
}

static int convert(struct compiler *compiler, struct node *node, const struct op *op)
{
	const char *text = node->attributes[ATTRIBUTE_VALUE];

	if (is_text(op->type))
		return convert_text(compiler, node, op->type);
	if (op->type == TW_FAST_DECIMAL
		    ? !tw_fast_literal_decimal(text, &node->initial)
		    : !tw_fast_literal_integer(text, op->type, &node->initial.number))
		return reject(compiler, node,
			      "the value \"%.60s\" is not a number that fits the type %s", text,
			      tw_fast_type_name(op->type));
	if (op->kind == KIND_EXPONENT && !is_exponent(node->initial.integer))
		return reject(compiler, node, "the exponent %.60s is not from -63 to 63", text);
	return 0;
}

static int set_initial(struct compiler *compiler, struct node *node, struct op *op)
{
	const char *text = node->attributes[ATTRIBUTE_VALUE];
	int status;

	/* Generated files write value="" for a number that has none. */
	if (!text || (!*text && !is_text(op->type)))
		return 0;
	status = node->converted ? 0 : convert(compiler, node, op);
	node->converted = true;
	op->has_initial = true;
	op->value.number = node->initial.number;
	op->value.exponent = node->initial.exponent;
	return status;
}

static int check(struct compiler *compiler, const struct node *node, const char *name,
		 const struct op *op)
{
	if (op->rule == RULE_INCREMENT && op->type > TW_FAST_UINT64)
		return reject(compiler, node, "<increment> is for integers, but %.60s is a %s",
			      name, tw_fast_type_name(op->type));
	if (op->rule == RULE_TAIL && !is_text(op->type))
		return reject(compiler, node,
			      "<tail> is for strings and byte vectors, but %.60s has the type %s",
			      name, tw_fast_type_name(op->type));
	if (op->rule == RULE_CONSTANT && !op->has_initial)
		return reject(compiler, node, "the <constant> of %.60s needs a value attribute",
			      name);
	if (op->rule == RULE_DEFAULT && !op->has_initial && !op->optional)
		return reject(compiler, node,
			      "%.60s is mandatory, so its <default> needs a value attribute", name);
	return 0;
}

static enum rule rule_of(const struct node *node)
{
	for (enum rule rule = RULE_CONSTANT; rule < RULES; rule++)
		if (is_tag(node, rule_tags[rule]))
			return rule;
	return RULE_NONE;
}

static int find_operator(struct compiler *compiler, const struct node *holder, const struct op *op,
			 struct node **found)
{
	bool length_allowed = is_text(op->type);

	for (struct node *node = holder->first; node; node = node->next) {
		if (node->first && (rule_of(node) || is_tag(node, "length")))
			return tw_fast_compile_misplaced(compiler, node->first);
		/* It only gives a name to the length of a string. */
		if (length_allowed && is_tag(node, "length")) {
			length_allowed = false;
			continue;
		}
		if (!rule_of(node))
			return tw_fast_compile_misplaced(compiler, node);
		if (*found)
			return reject(compiler, node,
				      "<%s> follows <%s>, but a field has at most one operator",
				      node->tag, (*found)->tag);
		*found = node;
	}
	return 0;
}

int tw_fast_compile_operator(struct compiler *compiler, const struct scope *scope,
			     const struct node *holder, const struct node *named, enum part part,
			     struct op *op)
{
	struct node *node = NULL;
	int status = holder ? find_operator(compiler, holder, op, &node) : 0;

	if (status || !node)
		return status;
	op->rule = rule_of(node);
	status = set_initial(compiler, node, op) ?: check(compiler, node, name_of(named), op);
	if (status || !uses_dictionary(op->rule))
		return status;
	return assign_entry(compiler, scope, node, named, part, op);
}
