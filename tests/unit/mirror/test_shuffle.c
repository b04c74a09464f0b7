// SPDX-License-Identifier: MIT
/*
 * Seeded shuffles of overlapping segments, whose copies all disagree, against a model that keeps
 * the first copy of each byte in an array. Whatever the limits, and even when allocations fail,
 * each byte heard is the model's, and a gap covers only bytes that have not come.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>
#include <tickwire/mirror.h>

#include "card/random.h"
#include "forge.h"

#define SIDES	      6
#define MOST_BYTES    30000
#define MOST_SEGMENTS 2048
/* Under tight limits nothing comes earlier than this, since it could be taken for a stray. */
#define FURTHEST 5000
#define MISSING	 (-1)

struct model {
	uint32_t start, length;
	uint32_t heard, reach;
	bool opened, closed;
	int16_t bytes[MOST_BYTES];
};

struct slice {
	int side;
	uint32_t offset, bytes;
};

static struct model models[SIDES];
static struct slice slices[MOST_SEGMENTS];
static uint64_t seed, dice;
static bool gaps_allowed, memory_fails;

#define check(holds) ((holds) ? (void)0 : failed(#holds))

static void failed(const char *what)
{
	memory_fails = false;
	fail_msg("seed %lu: %s", (unsigned long)seed, what);
}

static uint32_t below(uint32_t limit)
{
	return seeded_next(&dice) % limit;
}

void *__real_aligned_alloc(size_t alignment, size_t size);
void *__real_reallocarray(void *array, size_t count, size_t size);
void *__wrap_aligned_alloc(size_t alignment, size_t size);
void *__wrap_reallocarray(void *array, size_t count, size_t size);

void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
	return memory_fails && !below(4) ? NULL : __real_aligned_alloc(alignment, size);
}

void *__wrap_reallocarray(void *array, size_t count, size_t size)
{
	return memory_fails && !below(4) ? NULL : __real_reallocarray(array, count, size);
}

static struct model *model_of(const struct tw_mirror_stream *stream)
{
	const struct tw_mirror_flow *flow = &stream->flow;
	struct model *model = &models[(flow->source_port + flow->destination_port - 1080) * 2 +
				      (flow->source_port == 80)];

	check(stream->offset == model->heard && !model->closed);
	return model;
}

static void on_open(void *context, struct tw_mirror_stream *stream)
{
	(void)context;
	check(!model_of(stream)->opened);
	model_of(stream)->opened = true;
}

static void on_data(void *context, struct tw_mirror_stream *stream, const void *data, size_t bytes)
{
	struct model *model = model_of(stream);

	(void)context;
	check(model->opened && bytes && model->heard + bytes <= model->length);
	for (size_t at = 0; at < bytes; at++)
		check(model->bytes[model->heard++] == ((const uint8_t *)data)[at]);
}

static void on_gap(void *context, struct tw_mirror_stream *stream, uint64_t bytes,
		   enum tw_mirror_cause cause)
{
	struct model *model = model_of(stream);

	(void)context;
	(void)cause;
	check(gaps_allowed && model->opened && bytes && model->heard + bytes <= model->length);
	while (bytes--)
		check(model->bytes[model->heard++] == MISSING);
}

static void on_close(void *context, struct tw_mirror_stream *stream, enum tw_mirror_cause cause)
{
	(void)context;
	check(cause == TW_MIRROR_FIN);
	model_of(stream)->closed = true;
}

static size_t cut_up(int side, size_t count, bool lossy)
{
	struct model *model = &models[side];
	uint32_t most = 1 + below(below(2) ? 3000 : 20);

	*model = (struct model){ .start = below(2) ? -below(MOST_BYTES) : below(UINT32_MAX) };
	model->length = 1 + below(most * 50 < MOST_BYTES ? most * 50 : MOST_BYTES);
	memset(model->bytes, 0xff, sizeof(model->bytes));
	for (uint32_t offset = 0, bytes; offset < model->length; offset += bytes) {
		uint32_t left = model->length - offset, again = 1 + below(3 * most);

		bytes = 1 + below(most < left ? most : left);
		if (!lossy || below(10))
			slices[count++] = (struct slice){ side, offset, bytes };
		if (!below(3))
			slices[count++] =
				(struct slice){ side, offset, again < left ? again : left };
	}
	slices[count++] = (struct slice){ side, model->length, 0 };
	return count;
}

