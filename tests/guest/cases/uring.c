// SPDX-License-Identifier: MIT
/* io_uring, which reaches a socket without passing libc. */
#include <liburing.h>

#include "kit.h"

static struct io_uring ring;

static struct io_uring_sqe *request(void)
{
	if (!ring.sq.ring_ptr)
		EQ(io_uring_queue_init(8, &ring, 0), 0);
	return io_uring_get_sqe(&ring);
}

/* The next completion's result. Its flags go to `flags`, if given. */
static int outcome(unsigned int *flags)
{
	struct __kernel_timespec patience = { LONG_MS / 1000, 0 };
	struct io_uring_cqe *done;

	CHECK(io_uring_submit(&ring) >= 0);
	EQ(io_uring_wait_cqe_timeout(&ring, &done, &patience), 0);
	int result = done->res;
	if (flags)
		*flags = done->flags;
	io_uring_cqe_seen(&ring, done);
	return result;
}

/* It takes turns with plain calls, and the stream stays in order. */
CASE(uring_stream)
{
	static char buf[200000];
	int l = listener(0);

	io_uring_prep_accept(request(), l, NULL, NULL, 0);
	peer("bg pause 50; connect c %d", port_of(l));
	int fd = OK(outcome(NULL));
	peer("wait");

	io_uring_prep_recv(request(), fd, buf, 10, 0);
	peer("bg pause 50; send c 0 30");
	EQ(outcome(NULL), 10);
	same(buf, 0, 10);
	get(fd, 10, 20);
	peer("wait");

	io_uring_prep_recv(request(), fd, buf, sizeof buf, MSG_WAITALL);
	peer("bg send c 30 %zu; sink c 0", sizeof buf);
	EQ(outcome(NULL), sizeof buf);
	same(buf, 30, sizeof buf);

	put(fd, 0, 100);
	io_uring_prep_send(request(), fd, pat(100), MAX_IO, MSG_WAITALL);
	EQ(outcome(NULL), MAX_IO);
	put(fd, 100 + MAX_IO, 100);
	io_uring_prep_close(request(), fd);
	EQ(outcome(NULL), 0);
	expect(text("%d eof", MAX_IO + 200), "wait");
	EQ(scratch_file(0, 16), fd);
	get(fd, 0, 16);
}

CASE(uring_multishot)
{
	static char buffers[4][64];
	unsigned int flags;
	int fd = dial("c"), u = udp();

	io_uring_prep_provide_buffers(request(), buffers, sizeof buffers[0], COUNT(buffers), 1, 0);
	EQ(outcome(NULL), 0);
	struct io_uring_sqe *receive = request();
	io_uring_prep_recv_multishot(receive, fd, NULL, 0, 0);
	receive->flags |= IOSQE_BUFFER_SELECT;
	receive->buf_group = 1;
	for (int i = 0; i < 3; i++) {
		peer("bg pause 20; send c %d 20", i * 20);
		EQ(outcome(&flags), 20);
		CHECK(flags & IORING_CQE_F_MORE);
		same(buffers[flags >> IORING_CQE_BUFFER_SHIFT], i * 20L, 20);
	}
	peer("shut c");
	EQ(outcome(NULL), 0);

	peer("udp u");
	io_uring_prep_poll_multishot(request(), u, POLLIN);
	for (int i = 0; i < 3; i++) {
		peer("bg pause 20; sendto u %d %d 8", port_of(u), i);
		CHECK(OK(outcome(NULL)) & POLLIN);
		get_datagram(u, i, 8);
	}
}
