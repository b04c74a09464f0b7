/* SPDX-License-Identifier: MIT */
/* From the arguments of libc's send and receive calls to a struct tw_message. */
#ifndef TW_PRELOAD_MESSAGE_H
#define TW_PRELOAD_MESSAGE_H

#include <limits.h>

#include "stack/api.h"

/* Linux moves no more than this in one call. */
#define TW_MAX_TRANSFER 0x7ffff000UL

/* These return false for arguments that are best judged by the kernel. */
static inline bool tw_message_flat(struct tw_message *message, const void *data, size_t bytes,
				   int flags)
{
	message->data = (struct tw_cursor){ .at = (char *)data, .room = bytes, .left = bytes };
	message->flags = flags;
	message->port = 0;
	return data && bytes <= TW_MAX_TRANSFER;
}

static inline bool tw_message_vector(struct tw_message *message, const struct iovec *parts,
				     size_t count, int flags)
{
	size_t total = 0;

	if (!parts || count - 1 >= IOV_MAX)
		return false;
	for (size_t i = 0; i < count; i++) {
		if (parts[i].iov_len > TW_MAX_TRANSFER || (parts[i].iov_len && !parts[i].iov_base))
			return false;
		total += parts[i].iov_len;
	}
	if (total > TW_MAX_TRANSFER)
		return false;
	message->data = (struct tw_cursor){ parts->iov_base, parts->iov_len, total, parts + 1 };
	message->flags = flags;
	message->port = 0;
	return true;
}

#endif
