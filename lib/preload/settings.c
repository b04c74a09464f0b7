// SPDX-License-Identifier: MIT
#include "preload/settings.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "preload/say.h"

/* Longer than the gaps in a busy exchange, and short enough that an idle program costs little. */
#define DEFAULT_SPIN_US 500

struct tw_settings tw_settings = { .spin_us = DEFAULT_SPIN_US };

static void read_spin_time(void)
{
	const char *text = getenv("TICKWIRE_SPIN_US");
	unsigned long long value;
	char *end;

	if (!text || !*text)
		return;
	value = strtoull(text, &end, 10);
	tw_settings.spin_chosen = !*end && *text >= '0' && *text <= '9';
	if (!tw_settings.spin_chosen)
		tw_warn("TICKWIRE_SPIN_US is not a number, so the default applies",
			"Set it to a whole number of microseconds");
	else
		tw_settings.spin_us = tw_min(value, TW_NEVER / 4);
}

/* A switch counts if it is set, whatever its value, as the vendor's do. */
__attribute__((constructor(102))) static void read_settings(void)
{
	int saved = errno;

	tw_settings.quiet = getenv("EXASOCK_NOWARN");
	tw_settings.debug = getenv("EXASOCK_DEBUG");
	tw_settings.opt_in = getenv("EXASOCK_DEFAULT_DISABLE");
	tw_settings.one_stack = getenv("TICKWIRE_ONE_STACK");
	tw_settings.delegates = dlsym(RTLD_NEXT, "exasock_loaded");
	dlerror(); /* or the program would find our failure there */
	read_spin_time();
	errno = saved;
}
