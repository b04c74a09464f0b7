// SPDX-License-Identifier: MIT
/* The sums that a burst of datagrams takes, against RFC 1071. */
#include <sys/mman.h>

#include "reference.h"
#include "wire/checksum.h"
#include "wire/sum_short.h"

#define PAGE 4096UL

/* The sanitizers cannot see into assembly, so it lies between two pages that fault. */
static uint8_t *page;

static int map_page(void **state)
{
	uint8_t *area = mmap(NULL, 3 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	(void)state;
	if (area == MAP_FAILED)
		return -1;
	page = area + PAGE;
	return mprotect(page, PAGE, PROT_READ | PROT_WRITE);
}

static void check(uint64_t start, const uint8_t *range, size_t offset, size_t length)
{
	uint64_t sum = tw_sum_jump(start, range - offset, tw_sum_plan(offset, length));

	assert_int_equal(tw_be16(tw_sum_fold(sum)),
			 reference_sum(reference_sum(0, (void *)&start, 8), range, length));
}

static void check_every_length(void)
{
	static const uint64_t starts[] = { 0, 1, 0x123456789abcdef, ~0ULL };

	for (size_t length = 8; length < TW_SUM_LONG; length++) {
		assert_true(tw_sum_can_jump(length));
		for (size_t shift = 0; shift < 16; shift++) {
			uint64_t start = starts[(shift + length) % 4];

			check(start, page + shift, 0, length);
			check(start, page + shift, 34, length);
			check(start, page + PAGE - length - shift, 0, length);
			check(start, page + PAGE - length - shift, 34, length);
		}
	}
}

static void every_length_and_alignment(void **state)
{
	uint32_t word = 1;

	(void)state;
	for (size_t i = 0; i < PAGE; i++) {
		word = word * 1664525 + 1013904223;
		page[i] = word >> 24;
	}
	check_every_length();
	assert_false(tw_sum_can_jump(0));
	assert_false(tw_sum_can_jump(7));
	assert_false(tw_sum_can_jump(TW_SUM_LONG));
}

static void every_carry_is_kept(void **state)
{
	(void)state;
	memset(page, 0xff, PAGE);
	check_every_length();
	for (size_t length = 8; length < TW_SUM_LONG; length++) {
		page[length - 1] = 1;
		check(~0ULL, page, 0, length);
		page[length - 1] = 0xff;
	}
}

static void udp_s_checksum_is_never_zero(void **state) /* RFC 768 */
{
	(void)state;
	for (uint64_t sum = 1; sum <= 0xffff; sum++) {
		uint16_t wanted = (uint16_t)~sum ?: 0xffff;

		assert_int_equal(tw_sum_finish_udp(sum + 1), wanted);
		assert_int_equal(tw_sum_finish_udp(tw_sum_add(sum << 48, ~0ULL) + 1), wanted);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_length_and_alignment),
		cmocka_unit_test(every_carry_is_kept),
		cmocka_unit_test(udp_s_checksum_is_never_zero),
	};

	return cmocka_run_group_tests(tests, map_page, NULL);
}
