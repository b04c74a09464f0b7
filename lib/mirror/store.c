// SPDX-License-Identifier: MIT
#include "store.h"

#include <stdlib.h>
#include <string.h>

/* Aligned allocation is slow, and holes come and go all the time. */
#define MOST_SPARES 256

static uint8_t *take_page(struct pool *pool)
{
	void *page = pool->spares;

	if (page) {
		pool->spares = *(void **)page;
		pool->spare_count--;
	} else {
		page = aligned_alloc(STORE_ALIGNMENT, STORE_PAGE_BYTES);
	}
	if (page)
		pool->used += STORE_PAGE_BYTES;
	return page;
}

static void give_page(struct pool *pool, void *page)
{
	pool->used -= STORE_PAGE_BYTES;
	if (pool->spare_count == MOST_SPARES) {
		free(page);
		return;
	}
	*(void **)page = pool->spares;
	pool->spares = page;
	pool->spare_count++;
}

void tw_mirror_pool_free(struct pool *pool)
{
	while (pool->spares) {
		void *page = pool->spares;

		pool->spares = *(void **)page;
		free(page);
	}
}

/* Returns an array with room for one more, or NULL. */
static void *make_room(struct pool *pool, void *array, uint32_t count, uint32_t *room, size_t each)
{
	uint32_t more = *room ? *room : 4;

	if (count < *room)
		return array;
	array = reallocarray(array, (size_t)*room + more, each);
	if (array) {
		*room += more;
		pool->used += more * each;
	}
	return array;
}

/* The index of the first page that does not end before `position`. */
static uint32_t find_page(const struct store *store, int64_t position)
{
	uint32_t low = 0, high = store->page_count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (store->pages[middle].number < position / STORE_PAGE_BYTES)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool insert_page(struct pool *pool, struct store *store, uint32_t index, int64_t number)
{
	struct page *pages =
		make_room(pool, store->pages, store->page_count, &store->page_room, sizeof(*pages));
	uint8_t *bytes;

	if (!pages)
		return false;
	store->pages = pages;
	bytes = take_page(pool);
	if (!bytes)
		return false;
	memmove(pages + index + 1, pages + index, (store->page_count++ - index) * sizeof(*pages));
	pages[index] = (struct page){ number, bytes };
	return true;
}

static size_t within_page(int64_t start, int64_t end)
{
	int64_t rest = STORE_PAGE_BYTES - start % STORE_PAGE_BYTES;

	return end - start < rest ? end - start : rest;
}

static bool copy_in(struct pool *pool, struct store *store, int64_t start, int64_t end,
		    const uint8_t *data)
{
	for (uint32_t index = find_page(store, start); start < end; index++) {
		int64_t number = start / STORE_PAGE_BYTES;
		size_t bytes = within_page(start, end);

		if ((index == store->page_count || store->pages[index].number != number) &&
		    !insert_page(pool, store, index, number))
			return false;
		/* For a memcpy() of bounded length, GCC makes code that is slower than libc's. */
		memmove(store->pages[index].bytes + start % STORE_PAGE_BYTES, data, bytes);
		data += bytes;
		start += bytes;
	}
	return true;
}

/* Fills only the spaces between the pieces that are there, since the first copy wins. */
static bool copy_new(struct pool *pool, struct store *store, struct place place,
		     const struct piece *piece, const uint8_t *data)
{
	int64_t at = piece->start;

	for (uint32_t index = place.first; index < place.last; index++) {
		const struct piece *old = &store->pieces[index];

		if (!copy_in(pool, store, at, old->start, data + (at - piece->start)))
			return false;
		at = old->end;
	}
	return at >= piece->end || copy_in(pool, store, at, piece->end, data + (at - piece->start));
}

struct place tw_mirror_store_place(const struct store *store, int64_t start, int64_t end)
{
	uint32_t low = 0, high = store->count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (store->pieces[middle].end < start)
			low = middle + 1;
		else
			high = middle;
	}
	while (high < store->count && store->pieces[high].start <= end)
		high++;
	return (struct place){ low, high };
}

uint64_t tw_mirror_store_cost(const struct store *store, int64_t start, int64_t end)
{
	int64_t spanned = (end - 1) / STORE_PAGE_BYTES - start / STORE_PAGE_BYTES + 1;
	uint32_t present = find_page(store, end - 1 + STORE_PAGE_BYTES) - find_page(store, start);

	return start < end ? (spanned - present) * STORE_PAGE_BYTES : 0;
}

static void absorb(struct piece *piece, const struct piece *old)
{
	if (old->start < piece->start)
		piece->start = old->start;
	if (old->end > piece->end)
		piece->end = old->end;
	if (old->sent > piece->sent)
		piece->sent = old->sent;
	if (old->since < piece->since && !old->lone)
		piece->since = old->since;
}

bool tw_mirror_store_add(struct pool *pool, struct store *store, struct place place,
			 struct piece piece, const uint8_t *data)
{
	struct piece *pieces =
		make_room(pool, store->pieces, store->count, &store->room, sizeof(piece));

	if (!pieces)
		return false;
	if (!store->pieces)
		list_append(&pool->stores, &store->link);
	store->pieces = pieces;
	if (!copy_new(pool, store, place, &piece, data)) {
		tw_mirror_store_drop(pool, store, 0);
		return false;
	}
	for (uint32_t index = place.first; index < place.last; index++)
		absorb(&piece, &pieces[index]);
	memmove(pieces + place.first + 1, pieces + place.last,
		(store->count - place.last) * sizeof(piece));
	store->count += 1 - (place.last - place.first);
	pieces[place.first] = piece;
	return true;
}

const uint8_t *tw_mirror_store_bytes(const struct store *store, int64_t start, int64_t end,
				     size_t *bytes)
{
	*bytes = within_page(start, end);
	return store->pages[find_page(store, start)].bytes + start % STORE_PAGE_BYTES;
}

static void release(struct pool *pool, struct store *store)
{
	pool->used -= store->room * sizeof(struct piece) + store->page_room * sizeof(struct page);
	list_remove(&store->link);
	free(store->pieces);
	free(store->pages);
	*store = (struct store){ 0 };
}

void tw_mirror_store_drop(struct pool *pool, struct store *store, uint32_t first_pieces)
{
	uint32_t pages;

	if (!store->pieces)
		return;
	store->count -= first_pieces;
	memmove(store->pieces, store->pieces + first_pieces, store->count * sizeof(struct piece));
	pages = store->count ? find_page(store, store->pieces[0].start) : store->page_count;
	for (uint32_t index = 0; index < pages; index++)
		give_page(pool, store->pages[index].bytes);
	store->page_count -= pages;
	if (!store->count)
		release(pool, store);
	else if (pages)
		memmove(store->pages, store->pages + pages,
			store->page_count * sizeof(struct page));
}
