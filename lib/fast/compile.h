/* SPDX-License-Identifier: MIT */
/* What the parts of the template compiler share. */
#ifndef TW_FAST_COMPILE_H
#define TW_FAST_COMPILE_H

#include "xml.h"

struct name {
	const char *ns, *local;
};

/* A <template>. */
struct source {
	struct node *node;
	struct name name;
	uint32_t id;
	uint32_t field;
};

/* The instructions that share a presence map. */
struct segment {
	uint32_t bits;
	uint32_t window; /* bits since the last refill */
};

/* Where an instruction stands. */
struct scope {
	struct segment *segment;
	const struct source *source; /* the current template */
	struct name type;	     /* the current application type */
	bool type_inherited;	     /* from whoever calls the template */
	uint32_t parent;
	uint32_t depth;
};

struct compiler {
	struct tw_fast_templates *made;
	struct tw_fast_error *error;
	struct block *scratch;
	struct source *sources;	 /* in the file's order */
	struct source **by_name; /* sorted */
	uint32_t source_count;
	struct name *contexts;
	uint32_t context_count, context_room;
	bool contexts_matter;
	bool has_references;
	void *keys; /* a tree of tsearch() */
	/* In a later context the fields exist already, and this only counts them off. */
	uint32_t next_field, field_room;
	uint32_t op_count, op_room;
	uint32_t initial_bytes, initial_room;
	uint32_t steps;
};

/* What a dictionary entry belongs to, when that is not a field of its own. */
enum part {
	PART_WHOLE,
	PART_EXPONENT,
	PART_MANTISSA,
	PART_LENGTH,
};

#define reject(compiler, node, ...) \
	(tw_fast_blame((compiler)->error, -EINVAL, (node)->line, __VA_ARGS__), -EINVAL)

static inline bool is_tag(const struct node *node, const char *tag)
{
	return same_word(node->tag, tag);
}

/* An element that has only an id is known by that. */
static inline const char *name_of(const struct node *node)
{
	return node->attributes[ATTRIBUTE_NAME] ?: node->attributes[ATTRIBUTE_ID];
}

static inline uint32_t id_of(const struct node *node)
{
	const char *text = node->attributes[ATTRIBUTE_ID];
	uint64_t id;

	return text && tw_fast_literal_integer(text, TW_FAST_UINT32, &id) ? id : TW_FAST_NONE;
}

static inline int compare_names(const struct name *one, const struct name *other)
{
	return strcmp(one->local, other->local) ?: strcmp(one->ns, other->ns);
}

/* compile_structure.c */
int tw_fast_compile_template(struct compiler *compiler, const struct source *source,
			     uint32_t context, struct program *program);

/* compile.c */
int tw_fast_compile_find(struct compiler *compiler, const struct node *reference,
			 const struct source **source);

/* compile_field.c */
/* Describes the field, and fills in `op` as far as that goes. */
int tw_fast_compile_declare(struct compiler *compiler, const struct scope *scope,
			    const struct node *node, enum tw_fast_type type, struct op *op);
int tw_fast_compile_emit(struct compiler *compiler, const struct scope *scope, struct op op);
int tw_fast_compile_scalar(struct compiler *compiler, const struct scope *scope, struct node *node);
int tw_fast_compile_misplaced(struct compiler *compiler, const struct node *node);

/* compile_operator.c */
/* Applies the operator in `holder`, if there is a holder and it has one. `named` gives the key. */
int tw_fast_compile_operator(struct compiler *compiler, const struct scope *scope,
			     const struct node *holder, const struct node *named, enum part part,
			     struct op *op);

#endif
