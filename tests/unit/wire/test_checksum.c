// SPDX-License-Identifier: MIT
#include <string.h>
#include <sys/mman.h>

#include "reference.h"
#include "wire/checksum.h"
#include "wire/siphash.h"

#define PAGE	4096UL
#define LONGEST 1600

/* The sanitizers cannot see into assembly, so each page lies between two that fault. */
static uint8_t *source, *target;

static int map_pages(void **state)
{
	uint8_t *area = mmap(NULL, 5 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	(void)state;
	if (area == MAP_FAILED)
		return -1;
	source = area + PAGE;
	target = area + 3 * PAGE;
	return mprotect(source, PAGE, PROT_READ | PROT_WRITE) |
	       mprotect(target, PAGE, PROT_READ | PROT_WRITE);
}

static void scramble(void)
{
	uint32_t word = 1;

	for (size_t i = 0; i < PAGE; i++) {
		word = word * 1664525 + 1013904223;
		source[i] = word >> 24;
	}
}

static uint16_t number(uint64_t sum)
{
	return tw_be16(tw_sum_fold(sum));
}

static void check(size_t to, size_t from, size_t length)
{
	static uint8_t wanted[PAGE];
	uint16_t sum = reference_sum(0, source + from, length);

	memset(target, 0x5a, PAGE);
	memset(wanted, 0x5a, PAGE);
	memcpy(wanted + to, source + from, length);
	assert_int_equal(number(tw_sum(source + from, length)), sum);
	assert_int_equal(number(tw_copy_sum(target + to, source + from, length)), sum);
	assert_int_equal(memcmp(target, wanted, PAGE), 0);
}

static void every_length_and_alignment(void **state)
{
	(void)state;
	scramble();
	for (size_t length = 0; length <= LONGEST; length++) {
		for (size_t shift = 0; shift < 16; shift++) {
			check(shift * (length | 1) % 16, shift, length);
			check(PAGE - length - shift * 7 % 16, PAGE - length - shift, length);
		}
	}
}

static void every_carry_is_kept(void **state)
{
	(void)state;
	memset(source, 0xff, PAGE);
	for (size_t length = 0; length <= LONGEST; length++)
		check(0, 0, length);
	for (size_t length = 1; length <= 300; length++) {
		source[length - 1] = 1;
		check(0, 0, length);
		source[length - 1] = 0xff;
	}
}

static void the_example_of_rfc_1071(void **state) /* section 3 */
{
	const uint8_t bytes[] = { 0x00, 0x01, 0xf2, 0x03, 0xf4, 0xf5, 0xf6, 0xf7 };

	(void)state;
	assert_int_equal(number(tw_sum(bytes, sizeof(bytes))), 0xddf2);
}

static void sums_of_pieces_add_up(void **state)
{
	(void)state;
	scramble();
	for (size_t cut = 0; cut <= 301; cut++) {
		uint64_t rest = tw_sum_shift(tw_sum(source + cut, 301 - cut), cut);

		assert_int_equal(number(tw_sum_add(tw_sum(source, cut), rest)),
				 reference_sum(0, source, 301));
	}
}

static void folding_at_the_extremes(void **state)
{
	(void)state;
	assert_int_equal(tw_sum_fold(0), 0);
	assert_int_equal(tw_sum_fold(~0ULL), 0xffff);
	assert_int_equal(tw_sum_fold(0xffffffff00000001), 1);
	assert_int_equal(tw_sum_fold(0x8000800080008000), 2);
	assert_int_equal(tw_sum_add(~0ULL, 1), 1);
	assert_false(tw_sum_intact(0));
}

static void siphash_gives_its_authors_vectors(void **state)
{
	const struct tw_siphash_key key = { { 0x0706050403020100, 0x0f0e0d0c0b0a0908 } };
	const uint8_t message[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14 };

	(void)state;
	assert_int_equal(tw_siphash(&key, message, 0), 0x726fdb47dd0e0e31);
	assert_int_equal(tw_siphash(&key, message, 8), 0x93f5f5799a932462);
	assert_int_equal(tw_siphash(&key, message, 15), 0xa129ca6149be45e5);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_length_and_alignment),
		cmocka_unit_test(every_carry_is_kept),
		cmocka_unit_test(the_example_of_rfc_1071),
		cmocka_unit_test(sums_of_pieces_add_up),
		cmocka_unit_test(folding_at_the_extremes),
		cmocka_unit_test(siphash_gives_its_authors_vectors),
	};

	return cmocka_run_group_tests(tests, map_pages, NULL);
}
