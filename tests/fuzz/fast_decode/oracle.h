/* SPDX-License-Identifier: MIT */
#ifndef TESTS_FUZZ_FAST_DECODE_ORACLE_H
#define TESTS_FUZZ_FAST_DECODE_ORACLE_H

#include <stdbool.h>

#include <tickwire/fast.h>

#include "../fuzz.h"

/* Decodes all that it can, passing over a byte after each error. */
void check_stream(const struct tw_fast_templates *templates, const uint8_t *data, size_t size,
		  bool tolerant);

#endif
