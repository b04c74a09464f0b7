/* SPDX-License-Identifier: MIT */
/* What the calls that open streams share. All explain. */
#ifndef TW_NATIVE_OPEN_H
#define TW_NATIVE_OPEN_H

#include "native/state.h"

extern const struct tickwire_options tw_usual_options;

int tw_options_check(const struct tickwire_options *options, enum tw_endpoint_kind kind);
int tw_fail_no_stream(const struct tickwire_context *context);

/* Checks the arguments, and makes a listener's or a UDP stream's endpoint with its port. */
int tw_bind(struct tickwire_context *context, enum tw_endpoint_kind kind,
	    const struct tickwire_address *local, const struct tickwire_options *options,
	    struct tw_endpoint **endpoint);

#endif
