// SPDX-License-Identifier: MIT
/* A context's rings are mapped once, so its fast path must stay away from their ends. */
#include <sys/mman.h>

#include "port/ring.h"
#include "rig.h"

static void no_frame_leads_outside_the_ring(void **state)
{
	const size_t bytes = TW_RING_BYTES + 2 * TW_SPILL_BYTES;
	uint8_t *guarded = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct tw_slot *ring = (void *)(guarded + TW_SPILL_BYTES);
	uint32_t taken = 0;

	(void)state;
	assert_int_equal(mprotect(ring, TW_RING_BYTES, PROT_READ | PROT_WRITE), 0);
	/* All zero is the middle of a frame in lap 0. */
	for (uint32_t first = 0; first < TW_RING_SLOTS; first++) {
		for (uint32_t count = 1; count <= TW_SPILL_SLOTS; count += TW_SPILL_SLOTS - 1) {
			struct tw_slot *last = &ring[(first + count - 1) % TW_RING_SLOTS];
			struct tw_frame frame = { 0 };

			last->trailer = (uint64_t)TW_SLOT_DATA << 40;
			if (tw_ring_look_whole(ring, first, &frame, 0, true)) {
				assert_int_equal(frame.bytes, count * TW_SLOT_DATA);
				assert_true(frame.witness >= ring);
				assert_true(frame.slots + frame.count < ring + TW_RING_SLOTS);
				taken++;
			}
			last->trailer = 0;
		}
	}
	assert_int_equal(taken, 2 * (TW_RING_SLOTS - 1 - TW_SPILL_SLOTS));
	munmap(guarded, bytes);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(no_frame_leads_outside_the_ring) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
