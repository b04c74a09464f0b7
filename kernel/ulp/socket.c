// SPDX-License-Identifier: GPL-2.0-only
/* The ULP: its socket options, and the life of a socket's queue. */
#include <linux/module.h>
#include <net/tcp.h>

#include "../stack.h"
#include "ulp.h"

#define TW_ULP_MAX_ALIGNMENT 31

union tw_ulp_option {
	struct tw_nvme_queue queue;
	struct tw_nvme_buffer buffer;
	struct tw_nvme_tx_digest digest;
	u32 number;
};

static const u8 tw_ulp_option_bytes[] = {
	[TW_NVME_QUEUE] = sizeof(struct tw_nvme_queue),
	[TW_NVME_REGISTER] = sizeof(struct tw_nvme_buffer),
	[TW_NVME_TEARDOWN] = sizeof(u32),
	[TW_NVME_RESYNC] = sizeof(u32),
	[TW_NVME_TX_DIGEST] = sizeof(struct tw_nvme_tx_digest),
	[TW_NVME_STOP] = 0,
};

static struct proto tw_ulp_proto;

/* The port that the socket's packets leave by, with a reference to its card. */
static struct tw_port *tw_ulp_port_get(struct sock *sk, u16 *vlan)
{
	struct tw_port *port = NULL;
	struct dst_entry *route;

	if (inet_csk(sk)->icsk_af_ops->rebuild_header(sk))
		return NULL;
	rcu_read_lock();
	route = __sk_dst_get(sk);
	if (route && !dst_xfrm(route))
		port = tw_link_of(READ_ONCE(route->dev), vlan);
	if (port && READ_ONCE(port->running))
		kref_get(&port->card->refs);
	else
		port = NULL;
	rcu_read_unlock();
	return port;
}

static int tw_ulp_queue_create(struct sock *sk, struct tw_port *port, u16 vlan,
			       const struct tw_nvme_queue *settings)
{
	struct tw_ulp_queue *queue = kzalloc(sizeof(*queue), GFP_NOIO);
	int err;

	if (!queue)
		return -ENOMEM;
	queue->reader.revision = TW_ULP_READER_REVISION;
	queue->reader.counts = port->ulp_counts;
	queue->reader.take = tw_ulp_take;
	queue->port = port;
	queue->vlan = vlan;
	queue->data_digest = settings->digests & TW_NVME_DATA_DIGEST;
	queue->origin = tcp_sk(sk)->copied_seq;
	spin_lock_init(&queue->lock);
	err = tw_ulp_open(queue, sk, settings);
	if (err) {
		kfree(queue);
		return err;
	}
	tw_ulp_spans_start(queue, sk);
	rcu_assign_pointer(inet_csk(sk)->icsk_ulp_data, queue);
	return 0;
}

static int tw_ulp_set_up(struct sock *sk, const struct tw_nvme_queue *settings)
{
	struct tw_port *port;
	u16 vlan;
	int err;

	if (settings->digests & ~(TW_NVME_HEADER_DIGEST | TW_NVME_DATA_DIGEST) ||
	    settings->alignment > TW_ULP_MAX_ALIGNMENT ||
	    memchr_inv(settings->reserved, 0, sizeof(settings->reserved)))
		return -EINVAL;
	if (tw_ulp_queue_of(sk))
		return -EALREADY;
	if (sk->sk_state != TCP_ESTABLISHED)
		return -ENOTCONN;
	port = tw_ulp_port_get(sk, &vlan);
	if (!port)
		return -EOPNOTSUPP;
	err = tw_ulp_queue_create(sk, port, vlan, settings);
	tw_ulp_count(port, sk_add, !err);
	tw_ulp_count(port, sk_add_fail, err && tw_ulp_port_does(port, 0));
	if (err)
		tw_card_put(port->card);
	return err;
}

static void tw_ulp_end(struct sock *sk)
{
	struct tw_ulp_queue *queue = tw_ulp_queue_of(sk);

	if (!queue)
		return;
	tw_ulp_stop(queue);
	tw_ulp_buffers_reap(queue);
}

static int tw_ulp_command(struct sock *sk, int name, const union tw_ulp_option *option, bool kernel)
{
	struct tw_ulp_queue *queue = tw_ulp_queue_of(sk);

	if (!queue)
		return -ENOTCONN;
	/* Perhaps by the card's removal, which left the buffers to us. */
	if (name == TW_NVME_STOP || READ_ONCE(queue->stopped)) {
		tw_ulp_end(sk);
		return name == TW_NVME_STOP ? 0 : -ENOTCONN;
	}
	switch (name) {
	case TW_NVME_REGISTER:
		return tw_ulp_register(queue, &option->buffer, kernel);
	case TW_NVME_TEARDOWN:
		return option->number > U16_MAX ? -EINVAL : tw_ulp_teardown(queue, option->number);
	case TW_NVME_RESYNC:
		tw_ulp_answer(queue, option->number);
		return 0;
	default:
		return tw_ulp_span_add(queue, sk, &option->digest);
	}
}

