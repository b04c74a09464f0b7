/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a kernel user of an offloaded socket needs beside the socket options. It comes with the
 * socket and not through symbols, so that nvme-tcp loads and works without tickwire.
 *
 * On a kernel socket, the address in a struct tw_nvme_buffer is that of a request's first bio.
 */
#ifndef TW_ULP_READER_H
#define TW_ULP_READER_H

#include <net/inet_connection_sock.h>

#include "tickwire/nvme.h"

#define TW_ULP_READER_REVISION 1

/* 6.1 has the bit only for the sake of TLS. */
#if defined(CONFIG_SKB_DECRYPTED) || defined(CONFIG_TLS_DEVICE)
#define tw_skb_checked(skb)		 ((skb)->decrypted)
#define tw_skb_set_checked(skb, checked) ((skb)->decrypted = (checked))
#else
#define tw_skb_checked(skb)		 false
#define tw_skb_set_checked(skb, checked) ((void)(checked))
#endif

/* A port's counters on one CPU. */
struct tw_ulp_counts {
	u64 sk_add, sk_add_fail, sk_del, setup, setup_fail, teardown, drop, resync, packets, bytes;
	u64 skipped_bytes, copied_bytes, hashed_bytes, digests_card, digests_software, digests_bad;
	u64 resync_confirmed, resync_refused, halts, tx_refused;
};

struct tw_ulp_reader {
	u32 revision;
	bool asking; /* TW_NVME_ASKING */
	struct tw_ulp_counts __percpu *counts;
	/* skb_copy_datagram_iter(), but it returns how many bytes were in place already. */
	int (*take)(const struct tw_ulp_reader *reader, struct sk_buff *skb, u32 offset,
		    struct iov_iter *to, u32 bytes);
};

/* Valid from TW_NVME_QUEUE until the socket is released. */
static inline struct tw_ulp_reader *tw_ulp_reader_of(const struct sock *sk)
{
	return rcu_dereference_raw(inet_csk(sk)->icsk_ulp_data);
}

#endif
