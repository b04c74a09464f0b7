// SPDX-License-Identifier: MIT
#include "fallback.h"

#include <stddef.h>

const char *fallback_text(enum tw_fallback fallback)
{
	switch (fallback) {
	case TW_FALLBACK_NONE:
		return NULL;
	case TW_FALLBACK_ASKED_FOR:
		return "asked for";
	case TW_FALLBACK_NO_STEERING:
		return "no steering";
	case TW_FALLBACK_NO_RING:
		return "rings used up";
	case TW_FALLBACK_NO_RULE:
		return "rules used up";
	case TW_FALLBACK_HASHING:
		return "hashing";
	case TW_FALLBACK_NO_MEMORY:
		return "out of memory";
	case TW_FALLBACK_NO_GROUP:
		return "no SO_REUSEPORT group";
	case TW_FALLBACK_ONE_STACK:
		return "group in one stack";
	case TW_FALLBACK_OTHER_SOCKETS:
		return "other sockets";
	}
	return "unknown";
}
