// SPDX-License-Identifier: MIT
/* The vector code against the portable code, and that against the RFC's definition. */
#include <string.h>
#include <sys/mman.h>

#include "reference.h"
#include "wire/sum_long.h"

#define AREA	   (3 * 4096UL)
#define ALIGNMENTS 32
#define GUARD	   64

/* Each lies between two pages that fault. */
static uint8_t *source, *target;

static uint8_t *map_area(void)
{
	uint8_t *pages =
		mmap(NULL, AREA + 2 * 4096UL, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED || mprotect(pages + 4096, AREA, PROT_READ | PROT_WRITE))
		return NULL;
	return pages + 4096;
}

static int map_areas(void **state)
{
	(void)state;
	source = map_area();
	target = map_area();
	return !source || !target;
}

static void scramble(void)
{
	uint32_t word = 1;

	for (size_t i = 0; i < AREA; i++) {
		word = word * 1664525 + 1013904223;
		source[i] = word >> 24;
	}
}

static const struct tw_sum_code *code_of(void **state)
{
	if (*state == &tw_sum_avx2 && !__builtin_cpu_supports("avx2"))
		skip();
	return *state;
}

static void check(const struct tw_sum_code *code, size_t to, size_t from, size_t length)
{
	static const uint8_t zeros[GUARD];
	size_t before = to < GUARD ? to : GUARD, after = AREA - to - length;
	uint16_t sum = tw_sum_fold(tw_sum_portable.sum(source + from, length));

	after = after < GUARD ? after : GUARD;
	memset(target + to - before, 0, before + length + after);
	assert_int_equal(tw_sum_fold(code->sum(source + from, length)), sum);
	assert_int_equal(tw_sum_fold(code->copy_sum(target + to, source + from, length)), sum);
	assert_int_equal(memcmp(target + to, source + from, length), 0);
	assert_int_equal(memcmp(target + to - before, zeros, before), 0);
	assert_int_equal(memcmp(target + to + length, zeros, after), 0);
}

/* Odd lengths end at the fault, and even ones start there. */
static void every_length_and_alignment(void **state)
{
	const struct tw_sum_code *code = code_of(state);

	scramble();
	for (size_t length = TW_SUM_CODE_LEAST; length <= TW_MAX_MTU; length++) {
		for (size_t from = 0; from < ALIGNMENTS; from++) {
			size_t to = (from + length / 2) % ALIGNMENTS;

			if (length % 2)
				check(code, AREA - length - to, AREA - length - from, length);
			else
				check(code, to, from, length);
		}
	}
}

static void lanes_that_wrap_and_sums_of_zero(void **state)
{
	const struct tw_sum_code *code = code_of(state);

	for (int fill = 0; fill <= 0xff; fill += 0xff) {
		memset(source, fill, AREA);
		for (size_t length = TW_SUM_CODE_LEAST; length <= TW_MAX_MTU; length++)
			check(code, 0, 0, length);
	}
}

static void slots_are_joined_without_their_trailers(void **state)
{
	const struct tw_sum_code *code = code_of(state);

	scramble();
	for (size_t count = 1; count <= AREA / TW_SLOT_BYTES; count++) {
		const struct tw_slot *slots = (struct tw_slot *)(source + AREA) - count;
		size_t length = count * TW_SLOT_DATA;
		uint8_t *to = target + AREA - length - count % ALIGNMENTS;
		uint64_t sum = code->copy_sum_slots(to, slots, count);

		for (size_t i = 0; i < count; i++)
			assert_memory_equal(to + i * TW_SLOT_DATA, slots[i].data, TW_SLOT_DATA);
		assert_int_equal(tw_be16(tw_sum_fold(sum)), reference_sum(0, to, length));
	}
}

static void the_portable_code_follows_the_rfc(void **state)
{
	(void)state;
	scramble();
	for (size_t length = 0; length <= TW_MAX_MTU; length++) {
		const uint8_t *from = source + length / 8 % 8;

		assert_int_equal(tw_be16(tw_sum_fold(tw_sum_portable.sum(from, length))),
				 reference_sum(0, from, length));
		check(&tw_sum_portable, 1, from - source, length);
	}
}

static void the_widest_code_is_chosen(void **state)
{
	(void)state;
	assert_ptr_equal(tw_sum_best, __builtin_cpu_supports("avx2") ? &tw_sum_avx2 : &tw_sum_sse2);
}

static void intact_means_that_the_fold_is_all_ones(void **state)
{
	uint64_t word = 1;

	(void)state;
	for (int i = 0; i < 1000000; i++) {
		uint64_t near = (word >> i % 64) / 0xffff * 0xffff + i % 3 - 1;

		assert_int_equal(tw_sum_intact(near), tw_sum_fold(near) == 0xffff);
		word = word * 6364136223846793005 + 1442695040888963407;
	}
}

#define WITH(test, code)                                                       \
	{                                                                      \
#test " with " #code, test, NULL, NULL, (void *)&tw_sum_##code \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_portable_code_follows_the_rfc),
		WITH(every_length_and_alignment, sse2),
		WITH(every_length_and_alignment, avx2),
		WITH(lanes_that_wrap_and_sums_of_zero, sse2),
		WITH(lanes_that_wrap_and_sums_of_zero, avx2),
		WITH(slots_are_joined_without_their_trailers, portable),
		WITH(slots_are_joined_without_their_trailers, sse2),
		WITH(slots_are_joined_without_their_trailers, avx2),
		cmocka_unit_test(the_widest_code_is_chosen),
		cmocka_unit_test(intact_means_that_the_fold_is_all_ones),
	};

	return cmocka_run_group_tests(tests, map_areas, NULL);
}