static int tw_ulp_setsockopt(struct sock *sk, int level, int name, sockptr_t value,
			     unsigned int bytes)
{
	union tw_ulp_option option;
	int err;

	if (level != SOL_TW_NVME)
		return tcp_prot.setsockopt(sk, level, name, value, bytes);
	if (name < TW_NVME_QUEUE || name >= ARRAY_SIZE(tw_ulp_option_bytes))
		return -ENOPROTOOPT;
	if (bytes != tw_ulp_option_bytes[name] || bytes > sizeof(option))
		return -EINVAL;
	if (bytes && copy_from_sockptr(&option, value, bytes))
		return -EFAULT;
	/* A cgroup's program can move a process's value to the kernel, so that alone proves
	 * nothing. */
	if (name != TW_NVME_QUEUE)
		return tw_ulp_command(sk, name, &option,
				      sk->sk_kern_sock && sockptr_is_kernel(value));
	lock_sock(sk);
	err = tw_ulp_set_up(sk, &option.queue);
	release_sock(sk);
	return err;
}

static void tw_ulp_sock_close(struct sock *sk, long timeout)
{
	tw_ulp_end(sk);
	tcp_prot.close(sk, timeout);
}

/* The socket may connect again, as a plain one. */
static int tw_ulp_disconnect(struct sock *sk, int flags)
{
	int err = tcp_prot.disconnect(sk, flags);

	if (!err) {
		tw_ulp_end(sk);
		tw_ulp_spans_end(sk);
	}
	return err;
}

static bool tw_ulp_is_on_offer(struct sock *sk)
{
	u16 vlan;
	struct tw_port *port = tw_ulp_port_get(sk, &vlan);
	bool offered = port && tw_ulp_port_does(port, 0);

	if (port)
		tw_card_put(port->card);
	return offered;
}

/* Contexts are few, and packets that point into a process's memory can change under a firewall. */
static int tw_ulp_attach(struct sock *sk)
{
	if (!sk->sk_kern_sock && !capable(CAP_NET_ADMIN))
		return -EPERM;
	if (sk->sk_prot != &tcp_prot)
		return -EOPNOTSUPP;
	if (sk->sk_state != TCP_ESTABLISHED)
		return -ENOTCONN;
	/* A ULP is for life, and holds this module. nvme-tcp tries it on every disk's queues. */
	if (sk->sk_kern_sock && !tw_ulp_is_on_offer(sk))
		return -EOPNOTSUPP;
	RCU_INIT_POINTER(inet_csk(sk)->icsk_ulp_data, NULL);
	WRITE_ONCE(sk->sk_prot, &tw_ulp_proto);
	return 0;
}

static void tw_ulp_queue_free(struct rcu_head *rcu)
{
	struct tw_ulp_queue *queue = container_of(rcu, struct tw_ulp_queue, rcu);

	tw_card_put(queue->port->card);
	kfree(queue);
}

/* When TCP has nothing more to send, in any context. The sock can outlast this module. */
static void tw_ulp_release(struct sock *sk)
{
	struct tw_ulp_queue *queue = tw_ulp_queue_of(sk);

	WRITE_ONCE(sk->sk_prot, &tcp_prot);
	if (!queue)
		return;
	tw_ulp_spans_end(sk);
	RCU_INIT_POINTER(inet_csk(sk)->icsk_ulp_data, NULL);
	tw_ulp_close(queue);
	call_rcu(&queue->rcu, tw_ulp_queue_free);
}

static struct tcp_ulp_ops tw_ulp_ops = {
	.name = TW_NVME_ULP,
	.owner = THIS_MODULE,
	.init = tw_ulp_attach,
	.release = tw_ulp_release,
};

int tw_ulp_init(void)
{
	tw_ulp_proto = tcp_prot;
	tw_ulp_proto.setsockopt = tw_ulp_setsockopt;
	tw_ulp_proto.recvmsg = tw_ulp_recvmsg;
	tw_ulp_proto.close = tw_ulp_sock_close;
	tw_ulp_proto.disconnect = tw_ulp_disconnect;
	return tcp_register_ulp(&tw_ulp_ops);
}

void tw_ulp_exit(void)
{
	tcp_unregister_ulp(&tw_ulp_ops);
	rcu_barrier();
}
