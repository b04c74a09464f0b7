/* SPDX-License-Identifier: MIT */
/* Circular lists whose links lie within their members. */
#ifndef TW_MIRROR_LIST_H
#define TW_MIRROR_LIST_H

#include <stdbool.h>
#include <stddef.h>

struct link {
	struct link *next, *previous;
};

#define OWNER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

static inline void list_clear(struct link *list)
{
	list->next = list->previous = list;
}

static inline bool list_empty(const struct link *list)
{
	return list->next == list;
}

static inline void list_append(struct link *list, struct link *link)
{
	link->next = list;
	link->previous = list->previous;
	list->previous->next = link;
	list->previous = link;
}

static inline void list_remove(struct link *link)
{
	link->previous->next = link->next;
	link->next->previous = link->previous;
}

#endif
