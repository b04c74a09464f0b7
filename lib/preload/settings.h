/* SPDX-License-Identifier: MIT */
/* What the environment asks of the library, as read when it was loaded. */
#ifndef TW_PRELOAD_SETTINGS_H
#define TW_PRELOAD_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

struct tw_settings {
	uint64_t spin_us; /* how long a blocking call polls before it sleeps */
	bool spin_chosen; /* by the user, so it applies even while there is no traffic */
	bool quiet;	  /* EXASOCK_NOWARN */
	bool debug;	  /* EXASOCK_DEBUG */
	bool opt_in;	  /* EXASOCK_DEFAULT_DISABLE */
	bool one_stack;	  /* TICKWIRE_ONE_STACK */
	bool delegates;	  /* the program is linked with libexasock_ext */
};

extern struct tw_settings tw_settings;

#endif
