/* SPDX-License-Identifier: MIT */
/* The caller's side of a send or a receive. */
#ifndef TW_STACK_MESSAGE_H
#define TW_STACK_MESSAGE_H

#include <sys/socket.h>
#include <sys/uio.h>

#include "base/compiler.h"
#include "buf/stream.h"

/* A place in a list of buffers. */
struct tw_cursor {
	char *at;
	size_t room; /* in this buffer */
	size_t left; /* in this and those that follow */
	const struct iovec *next;
};

struct tw_message {
	struct tw_cursor data;
	int flags;	     /* MSG_PEEK and the like */
	struct tw_addr addr; /* a datagram's sender or destination */
	__be16 port;	     /* 0 to send where the socket is connected */
	sa_family_t family;  /* in which the program wants the sender named */
	bool from_datagram;  /* set by a receive, with the next */
	bool truncated;
	struct tw_stamp stamp; /* set by a receive, if what it took has one */
};

/* How many bytes, up to `most`, are contiguous at cursor->at. Some must be left. */
static inline size_t tw_cursor_span(struct tw_cursor *cursor, size_t most)
{
	while (!cursor->room) {
		cursor->at = cursor->next->iov_base;
		cursor->room = cursor->next->iov_len;
		cursor->next++;
	}
	return tw_min(cursor->room, most);
}

/* Moves on within the span. */
static inline void tw_cursor_advance(struct tw_cursor *cursor, size_t bytes)
{
	cursor->at += bytes;
	cursor->room -= bytes;
	cursor->left -= bytes;
}

/* Fills the next `bytes` of the buffers from a stream. */
static inline void tw_cursor_fill(struct tw_cursor *cursor, const struct tw_pool *pool,
				  const struct tw_stream *stream, uint64_t position, size_t bytes)
{
	for (size_t part; bytes; bytes -= part, position += part) {
		part = tw_cursor_span(cursor, bytes);
		tw_stream_copy(pool, stream, position, cursor->at, part);
		tw_cursor_advance(cursor, part);
	}
}

#endif
