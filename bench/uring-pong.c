// SPDX-License-Identifier: MIT
/*
 * An io_uring echo server that `sockperf ping-pong` accepts. Each answer is submitted together with
 * the next receive, so an echo takes one system call.
 *
 *	uring-pong tcp|udp PORT
 */
#include <endian.h>
#include <err.h>
#include <liburing.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* How sockperf's messages begin. */
struct header {
	uint64_t number;
	uint16_t flags;
	uint32_t bytes;
} __attribute__((packed));

#define FROM_CLIENT  1
#define WANTS_ANSWER 2

struct transfer {
	uint8_t data[65536];
	struct iovec part;
	struct sockaddr_in peer;
	struct msghdr message;
};

static struct io_uring ring;

/* Turns the messages that want an answer into answers, and returns the length of those. */
static size_t answer(uint8_t *to, const uint8_t *from, size_t bytes)
{
	size_t length = 0;

	for (size_t at = 0, size; at + sizeof(struct header) <= bytes; at += size) {
		const struct header *header = (const struct header *)(from + at);

		size = be32toh(header->bytes);
		if (size < sizeof(*header) || size > bytes - at)
			errx(1, "a message came in pieces: use a smaller --msg-size");
		if (header->flags & htobe16(WANTS_ANSWER)) {
			memcpy(to + length, header, size);
			((struct header *)(to + length))->flags &= ~htobe16(FROM_CLIENT);
			length += size;
		}
	}
	return length;
}

static struct msghdr *message_of(struct transfer *transfer, size_t bytes, bool named)
{
	transfer->part = (struct iovec){ transfer->data, bytes };
	transfer->message = (struct msghdr){ .msg_name = named ? &transfer->peer : NULL,
					     .msg_namelen = named ? sizeof(transfer->peer) : 0,
					     .msg_iov = &transfer->part,
					     .msg_iovlen = 1 };
	return &transfer->message;
}

static void serve(int fd, bool udp)
{
	static struct transfer in, out;

	for (size_t length = 0;;) {
		struct io_uring_cqe *done;
		struct io_uring_sqe *entry;
		int bytes;

		if (length) {
			out.peer = in.peer;
			entry = io_uring_get_sqe(&ring);
			io_uring_prep_sendmsg(entry, fd, message_of(&out, length, udp), 0);
			entry->flags |= IOSQE_CQE_SKIP_SUCCESS;
		}
		io_uring_prep_recvmsg(io_uring_get_sqe(&ring), fd,
				      message_of(&in, sizeof(in.data), udp), 0);
		if (io_uring_submit_and_wait(&ring, 1) < 0 || io_uring_wait_cqe(&ring, &done))
			errx(1, "io_uring failed");
		bytes = done->res;
		io_uring_cqe_seen(&ring, done);
		if (bytes <= 0)
			return;
		length = answer(out.data, in.data, bytes);
	}
}

int main(int argc, char **argv)
{
	const unsigned int quickest = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN;
	struct sockaddr_in name = { .sin_family = AF_INET };
	bool udp = argc == 3 && !strcmp(argv[1], "udp");
	int fd = socket(AF_INET, udp ? SOCK_DGRAM : SOCK_STREAM, 0);

	if (argc != 3 || (!udp && strcmp(argv[1], "tcp") != 0))
		errx(2, "give tcp or udp, and a port");
	name.sin_port = htons(strtoul(argv[2], NULL, 10));
	if (io_uring_queue_init(8, &ring, quickest))
		errx(1, "cannot start io_uring: it needs Linux 6.1 or later");
	if (bind(fd, (struct sockaddr *)&name, sizeof(name)) ||
	    (!udp &&
	     (setsockopt(fd, SOL_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) || listen(fd, 1))))
		err(1, "cannot open port %s", argv[2]);
	fputs("listening\n", stderr);
	serve(udp ? fd : accept(fd, NULL, NULL), udp);
	return 0;
}
