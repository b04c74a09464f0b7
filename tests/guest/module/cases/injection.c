// SPDX-License-Identifier: MIT
#include "injection.h"

#include "kit.h"

static int control = -1;

void fail_allocation(int nth)
{
	char text[16];
	int bytes = snprintf(text, sizeof(text), "%d", nth);

	if (control < 0)
		control = open("/proc/thread-self/fail-nth", O_RDWR);
	CHECK(pwrite(control, text, bytes, 0) == bytes);
}

/* Copies to and from a program count as allocations, so the fault may hit these calls instead. */
bool allocation_has_failed(void)
{
	char left = 0;
	bool used_up = pread(control, &left, 1, 0) == 1 && left == '0';

	CHECK(pwrite(control, "0", 1, 0) == 1 || pwrite(control, "0", 1, 0) == 1);
	return used_up;
}
