// SPDX-License-Identifier: GPL-2.0-only
/* Finding the engine, and a context's life in it. */
#include <linux/iopoll.h>
#include <linux/nvme-tcp.h>
#include <linux/pci.h>
#include <net/tcp.h>

#include "ulp.h"

#define TW_ULP_FENCE_US	    1000
#define TW_ULP_CONTEXT_MASK (TW_NVME_MAX_CONTEXTS - 1)

static_assert(TW_NVME_MAX_BUFFERS <= TW_NVME_BUFFERS && TW_NVME_MAX_TX_DIGESTS == TW_NVME_SPANS);
static_assert(TW_NVME_MAX_BUFFER_BYTES / PAGE_SIZE < TW_NVME_EXTENTS);

int tw_ulp_engine_add(struct tw_card *card)
{
	u8 __iomem *registers = tw_card_engine(card, TW_ENGINE_ID_NVME, TW_NVME_ABI_REV);
	struct tw_ulp_engine *engine;

	for (unsigned int i = 0; i < card->port_count; i++) {
		card->ports[i].ulp_counts = alloc_percpu(struct tw_ulp_counts);
		if (!card->ports[i].ulp_counts)
			return -ENOMEM;
	}
	if (!registers)
		return 0;
	engine = kzalloc(sizeof(*engine), GFP_KERNEL);
	if (!engine)
		return -ENOMEM;
	engine->registers = registers;
	engine->contexts = min_t(u32, readl(registers + TW_NVME_CONTEXTS), TW_NVME_MAX_CONTEXTS);
	spin_lock_init(&engine->lock);
	idr_init(&engine->queues);
	writel(1, registers + TW_NVME_RESET);
	card->ulp = engine;
	return 0;
}

static void tw_ulp_let_go(struct tw_ulp_queue *queue)
{
	tw_ulp_stop(queue);
	spin_lock_bh(&queue->lock);
	queue->registers = NULL;
	spin_unlock_bh(&queue->lock);
}

void tw_ulp_engine_remove(struct tw_card *card)
{
	struct tw_ulp_engine *engine = card->ulp;
	struct tw_ulp_queue *queue;
	int context;

	if (!engine)
		return;
	spin_lock_bh(&engine->lock);
	engine->removed = true;
	idr_for_each_entry(&engine->queues, queue, context)
		tw_ulp_let_go(queue);
	spin_unlock_bh(&engine->lock);
	writel(1, engine->registers + TW_NVME_RESET);
}

void tw_ulp_engine_free(struct tw_card *card)
{
	for (unsigned int i = 0; i < card->port_count; i++)
		free_percpu(card->ports[i].ulp_counts);
	if (card->ulp)
		idr_destroy(&card->ulp->queues);
	kfree(card->ulp);
}

/* Under RTNL. */
void tw_ulp_engine_follow_flags(struct tw_card *card)
{
	u32 ports = 0;

	for (unsigned int i = 0; i < card->port_count; i++)
		ports |= tw_ulp_port_does(&card->ports[i], 0) << i;
	if (card->ulp)
		writel(ports, card->ulp->registers + TW_NVME_PORTS);
}

static u32 tw_ulp_format(const struct tw_nvme_queue *settings)
{
	bool header = settings->digests & TW_NVME_HEADER_DIGEST;
	bool data = settings->digests & TW_NVME_DATA_DIGEST;
	u32 start = sizeof(struct nvme_tcp_data_pdu) + (header ? NVME_TCP_DIGEST_LENGTH : 0);

	return (header ? TW_NVME_FORMAT_HEADER_DIGEST : 0) |
	       (data ? TW_NVME_FORMAT_DATA_DIGEST : 0) |
	       roundup(start, 4 * (settings->alignment + 1)) << TW_NVME_PDO_SHIFT;
}

/* Posted writes only. Whatever has arrived meanwhile is a hole to the card, which resyncs. */
static void tw_ulp_describe(struct tw_ulp_queue *queue, const struct sock *sk, u32 format)
{
	const struct inet_sock *inet = inet_sk(sk);

	tw_ulp_write(queue, TW_NVME_IP_LOCAL, (__force u32)inet->inet_saddr);
	tw_ulp_write(queue, TW_NVME_IP_PEER, (__force u32)inet->inet_daddr);
	tw_ulp_write(queue, TW_NVME_L4_PORTS,
		     (__force u32)inet->inet_sport | (__force u32)inet->inet_dport << 16);
	tw_ulp_write(queue, TW_NVME_LINK, queue->port->number | queue->vlan << TW_NVME_VLAN_SHIFT);
	tw_ulp_write(queue, TW_NVME_FORMAT, format);
	tw_ulp_write(queue, TW_NVME_RX_SEQ, queue->origin);
	tw_ulp_write(queue, TW_NVME_OPEN, queue->cookie);
}

