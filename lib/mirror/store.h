/* SPDX-License-Identifier: MIT */
/*
 * The bytes that wait behind the holes of one stream. They lie in aligned pages by their position,
 * so memory depends on how far they reach and not on how they were cut up.
 */
#ifndef TW_MIRROR_STORE_H
#define TW_MIRROR_STORE_H

#include <stdint.h>

#include "list.h"

#define STORE_PAGE_BYTES 4096
#define STORE_ALIGNMENT	 64

/* A run of bytes. It is empty if all that came was word that the stream reaches so far. */
struct piece {
	int64_t start, end;
	int64_t sent;	/* beyond `end` if the capture cut a segment short */
	uint64_t since; /* when the hole before it opened */
	bool lone;	/* one segment, far from all others, and so perhaps a stray */
};

struct page {
	int64_t number;
	uint8_t *bytes;
};

/* What the stores of a mirror share. */
struct pool {
	uint64_t used;	    /* bytes */
	struct link stores; /* that hold something, in the order in which they began to */
	void *spares;
	uint32_t spare_count;
};

/* Both arrays are sorted, and no two pieces touch. */
struct store {
	struct link link;
	struct piece *pieces;
	struct page *pages;
	uint32_t count, room;
	uint32_t page_count, page_room;
};

/* Where a new piece belongs: it touches those from `first` to before `last`. */
struct place {
	uint32_t first, last;
};

struct place tw_mirror_store_place(const struct store *store, int64_t start, int64_t end);
/* The memory for pages that the bytes would add. */
uint64_t tw_mirror_store_cost(const struct store *store, int64_t start, int64_t end);
/* Keeps those of the piece's bytes that are new. False if there is no memory. */
bool tw_mirror_store_add(struct pool *pool, struct store *store, struct place place,
			 struct piece piece, const uint8_t *data);
/* The stored bytes from `start`, up to `end` or the end of their page. */
const uint8_t *tw_mirror_store_bytes(const struct store *store, int64_t start, int64_t end,
				     size_t *bytes);
void tw_mirror_store_drop(struct pool *pool, struct store *store, uint32_t first_pieces);
void tw_mirror_pool_free(struct pool *pool);

#endif