static void shuffle(size_t count)
{
	uint32_t reach = below(2) ? count : 1 + below(30);

	for (size_t at = 0; at < count; at++) {
		size_t other = at + below(count - at < reach ? count - at : reach);
		struct slice slice = slices[at];

		slices[at] = slices[other];
		slices[other] = slice;
	}
}

static void put(struct tw_mirror *mirror, struct slice slice, uint8_t flags, bool snap,
		uint64_t now)
{
	static uint8_t frame[FORGE_MOST_BYTES], data[9000];
	struct model *model = &models[slice.side];
	struct draft draft = { .data = data,
			       .bytes = slice.bytes,
			       .sequence = model->start + slice.offset,
			       .flags = flags,
			       .client = slice.side / 2,
			       .back = slice.side % 2,
			       .cut = snap ? below(slice.bytes + 1) : 0 };
	uint32_t copy = below(256);

	/* Timers run first, and may give up the very bytes that are about to come. */
	tw_mirror_advance(mirror, now);
	for (uint32_t at = 0; at < slice.bytes - draft.cut; at++) {
		data[at] = copy + at + at / 256;
		if (model->bytes[slice.offset + at] == MISSING)
			model->bytes[slice.offset + at] = data[at];
	}
	if (slice.bytes && slice.offset + slice.bytes - draft.cut > model->reach)
		model->reach = slice.offset + slice.bytes - draft.cut;
	tw_mirror_frame(mirror, frame, forge(&draft, frame), now);
}

static struct tw_mirror_limits tight_limits(void)
{
	return (struct tw_mirror_limits){
		.slots = below(8),
		.stream_bytes = below(2) * (FURTHEST + below(FURTHEST)),
		.total_bytes = below(2) * below(50000),
		.hole_ns = below(2) * below(100),
	};
}

static void play(bool tight)
{
	const struct tw_mirror_listener listener = {
		NULL, on_open, on_data, on_gap, on_close, NULL
	};
	struct tw_mirror_limits limits = tight ? tight_limits() : (struct tw_mirror_limits){ 0 };
	bool lossy = below(2), snap = tight && below(2);
	struct tw_mirror *mirror;
	size_t count = 0;

	check(!tw_mirror_create(&limits, &listener, &mirror));
	for (int side = 0; side < SIDES; side++) {
		count = cut_up(side, count, lossy);
		put(mirror, (struct slice){ side, -1, 0 }, SYN, false, 0);
	}
	shuffle(count);
	gaps_allowed = tight;
	memory_fails = tight && !below(3);
	for (size_t at = 0; at < count; at++) {
		struct slice slice = slices[at];

		if (!tight || slice.offset <= models[slice.side].reach + FURTHEST)
			put(mirror, slice, slice.bytes ? 0 : FIN, snap && !below(8), at);
	}
	memory_fails = false;
	for (int side = 0; side < SIDES && tight; side++)
		put(mirror, (struct slice){ side, models[side].length, 0 }, FIN, false, count);
	gaps_allowed = lossy || tight;
	tw_mirror_free(mirror);
	for (int side = 0; side < SIDES; side++)
		check(models[side].closed && models[side].heard == models[side].length);
}

static void play_seeds(bool tight)
{
	uint64_t seeds = getenv("TICKWIRE_SOAK") ? 20000 : 150;

	for (seed = 0; seed < seeds; seed++) {
		dice = seed;
		play(tight);
	}
}

static void the_defaults_lose_nothing_that_comes(void **state)
{
	(void)state;
	play_seeds(false);
}

static void tight_limits_and_failed_allocations_never_splice(void **state)
{
	(void)state;
	play_seeds(true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_defaults_lose_nothing_that_comes),
		cmocka_unit_test(tight_limits_and_failed_allocations_never_splice),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
