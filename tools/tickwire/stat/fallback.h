/* SPDX-License-Identifier: MIT */
/* Why a reader is on the main ring, in words. */
#ifndef TW_TOOL_FALLBACK_H
#define TW_TOOL_FALLBACK_H

#include "uapi/raw.h"

/* NULL for TW_FALLBACK_NONE. */
const char *fallback_text(enum tw_fallback fallback);

#endif
