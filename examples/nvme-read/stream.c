// SPDX-License-Identifier: MIT
#include "stream.h"

#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <tickwire/nvme.h>

#define PATIENCE_SECONDS 60

enum {
	SEND,
	RECEIVE
};

static uint32_t crc32c(const void *data, size_t bytes)
{
	static uint32_t table[256];
	const uint8_t *byte = data;
	uint32_t crc = ~0u;

	for (uint32_t i = 1; !table[255]; i++) {
		table[i] = i;
		for (int bit = 0; bit < 8; bit++)
			table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0x82f63b78 : 0);
	}
	while (bytes--)
		crc = crc >> 8 ^ table[(crc ^ *byte++) & 0xff];
	return ~crc;
}

static int set(struct stream *stream, int option, const void *value, socklen_t bytes)
{
	return setsockopt(stream->fd, SOL_TW_NVME, option, value, bytes);
}

void stream_open(struct stream *stream, const struct sockaddr_in *target)
{
	*stream = (struct stream){ .fd = socket(AF_INET, SOCK_STREAM, 0) };
	if (stream->fd < 0 || connect(stream->fd, (struct sockaddr *)target, sizeof(*target)))
		err(1, "cannot connect to the target: check its address and port");
	setsockopt(stream->fd, SOL_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	errno = -io_uring_queue_init(2, &stream->ring, 0);
	if (errno)
		err(1, "cannot set up io_uring");
}

static const char *why_not(int error)
{
	switch (error) {
	case ENOENT:
		return "tickwire.ko is not loaded";
	case EPERM:
		return "it needs CAP_NET_ADMIN";
	case EOPNOTSUPP:
		return "the route must use a port of the card, with ulp-ddp-offload on";
	case ENOBUFS:
		return "the card has no room for another connection";
	default:
		return strerror(error);
	}
}

void stream_offload(struct stream *stream)
{
	const struct tw_nvme_queue queue = { .digests = stream->digests };

	stream->position = 0;
	stream->offloaded =
		!setsockopt(stream->fd, SOL_TCP, TCP_ULP, TW_NVME_ULP, sizeof(TW_NVME_ULP)) &&
		!set(stream, TW_NVME_QUEUE, &queue, sizeof(queue));
	if (!stream->offloaded)
		warnx("going on without the offload: %s", why_not(errno));
}

bool stream_register(struct stream *stream, uint16_t command_id, void *buffer, uint32_t bytes)
{
	const struct tw_nvme_buffer value = { (uintptr_t)buffer, bytes, command_id, 0 };

	if (!stream->offloaded)
		return false;
	if (!set(stream, TW_NVME_REGISTER, &value, sizeof(value)))
		return true;
	if (!stream->tally.unregistered++)
		warn("some data will be copied, since a buffer could not be registered");
	return false;
}

void stream_teardown(struct stream *stream, uint16_t command_id)
{
	/* It fails only if the offload has ended, and let go of the buffer by itself. */
	set(stream, TW_NVME_TEARDOWN, &(uint32_t){ command_id }, sizeof(uint32_t));
}

static struct io_uring_sqe *request(struct stream *stream, int kind)
{
	struct io_uring_sqe *entry = io_uring_get_sqe(&stream->ring);

	io_uring_sqe_set_data64(entry, kind);
	return entry;
}

/* Submits the requests, waits for all of them, and returns the bytes received. */
static size_t complete(struct stream *stream, size_t to_send)
{
	struct __kernel_timespec patience = { .tv_sec = PATIENCE_SECONDS };
	struct io_uring_cqe *done;
	size_t received = 0;

	for (unsigned left = io_uring_sq_ready(&stream->ring); left; left--) {
		int error;

		do
			error = io_uring_submit_and_wait_timeout(&stream->ring, &done, 1, &patience,
								 NULL);
		while (error == -EINTR || (error >= 0 && !done));
		errno = error < 0 ? -error : -done->res;
		if (errno == ETIME)
			errx(1, "the target does not answer");
		if (errno > 0)
			err(1, "the connection to the target failed");
		if (done->user_data == SEND ? (size_t)done->res != to_send : !done->res)
			errx(1, "the target closed the connection");
		if (done->user_data == RECEIVE)
			received = done->res;
		io_uring_cqe_seen(&stream->ring, done);
	}
	stream->waiting = 0;
	return received;
}

/* Sends the outbox, and then `data` and its digest. */
static void flush(struct stream *stream, struct iovec data, struct iovec digest)
{
	struct iovec parts[] = { { stream->outbox, stream->waiting }, data, digest };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 3 };

	io_uring_prep_sendmsg(request(stream, SEND), stream->fd, &message,
			      MSG_WAITALL | MSG_NOSIGNAL);
	complete(stream, stream->waiting + data.iov_len + digest.iov_len);
}

