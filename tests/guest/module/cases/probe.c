// SPDX-License-Identifier: MIT
/* Binding the driver to its card, with each allocation failing in turn. */
#include <glob.h>

#include "injection.h"
#include "kit.h"

#define DRIVER "/sys/bus/pci/drivers/tickwire"

/* On the debug kernel, about so many come before the first interface is registered. */
#define FIRST_ALLOCATIONS 240
#define MOST_ALLOCATIONS  20000

static size_t matches(const char *device, const char *pattern)
{
	char path[128];
	glob_t found;
	size_t count;

	snprintf(path, sizeof(path), "/sys/bus/pci/devices/%s/%s", device, pattern);
	count = glob(path, 0, NULL, &found) ? 0 : found.gl_pathc;
	globfree(&found);
	return count;
}

static bool tell(int file, const char *device)
{
	return pwrite(file, device, strlen(device), 0) > 0;
}

/*
 * It starts and ends with the card unbound. DEVICE is its PCI address. Beyond the first
 * allocations it goes by STRIDE: nearly all of the rest are Linux's, for the interfaces.
 */
CASE(injected_into_probe)
{
	const char *device = getenv("DEVICE"), *stride = getenv("STRIDE");
	int bind = open(DRIVER "/bind", O_WRONLY), unbind = open(DRIVER "/unbind", O_WRONLY);
	int nth = 1, refused = 0, survived = 0;

	CHECK(device && stride);
	for (bool injected = true; injected;) {
		bool bound;

		CHECK(nth < MOST_ALLOCATIONS);
		fail_allocation(nth);
		bound = tell(bind, device);
		injected = allocation_has_failed();
		CHECK(bound || injected);
		if (bound)
			CHECK(matches(device, "net/*") == 2 && tell(unbind, device));
		CHECK(!matches(device, "driver") && !matches(device, "net/*"));
		CHECK(!matches(device, "i2c-*") && !matches(device, "ptp/*"));
		refused += !bound;
		survived += bound && injected;
		nth += nth < FIRST_ALLOCATIONS ? 1 : (int)strtol(stride, NULL, 10);
	}
	printf("refused %d survived %d of about %d\n", refused, survived, nth);
}