/* Contexts are used in turn, since a closed one still serves packets that wait to be sent. */
int tw_ulp_open(struct tw_ulp_queue *queue, const struct sock *sk,
		const struct tw_nvme_queue *settings)
{
	struct tw_ulp_engine *engine = queue->port->card->ulp;
	int context = -EOPNOTSUPP;

	if (!tw_ulp_port_does(queue->port, 0))
		return -EOPNOTSUPP;
	idr_preload(GFP_NOIO);
	spin_lock_bh(&engine->lock);
	if (engine->contexts && !engine->removed && !READ_ONCE(engine->halted))
		context = idr_alloc_cyclic(&engine->queues, NULL, 0, engine->contexts, GFP_NOWAIT);
	if (context >= 0) {
		queue->cookie = ++engine->generation * TW_NVME_MAX_CONTEXTS + context;
		queue->registers = engine->registers + TW_NVME_CONTEXT(context);
		idr_replace(&engine->queues, queue, context);
		tw_ulp_describe(queue, sk, tw_ulp_format(settings));
	}
	spin_unlock_bh(&engine->lock);
	idr_preload_end();
	return context == -ENOSPC ? -ENOBUFS : min(context, 0);
}

/* In any context. The buffers then wait for tw_ulp_buffers_reap(). */
void tw_ulp_stop(struct tw_ulp_queue *queue)
{
	spin_lock_bh(&queue->lock);
	if (!queue->stopped) {
		WRITE_ONCE(queue->stopped, true);
		WRITE_ONCE(queue->reader.asking, false);
		tw_ulp_write(queue, TW_NVME_CLOSE, 1);
		tw_ulp_fence(queue);
		tw_ulp_buffers_drop(queue);
		tw_ulp_count(queue->port, sk_del, 1);
	}
	spin_unlock_bh(&queue->lock);
}

void tw_ulp_close(struct tw_ulp_queue *queue)
{
	struct tw_ulp_engine *engine = queue->port->card->ulp;

	tw_ulp_let_go(queue);
	spin_lock_bh(&engine->lock);
	idr_remove(&engine->queues, queue->cookie & TW_ULP_CONTEXT_MASK);
	spin_unlock_bh(&engine->lock);
}

static bool tw_ulp_await(const u8 __iomem *address, u32 wanted)
{
	u32 value = readl(address);

	return value == wanted ||
	       !readl_poll_timeout_atomic(address, value, value == wanted, 1, TW_ULP_FENCE_US);
}

/*
 * Returns when the card can no longer write to what the queue has dropped. The answer to a read
 * cannot overtake the card's earlier writes.
 */
void tw_ulp_fence(struct tw_ulp_queue *queue)
{
	struct tw_card *card = queue->port->card;
	struct tw_ulp_engine *engine = card->ulp;

	if (READ_ONCE(engine->halted) || tw_ulp_await(queue->registers + TW_NVME_BUSY, 0))
		return;
	writel(1, engine->registers + TW_NVME_HALT);
	if (!tw_ulp_await(engine->registers + TW_NVME_HALT, 1)) {
		pci_clear_master(card->pdev);
		tw_read(card, TW_REG_ABI_REV);
		WRITE_ONCE(card->vanished, true);
	}
	if (xchg(&engine->halted, true))
		return;
	tw_ulp_count(queue->port, halts, 1);
	pci_err(card->pdev,
		"the NVMe/TCP engine does not answer, so %s until the driver is bound again\n",
		READ_ONCE(card->vanished) ? "the card is cut off" : "the CPU does its work");
}

/* The reader is in order, so a header beyond the one in question shows that there is none. */
void tw_ulp_answer(struct tw_ulp_queue *queue, u32 position)
{
	u32 seq = queue->origin + position;

	spin_lock_bh(&queue->lock);
	if (queue->reader.asking && !before(seq, queue->asked_seq)) {
		bool yes = seq == queue->asked_seq;

		WRITE_ONCE(queue->reader.asking, false);
		tw_ulp_write(queue, TW_NVME_ANSWER,
			     queue->request | (yes ? TW_NVME_ANSWER_YES : 0));
		tw_ulp_count(queue->port, resync_confirmed, yes);
		tw_ulp_count(queue->port, resync_refused, !yes);
	}
	spin_unlock_bh(&queue->lock);
}