static void post(struct stream *stream, const void *data, size_t bytes)
{
	if (stream->waiting + bytes > sizeof(stream->outbox))
		flush(stream, (struct iovec){ 0 }, (struct iovec){ 0 });
	memcpy(stream->outbox + stream->waiting, data, bytes);
	stream->waiting += bytes;
}

void stream_write_header(struct stream *stream, const void *header, size_t bytes)
{
	post(stream, header, bytes);
	if (stream->digests & TW_NVME_HEADER_DIGEST)
		post(stream, &(uint32_t){ crc32c(header, bytes) }, sizeof(uint32_t));
}

/* Returns the digest of the data that is written next, or a placeholder for the card to replace. */
static uint32_t digest_to_send(struct stream *stream, const void *data, size_t bytes)
{
	const struct tw_nvme_tx_digest value = { .after = stream->waiting, .bytes = bytes };

	if (stream->offloaded && !set(stream, TW_NVME_TX_DIGEST, &value, sizeof(value))) {
		stream->tally.card_digests++;
		return 0;
	}
	stream->tally.software_digests++;
	stream->tally.hashed += bytes;
	return crc32c(data, bytes);
}

void stream_write_data(struct stream *stream, const void *data, size_t bytes)
{
	bool wanted = stream->digests & TW_NVME_DATA_DIGEST;
	uint32_t digest = wanted ? digest_to_send(stream, data, bytes) : 0;

	flush(stream, (struct iovec){ (void *)data, bytes },
	      (struct iovec){ &digest, wanted ? sizeof(digest) : 0 });
}

/* One recvmsg. A plain socket gives no report, which reads as: nothing placed, nothing checked. */
static size_t read_some(struct stream *stream, struct iovec to, struct tw_nvme_report *report)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(*report))];
	struct msghdr message = { NULL, 0, &to, 1, control, sizeof(control), 0 };
	size_t bytes;

	if (stream->waiting)
		io_uring_prep_send(request(stream, SEND), stream->fd, stream->outbox,
				   stream->waiting, MSG_WAITALL | MSG_NOSIGNAL);
	io_uring_prep_recvmsg(request(stream, RECEIVE), stream->fd, &message, 0);
	bytes = complete(stream, stream->waiting);
	stream->position += bytes;
	*report = (struct tw_nvme_report){ 0 };
	for (struct cmsghdr *at = CMSG_FIRSTHDR(&message); at; at = CMSG_NXTHDR(&message, at))
		if (at->cmsg_level == SOL_TW_NVME && at->cmsg_type == TW_NVME_REPORT)
			memcpy(report, CMSG_DATA(at), sizeof(*report));
	return bytes;
}

/* The whole is checked if every part was, and the card is asking if it was at any part. */
static struct tw_nvme_report read_all(struct stream *stream, void *to, size_t bytes)
{
	struct tw_nvme_report whole = { .flags = TW_NVME_CHECKED }, part;

	for (size_t at = 0; at < bytes;) {
		at += read_some(stream, (struct iovec){ (char *)to + at, bytes - at }, &part);
		whole.placed += part.placed;
		whole.flags &= part.flags | ~TW_NVME_CHECKED;
		whole.flags |= part.flags & TW_NVME_ASKING;
	}
	return whole;
}

void stream_read_header(struct stream *stream, void *header, size_t bytes)
{
	uint32_t position = stream->position, digest = 0;
	uint32_t flags = read_all(stream, header, bytes).flags;

	if (stream->digests & TW_NVME_HEADER_DIGEST) {
		flags |= read_all(stream, &digest, sizeof(digest)).flags;
		if (digest != crc32c(header, bytes))
			errx(1, "a header's digest is wrong");
	}
	/* Data can look like a header, so the card goes on only when we tell it of a true one. */
	if (flags & TW_NVME_ASKING)
		set(stream, TW_NVME_RESYNC, &position, sizeof(position));
}

void stream_read_data(struct stream *stream, void *data, size_t bytes)
{
	/* An ordinary read. The kernel leaves alone whatever the card has put at `data` already. */
	struct tw_nvme_report report = read_all(stream, data, bytes);
	uint32_t digest = 0;

	stream->tally.placed += report.placed;
	stream->tally.copied += bytes - report.placed;
	if (!(stream->digests & TW_NVME_DATA_DIGEST))
		return;
	if (read_all(stream, &digest, sizeof(digest)).flags & report.flags & TW_NVME_CHECKED) {
		stream->tally.card_digests++;
		return;
	}
	stream->tally.software_digests++;
	stream->tally.hashed += bytes;
	if (digest != crc32c(data, bytes))
		errx(1, "the digest of some data is wrong: it was damaged on its way");
}
