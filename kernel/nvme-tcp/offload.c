// SPDX-License-Identifier: GPL-2.0-only
/* nvme-tcp's side of tickwire's offload. When a socket option fails, the stock code does the work.
 */
#include <linux/crc32c.h>
#include <linux/module.h>
#include <net/tcp.h>

#include "nvme.h"
#include "offload.h"

static bool ulp_offload;
module_param(ulp_offload, bool, 0644);
MODULE_PARM_DESC(ulp_offload, "let a tickwire card place data and make digests (default false)");
/* DKMS replaces a stock module only if their versions differ, and that one has none. */
MODULE_VERSION("tickwire");

static int tw_offload_set(struct socket *sock, int level, int name, const void *value, size_t bytes)
{
	if (!sock)
		return -ENOTCONN;
	return sock->ops->setsockopt(sock, level, name, KERNEL_SOCKPTR((void *)value), bytes);
}

#define tw_offload_option(queue, name, value) \
	tw_offload_set(READ_ONCE((queue)->sock), SOL_TW_NVME, name, value, sizeof(*(value)))

static const char *tw_offload_excuse(int err)
{
	switch (err) {
	case -ENOENT:
		return "the module tickwire is not loaded";
	case -EEXIST:
		return "it cannot be combined with TLS";
	case -EOPNOTSUPP:
		return "it needs IPv4 on a tickwire port: ethtool --set-priv-flags DEV ulp-ddp-offload on";
	case -ENOBUFS:
		return "the card has no room for more queues";
	case -EPROTO:
		return "tickwire and nvme-tcp are of different versions: rebuild both";
	default:
		return "the queue could not be set up";
	}
}

static int tw_offload_set_up(struct socket *sock, const struct tw_nvme_queue *settings)
{
	int err = tw_offload_set(sock, SOL_TCP, TCP_ULP, TW_NVME_ULP, sizeof(TW_NVME_ULP));

	if (!err)
		err = tw_offload_set(sock, SOL_TW_NVME, TW_NVME_QUEUE, settings, sizeof(*settings));
	if (err || tw_ulp_reader_of(sock->sk)->revision == TW_ULP_READER_REVISION)
		return err;
	tw_offload_set(sock, SOL_TW_NVME, TW_NVME_STOP, NULL, 0);
	return -EPROTO;
}

/* The queue has connected and is not yet live, so both directions are between PDUs. */
void tw_offload_attach(struct tw_offload_queue *queue, struct socket *sock, struct device *dev,
		       bool header_digest, bool data_digest)
{
	const struct tw_nvme_queue settings = {
		.digests = (header_digest ? TW_NVME_HEADER_DIGEST : 0) |
			   (data_digest ? TW_NVME_DATA_DIGEST : 0),
	};
	int err;

	if (!READ_ONCE(ulp_offload))
		return;
	err = tw_offload_set_up(sock, &settings);
	if (err) {
		dev_info_ratelimited(dev, "no offload (%d): %s\n", err, tw_offload_excuse(err));
		return;
	}
	lock_sock(sock->sk);
	*queue = (struct tw_offload_queue){
		.sock = sock,
		.data_digest = data_digest,
		.reader = tw_ulp_reader_of(sock->sk),
	};
	release_sock(sock->sk);
}

/* The fence for all the requests that will now be cancelled. */
void tw_offload_detach(struct tw_offload_queue *queue)
{
	struct socket *sock = queue->sock;

	if (!sock)
		return;
	tw_offload_set(sock, SOL_TW_NVME, TW_NVME_STOP, NULL, 0);
	lock_sock(sock->sk);
	WRITE_ONCE(queue->sock, NULL);
	queue->reader = NULL;
	release_sock(sock->sk);
}

/*
 * Hashing the destination goes wrong if it holds one page twice. That must not become an error, so
 * a request's last try takes the stock way. A failed read-ahead is read again when it is needed.
 */
