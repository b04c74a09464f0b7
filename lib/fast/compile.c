/* SPDX-License-Identifier: MIT */
/* Lists a file's templates, has each compiled, and indexes them by id. */
#include <search.h>

#include "compile.h"

#define RESET_ID 120 /* in the Session Control Protocol */

static int compare_sources(const void *left, const void *right)
{
	const struct source *const *one = left, *const *other = right;

	return compare_names(&(*one)->name, &(*other)->name);
}

/* The position of the first template that does not sort before `name`. */
static uint32_t position_of(const struct compiler *compiler, const struct name *name)
{
	uint32_t low = 0, high = compiler->source_count;

	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (compare_names(&compiler->by_name[middle]->name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool matches(const struct compiler *compiler, uint32_t at, const struct name *name,
		    bool exactly)
{
	return at < compiler->source_count &&
	       !strcmp(compiler->by_name[at]->name.local, name->local) &&
	       (!exactly || !strcmp(compiler->by_name[at]->name.ns, name->ns));
}

int tw_fast_compile_find(struct compiler *compiler, const struct node *reference,
			 const struct source **source)
{
	struct name name = { reference->attributes[ATTRIBUTE_TEMPLATE_NS], name_of(reference) };
	uint32_t at = position_of(compiler, &name);
	bool exactly = matches(compiler, at, &name, true);

	/* A name that only one template has is clear in any namespace. */
	if (!exactly)
		at = position_of(compiler, &(struct name){ "", name.local });
	if (!matches(compiler, at, &name, exactly))
		return reject(compiler, reference, "there is no template named %.60s in this file",
			      name.local);
	if (matches(compiler, at + 1, &name, exactly))
		return reject(compiler, reference,
			      "the templates of lines %u and %u are both named %.60s; rename one",
			      compiler->by_name[at]->node->line,
			      compiler->by_name[at + 1]->node->line, name.local);
	*source = compiler->by_name[at];
	return 0;
}

static int add_source(struct compiler *compiler, struct node *node)
{
	struct source *source = &compiler->sources[compiler->source_count];

	if (!is_tag(node, "template"))
		return tw_fast_compile_misplaced(compiler, node);
	if (!name_of(node))
		return reject(compiler, node, "<template> needs a name attribute");
	source->node = node;
	source->name = (struct name){ node->attributes[ATTRIBUTE_TEMPLATE_NS], name_of(node) };
	source->id = id_of(node);
	if (source->id == TW_FAST_NONE && node->attributes[ATTRIBUTE_ID])
		return reject(compiler, node,
			      "the template id \"%.60s\" is not a number from 0 to %u",
			      node->attributes[ATTRIBUTE_ID], TW_FAST_NONE - 1);
	compiler->by_name[compiler->source_count++] = source;
	return 0;
}

/* Feeds send Reset without defining it, as the Session Control Protocol has done that. */
static int imply_reset(struct compiler *compiler)
{
	struct node *node;

	for (uint32_t at = 0; at < compiler->source_count; at++)
		if (compiler->sources[at].id == RESET_ID)
			return 0;
	node = tw_fast_block_take(&compiler->scratch, sizeof(*node));
	if (!node)
		return -ENOMEM;
	node->tag = "template";
	node->attributes[ATTRIBUTE_NAME] = "Reset";
	node->attributes[ATTRIBUTE_ID] = "120";
	node->attributes[ATTRIBUTE_TEMPLATE_NS] = "http://www.fixprotocol.org/ns/fast/scp/1.1";
	return add_source(compiler, node);
}

static int list_sources(struct compiler *compiler, struct node *root)
{
	struct node *first = is_tag(root, "template") ? root : root->first;
	size_t count = 1;
	int status = 0;

	if (first != root && !is_tag(root, "templates"))
		return reject(compiler, root,
			      "the root element is <%.60s>, but FAST templates are in <templates>",
			      root->tag);
	if (!first)
		return reject(compiler, root, "<templates> holds no <template>");
	for (const struct node *node = first; node; node = node->next)
		count++;
	compiler->sources = tw_fast_block_take(&compiler->scratch, count * sizeof(struct source));
	compiler->by_name = tw_fast_block_take(&compiler->scratch, count * sizeof(void *));
	if (!compiler->sources || !compiler->by_name)
		return -ENOMEM;
	for (struct node *node = first; node && !status; node = node->next)
		status = add_source(compiler, node);
	status = status ?: imply_reset(compiler);
	qsort(compiler->by_name, compiler->source_count, sizeof(void *), compare_sources);
	return status;
}

static int read_reset(struct compiler *compiler, const struct source *source,
		      struct program *program)
{
	static const char *const words[] = { "no",   "yes", "n", "y", "false",
					     "true", "f",   "t", "0", "1" };
	const char *word = source->node->attributes[ATTRIBUTE_RESET];

	/* Some feeds have an ordinary message with this id, but that has fields. */
	program->resets =
		source->id == RESET_ID && compiler->made->ops[program->start].kind == KIND_RETURN;
	if (!word)
		return 0;
	for (size_t at = 0; at < COUNT(words); at++) {
		program->resets = at % 2;
		if (same_word(word, words[at]))
			return 0;
	}
	return reject(compiler, source->node, "reset=\"%.60s\" is neither yes nor no", word);
}

static int compare_programs(const void *left, const void *right)
{
	const struct program *one = left, *other = right;

	if (one->id != other->id)
		return one->id < other->id ? -1 : 1;
	return (int)one->field - (int)other->field;
}

static int compile_context(struct compiler *compiler, uint32_t context, uint32_t *room)
{
	struct tw_fast_templates *made = compiler->made;
	size_t first = (size_t)context * made->program_count;
	uint32_t count = 0;

	if (!tw_fast_grow(&made->programs, room, first + compiler->source_count,
			  sizeof(struct program)))
		return -ENOMEM;
	compiler->next_field = 0;
	for (uint32_t at = 0; at < compiler->source_count; at++) {
		struct source *source = &compiler->sources[at];
		struct program *program = &made->programs[first + count];
		int status = tw_fast_compile_template(compiler, source, context, program);

		status = status ?: read_reset(compiler, source, program);
		if (status)
			return status;
		source->field = program->field;
		if (made->longest < compiler->op_count - program->start)
			made->longest = compiler->op_count - program->start;
		count += source->id != TW_FAST_NONE;
	}
	made->program_count = count;
	qsort(made->programs + first, count, sizeof(struct program), compare_programs);
	return 0;
}

static const struct node *node_of(const struct compiler *compiler, const struct program *program)
{
	const struct source *source = compiler->sources;

	while (source->field != program->field)
		source++;
	return source->node;
}

static int index_programs(struct compiler *compiler)
{
	struct tw_fast_templates *made = compiler->made;

	for (uint32_t at = 0; at < made->program_count; at++) {
		const struct program *program = &made->programs[at];

		if (at && program->id == program[-1].id)
			return reject(compiler, node_of(compiler, program),
				      "the template of line %u has the id %u already",
				      node_of(compiler, program - 1)->line, program->id);
		made->guess[program->id & 0xff] = at;
	}
	return 0;
}

static int compile_all(struct compiler *compiler)
{
	struct tw_fast_templates *made = compiler->made;
	uint32_t room = 0;
	int status;

	if (!tw_fast_grow(&compiler->contexts, &compiler->context_room, 1, sizeof(struct name)) ||
	    !tw_fast_grow(&made->initials, &compiler->initial_room, SHORT_TEXT, 1))
		return -ENOMEM;
	compiler->contexts[compiler->context_count++] = (struct name){ "", "" };
	status = compile_context(compiler, 0, &room) ?: index_programs(compiler);
	for (uint32_t at = 1; at < compiler->context_count && compiler->contexts_matter; at++)
		status = status ?: compile_context(compiler, at, &room);
	for (uint32_t at = 0; at < compiler->op_count && !compiler->contexts_matter; at++)
		if (made->ops[at].kind == KIND_REFERENCE)
			made->ops[at].context = 0;
	made->most_writes = compiler->has_references || made->entry_count < made->longest
				    ? made->entry_count
				    : made->longest;
	return status;
}

static void leave_key(void *key)
{
	(void)key; /* it goes with the scratch memory */
}

int tw_fast_compile(struct node *root, struct tw_fast_templates *templates,
		    struct tw_fast_error *error)
{
	struct compiler compiler = { .made = templates, .error = error };
	int status = list_sources(&compiler, root) ?: compile_all(&compiler);

	tdestroy(compiler.keys, leave_key);
	tw_fast_block_free(compiler.scratch);
	free(compiler.contexts);
	return status;
}
