/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The NVMe/TCP offload: a TCP ULP over the card's engine.
 *
 * Locks nest as the socket's, the engine's, the queue's. nvme-tcp tears down and answers from
 * inside its receive loop, so those options never take the socket's. A queue holds a reference to
 * its card, is found under RCU, and may touch the device only while it has `registers`.
 */
#ifndef TW_ULP_H
#define TW_ULP_H

#include <linux/hashtable.h>
#include <linux/scatterlist.h>

#include "../card.h"
#include "card/nvme.h"
#include "reader.h"

struct tw_ulp_engine {
	u8 __iomem *registers;
	u32 contexts;
	bool halted;
	spinlock_t lock; /* guards the rest */
	bool removed;
	u8 generation;
	struct idr queues; /* by context */
};

/* A command's memory, an entry for each page that it touches. */
struct tw_ulp_buffer {
	struct hlist_node link;
	u32 handle;
	u32 bytes;
	u32 count;
	u32 cursor, cursor_offset; /* an entry, and where it begins. The card never goes back */
	bool pinned;
	struct mmpin charge;
	struct scatterlist pages[];
};

/* The digests that the card is to make. Positions are counted as tcp_sock.bytes_acked is. */
struct tw_ulp_spans {
	/* Under the queue's lock. */
	u64 added, last_end;
	u64 ends[TW_NVME_SPANS];
	/* From watching packets leave. */
	bool path_seen;
	u32 sent_seq;
	u64 wary_until;
};

struct tw_ulp_queue {
	struct tw_ulp_reader reader; /* first, for tw_ulp_reader_of() */
	struct tw_port *port;
	u16 vlan;
	u16 cookie; /* the generation, above the context's number */
	bool data_digest;
	u32 origin; /* the sequence number of position 0 */
	struct rcu_head rcu;
	struct tw_ulp_spans spans;

	spinlock_t lock; /* guards the rest, the context's registers and `reader.asking` */
	u8 __iomem *registers;
	bool stopped;
	u16 request;
	u32 asked_seq;
	u16 serial;
	u32 buffer_count;
	DECLARE_HASHTABLE(buffers, 8);
	struct hlist_head dropped; /* unmapped, and waiting for a context that may sleep */
};

#define tw_ulp_count(port, name, amount)                       \
	do {                                                   \
		u64 added = (amount);                          \
                                                               \
		this_cpu_add((port)->ulp_counts->name, added); \
	} while (0)

static inline struct tw_ulp_queue *tw_ulp_queue_of(const struct sock *sk)
{
	return (struct tw_ulp_queue *)tw_ulp_reader_of(sk);
}

static inline bool tw_ulp_port_does(const struct tw_port *port, u32 flags)
{
	flags |= TW_FLAG_ULP;
	return (READ_ONCE(port->flags) & flags) == flags;
}

static inline void tw_ulp_write(const struct tw_ulp_queue *queue, u32 name, u32 value)
{
	writel(value, queue->registers + name);
}

#ifdef CONFIG_TICKWIRE_NVME

/* engine.c */
int tw_ulp_engine_add(struct tw_card *card);
void tw_ulp_engine_remove(struct tw_card *card);
void tw_ulp_engine_free(struct tw_card *card);
void tw_ulp_engine_follow_flags(struct tw_card *card);
int tw_ulp_open(struct tw_ulp_queue *queue, const struct sock *sk,
		const struct tw_nvme_queue *settings);
void tw_ulp_stop(struct tw_ulp_queue *queue);
void tw_ulp_close(struct tw_ulp_queue *queue);
void tw_ulp_fence(struct tw_ulp_queue *queue);
void tw_ulp_answer(struct tw_ulp_queue *queue, u32 position);

/* buffers.c */
int tw_ulp_register(struct tw_ulp_queue *queue, const struct tw_nvme_buffer *given, bool kernel);
int tw_ulp_teardown(struct tw_ulp_queue *queue, u16 command);
struct tw_ulp_buffer *tw_ulp_buffer_find(struct tw_ulp_queue *queue, u16 command);
void tw_ulp_buffers_drop(struct tw_ulp_queue *queue);
void tw_ulp_buffers_reap(struct tw_ulp_queue *queue);

/* records.c */
struct sk_buff *tw_ulp_rebuild(struct tw_port *port, const struct tw_frame *frame);
bool tw_ulp_add_placed(struct sk_buff *skb, struct tw_ulp_queue *queue,
		       const struct tw_nvme_piece *piece);

/* join.c: from NAPI, under RCU. */
void tw_ulp_run_begin(struct tw_port *port, struct tw_ulp_queue *queue, struct sk_buff *skb,
		      u8 flags);
bool tw_ulp_run_join(struct tw_port *port, const struct tw_frame *frame);
struct sk_buff *tw_ulp_run_end(struct tw_port *port);

/* reader.c */
int tw_ulp_take(const struct tw_ulp_reader *reader, struct sk_buff *skb, u32 offset,
		struct iov_iter *to, u32 bytes);
int tw_ulp_recvmsg(struct sock *sk, struct msghdr *message, size_t bytes, int flags,
		   int *name_bytes);

/* spans.c */
void tw_ulp_spans_start(struct tw_ulp_queue *queue, struct sock *sk);
void tw_ulp_spans_end(struct sock *sk);
int tw_ulp_span_add(struct tw_ulp_queue *queue, struct sock *sk,
		    const struct tw_nvme_tx_digest *given);

/* counters.c */
int tw_ulp_counter_count(void);
void tw_ulp_counter_names(u8 **to);
void tw_ulp_counter_values(struct tw_port *port, u64 *to);

/* socket.c */
int tw_ulp_init(void);
void tw_ulp_exit(void);

#else /* What the rest of the driver calls. Every card is then treated as having no engine. */

static inline int tw_ulp_engine_add(struct tw_card *card)
{
	return 0;
}

static inline void tw_ulp_engine_remove(struct tw_card *card)
{
}

static inline void tw_ulp_engine_free(struct tw_card *card)
{
}

static inline void tw_ulp_engine_follow_flags(struct tw_card *card)
{
}

static inline struct sk_buff *tw_ulp_rebuild(struct tw_port *port, const struct tw_frame *frame)
{
	return NULL;
}

static inline bool tw_ulp_run_join(struct tw_port *port, const struct tw_frame *frame)
{
	return false;
}

static inline struct sk_buff *tw_ulp_run_end(struct tw_port *port)
{
	return NULL;
}

static inline int tw_ulp_counter_count(void)
{
	return 0;
}

static inline void tw_ulp_counter_names(u8 **to)
{
}

static inline void tw_ulp_counter_values(struct tw_port *port, u64 *to)
{
}

static inline int tw_ulp_init(void)
{
	return 0;
}

static inline void tw_ulp_exit(void)
{
}

#endif

#endif