static bool tw_offload_suits(const struct tw_offload_queue *queue, struct request *rq)
{
	bool only_try = blk_noretry_request(rq) && !(rq->cmd_flags & REQ_RAHEAD);

	return req_op(rq) == REQ_OP_READ && !nvme_req(rq)->retries &&
	       !(only_try && queue->data_digest);
}

void tw_offload_register(struct tw_offload_queue *queue, struct tw_offload_request *request,
			 struct request *rq)
{
	const struct tw_nvme_buffer buffer = {
		.address = (uintptr_t)rq->bio,
		.bytes = blk_rq_bytes(rq),
		.command_id = nvme_cid(rq),
	};

	*request = (struct tw_offload_request){ .command_id = buffer.command_id };
	if (tw_offload_suits(queue, rq) && !tw_offload_option(queue, TW_NVME_REGISTER, &buffer))
		request->queue = queue;
}

void tw_offload_teardown(struct tw_offload_request *request)
{
	u32 command_id = request->command_id;

	if (request->queue)
		tw_offload_option(request->queue, TW_NVME_TEARDOWN, &command_id);
	request->queue = NULL;
}

void tw_offload_header(struct tw_offload_queue *queue, const struct nvme_tcp_hdr *header)
{
	if (!queue->reader)
		return;
	if (READ_ONCE(queue->reader->asking))
		tw_offload_option(queue, TW_NVME_RESYNC, &queue->position);
	queue->position += le32_to_cpu(header->plen);
	queue->rq = NULL;
}

bool tw_offload_wants(struct tw_offload_queue *queue, const struct tw_offload_request *request,
		      u32 bytes)
{
	if (!queue->reader)
		return false;
	if (request->queue)
		return true;
	this_cpu_add(queue->reader->counts->copied_bytes, bytes);
	this_cpu_add(queue->reader->counts->hashed_bytes, queue->data_digest ? bytes : 0);
	return false;
}

int tw_offload_take(struct tw_offload_request *request, struct request *rq, struct sk_buff *skb,
		    u32 offset, struct iov_iter *to, u32 bytes)
{
	struct tw_offload_queue *queue = request->queue;
	int placed;

	if (!queue->rq) {
		queue->rq = rq;
		queue->start = request->received;
		queue->bytes = 0;
		queue->checked = true;
	}
	queue->bytes += bytes;
	queue->checked &= tw_skb_checked(skb);
	request->received += bytes;
	placed = queue->reader->take(queue->reader, skb, offset, to, bytes);
	return min(placed, 0);
}

static __le32 tw_offload_hash(struct request *rq, u32 skip, u32 bytes)
{
	struct req_iterator at;
	struct bio_vec run;
	u32 crc = ~0;

	rq_for_each_bvec(run, rq, at) {
		u32 passed = min(skip, run.bv_len), part = min(bytes, run.bv_len - passed);

		if (part)
			crc = crc32c(crc, bvec_virt(&run) + passed, part);
		skip -= passed;
		bytes -= part;
	}
	return cpu_to_le32(~crc);
}

void tw_offload_digest(struct tw_offload_queue *queue, const struct sk_buff *skb, bool last,
		       __le32 received, __le32 *expected)
{
	struct tw_ulp_counts __percpu *counts;

	queue->checked &= tw_skb_checked(skb);
	if (!queue->reader || !last)
		return;
	counts = queue->reader->counts;
	if (queue->rq && queue->checked) {
		*expected = received;
		this_cpu_inc(counts->digests_card);
		return;
	}
	if (queue->rq) {
		*expected = tw_offload_hash(queue->rq, queue->start, queue->bytes);
		this_cpu_add(counts->hashed_bytes, queue->bytes);
	}
	this_cpu_inc(counts->digests_software);
	if (*expected != received)
		this_cpu_inc(counts->digests_bad);
}

void tw_offload_send(struct tw_offload_queue *queue, u32 bytes)
{
	const struct tw_nvme_tx_digest digest = { .bytes = bytes };

	queue->placeholder = READ_ONCE(queue->sock) && queue->data_digest &&
			     !tw_offload_option(queue, TW_NVME_TX_DIGEST, &digest);
}
