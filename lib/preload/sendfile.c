// SPDX-License-Identifier: MIT
/* sendfile() to a connection, by reading and sending. Anything odd is left to the real call. */
#include "base/syscall.h"
#include "preload/fd.h"
#include "preload/kernel.h"
#include "preload/message.h"
#include "preload/transfer.h"
#include "preload/undo.h"

#define PIECE_BYTES 16384

/* A thread's stack may have no room for one. A call that finds none free is left to the kernel. */
static struct buffer {
	bool taken;
	/* One byte more shows whether the piece is the last, which must not wait for others. */
	char piece[PIECE_BYTES + 1];
} buffers[32];

/* Returns the bytes sent, or if there are none, why. */
static ssize_t send_through(char *piece, int fd, struct tw_handle handle, int file, off_t offset,
			    size_t bytes)
{
	struct tw_wait wait;
	size_t done = 0;

	tw_wait_begin_socket(&wait, handle, handle.sock->shared.options.send_timeout);
	for (;;) {
		long got = tw_syscall6(SYS_pread64, file, (long)piece,
				       (long)tw_min(bytes - done, (size_t)PIECE_BYTES + 1),
				       offset + (off_t)done, 0, 0);
		bool more = got > PIECE_BYTES;
		struct tw_message message;
		ssize_t sent;

		if (got <= 0)
			return done ? (ssize_t)done : TW_ASK_KERNEL;
		tw_message_flat(&message, piece, got - more, more ? MSG_MORE : 0);
		sent = tw_transmit(fd, handle, &message, &wait);
		if (sent < 0)
			return done ? tw_kernel_done(sent, (long)done) : sent;
		done += sent;
		if (message.data.left || !more)
			return (ssize_t)done;
	}
}

static void give_back(void *buffer)
{
	tw_store_release(((struct buffer *)buffer)->taken, false);
}

static ssize_t send_from(int fd, struct tw_handle handle, int file, off_t offset, size_t bytes)
{
	for (struct buffer *buffer = buffers; buffer < buffers + TW_COUNT(buffers); buffer++) {
		struct tw_undo undo;
		ssize_t result;

		if (__atomic_exchange_n(&buffer->taken, true, __ATOMIC_ACQUIRE))
			continue;
		tw_undo_begin(&undo, give_back, buffer);
		result = send_through(buffer->piece, fd, handle, file, offset, bytes);
		tw_undo_end(&undo);
		return result;
	}
	return TW_ASK_KERNEL;
}

TW_EXPORT ssize_t sendfile(int fd, int file, off_t *offset, size_t bytes)
{
	struct tw_handle handle = tw_fd_socket(fd);
	ssize_t result = TW_ASK_KERNEL;
	off_t start = -1;

	if (handle.sock && handle.sock->shared.kind == TW_KIND_STREAM && (ssize_t)bytes > 0)
		start = offset ? *offset : tw_syscall(SYS_lseek, file, 0, SEEK_CUR);
	if (start >= 0)
		result = send_from(fd, handle, file, start, tw_min(bytes, TW_MAX_TRANSFER));
	if (result > 0 && offset)
		*offset = start + result;
	else if (result > 0)
		tw_syscall(SYS_lseek, file, start + result, SEEK_SET);
	return TW_CONCLUDE(result, sendfile, fd, file, offset, bytes);
}

TW_EXPORT ssize_t sendfile64(int fd, int file, off64_t *offset, size_t bytes)
	__attribute__((alias("sendfile")));
