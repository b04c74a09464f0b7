/* SPDX-License-Identifier: MIT */
/* Compiles what holds fields. A static reference is replaced by its template's instructions. */
#include "compile.h"

/* References can multiply a small file's work even where they add no field. */
#define MAX_STEPS    (4 * TW_FAST_MAX_FIELDS)
#define MAX_CONTEXTS 256

static int compile_contents(struct compiler *compiler, struct scope scope, struct node *holder);

static uint16_t map_bytes(const struct segment *segment)
{
	return (segment->bits + 6) / 7;
}

static struct op end_of(uint16_t field, enum kind kind)
{
	return (struct op){ .value = { .id = TW_FAST_NONE, .field = field, .type = TW_FAST_END },
			    .kind = kind };
}

static int find_only(struct compiler *compiler, const struct node *holder, const char *tag,
		     const struct node **found)
{
	*found = NULL;
	for (const struct node *node = holder->first; node; node = node->next) {
		if (!is_tag(node, tag))
			continue;
		if (*found)
			return reject(compiler, node, "<%s> has a <%s> already, on line %u",
				      holder->tag, tag, (*found)->line);
		*found = node;
	}
	return 0;
}

static int apply_type(struct compiler *compiler, const struct node *holder, struct scope *scope)
{
	const struct node *type;
	int status = find_only(compiler, holder, "typeRef", &type);

	if (status || !type)
		return status;
	if (!name_of(type))
		return reject(compiler, type, "<typeRef> needs a name attribute");
	scope->type = (struct name){ type->attributes[ATTRIBUTE_NS], name_of(type) };
	scope->type_inherited = false;
	return 0;
}

/* Emits `head`, the contents with a presence map of their own, and the instruction `last`. */
static int compile_nested(struct compiler *compiler, struct scope scope, struct node *node,
			  struct op head, enum kind last)
{
	struct op end = end_of(head.value.field, last);
	int status = tw_fast_compile_emit(compiler, &scope, head);
	uint32_t start = compiler->op_count - 1;
	struct segment segment = { 0 };

	scope.segment = &segment;
	scope.parent = head.value.field;
	scope.depth++;
	status = status ?: compile_contents(compiler, scope, node);
	if (status)
		return status;
	compiler->made->ops[start].span = end.span = compiler->op_count - start;
	compiler->made->ops[start].map_bytes = end.map_bytes = map_bytes(&segment);
	return tw_fast_compile_emit(compiler, &scope, end);
}

static int compile_group(struct compiler *compiler, const struct scope *scope, struct node *node)
{
	struct op op;
	int status = tw_fast_compile_declare(compiler, scope, node, TW_FAST_GROUP, &op);

	op.kind = KIND_GROUP;
	return status ?: compile_nested(compiler, *scope, node, op, KIND_GROUP_END);
}

static int compile_sequence(struct compiler *compiler, struct scope scope, struct node *node)
{
	const struct node *length = NULL;
	struct op op;
	int status = tw_fast_compile_declare(compiler, &scope, node, TW_FAST_SEQUENCE, &op);
	bool named;

	status = status ?: find_only(compiler, node, "length", &length);
	status = status ?: apply_type(compiler, node, &scope);
	if (status)
		return status;
	/* FIX knows a repeating group by the tag of its length. */
	if (length && op.value.id == TW_FAST_NONE)
		compiler->made->fields[op.value.field].id = op.value.id = id_of(length);
	op.kind = KIND_LENGTH;
	op.type = TW_FAST_UINT32;
	named = length && length->attributes[ATTRIBUTE_NAME];
	status = tw_fast_compile_operator(compiler, &scope, length, named ? length : node,
					  named ? PART_WHOLE : PART_LENGTH, &op);
	return status ?: compile_nested(compiler, scope, node, op, KIND_NEXT);
}

static int compile_static(struct compiler *compiler, struct scope scope, const struct node *node)
{
	int status = tw_fast_compile_find(compiler, node, &scope.source);

	if (status)
		return status;
	if (scope.source->node->open)
		return reject(compiler, node, "the template %.60s refers to itself, in a cycle",
			      scope.source->name.local);
	scope.depth++;
	return compile_contents(compiler, scope, scope.source->node);
}

static int compile_dynamic(struct compiler *compiler, const struct scope *scope,
			   const struct node *node)
{
	struct op op = { .value = { .id = TW_FAST_NONE, .type = TW_FAST_TEMPLATE },
			 .kind = KIND_REFERENCE };

	while (op.context < compiler->context_count &&
	       compare_names(&compiler->contexts[op.context], &scope->type))
		op.context++;
	if (op.context == MAX_CONTEXTS)
		return reject(compiler, node,
			      "dynamic references occur in more than %u application types",
			      MAX_CONTEXTS - 1);
	if (op.context == compiler->context_count) {
		if (!tw_fast_grow(&compiler->contexts, &compiler->context_room, op.context + 1,
				  sizeof(scope->type)))
			return -ENOMEM;
		compiler->contexts[compiler->context_count++] = scope->type;
	}
	compiler->has_references = true;
	return tw_fast_compile_emit(compiler, scope, op);
}

static int compile_instruction(struct compiler *compiler, const struct scope *scope,
			       struct node *node)
{
	bool reference = is_tag(node, "templateRef");

	if (++compiler->steps > MAX_STEPS)
		return reject(compiler, node, "the references expand to more than %u instructions",
			      MAX_STEPS);
	if (node->first && (reference || is_tag(node, "typeRef")))
		return tw_fast_compile_misplaced(compiler, node->first);
	if (is_tag(node, "typeRef") || (is_tag(node, "length") && is_tag(node->parent, "sequence")))
		return 0;
	if (!reference && !is_tag(node, "group") && !is_tag(node, "sequence"))
		return tw_fast_compile_scalar(compiler, scope, node);
	if (scope->depth == TW_FAST_MAX_DEPTH)
		return reject(compiler, node,
			      "sequences, groups and references are nested more than %u deep",
			      TW_FAST_MAX_DEPTH);
	if (reference)
		return node->attributes[ATTRIBUTE_NAME] ? compile_static(compiler, *scope, node)
							: compile_dynamic(compiler, scope, node);
	return is_tag(node, "group") ? compile_group(compiler, scope, node)
				     : compile_sequence(compiler, *scope, node);
}

static int compile_contents(struct compiler *compiler, struct scope scope, struct node *holder)
{
	int status = apply_type(compiler, holder, &scope);

	holder->open = true;
	for (struct node *node = holder->first; node && !status; node = node->next)
		status = compile_instruction(compiler, &scope, node);
	holder->open = false;
	return status;
}

int tw_fast_compile_template(struct compiler *compiler, const struct source *source,
			     uint32_t context, struct program *program)
{
	struct segment segment = { .bits = 1, .window = 1 }; /* the template id's */
	struct scope scope = {
		.segment = &segment,
		.source = source,
		.type = compiler->contexts[context],
		.type_inherited = true,
		.parent = TW_FAST_NONE,
	};
	struct op op;
	int status = tw_fast_compile_declare(compiler, &scope, source->node, TW_FAST_TEMPLATE, &op);

	if (context && ++compiler->steps > MAX_STEPS)
		return reject(compiler, source->node,
			      "the references expand to more than %u instructions", MAX_STEPS);
	program->id = source->id;
	program->field = scope.parent = op.value.field;
	program->start = compiler->op_count;
	status = status ?: compile_contents(compiler, scope, source->node);
	program->map_bytes = map_bytes(&segment);
	return status
		       ?: tw_fast_compile_emit(compiler, &scope,
					       end_of(op.value.field, KIND_RETURN));
}
