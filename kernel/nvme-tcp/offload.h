/* SPDX-License-Identifier: GPL-2.0-only */
/* What hooks.patch calls from nvme-tcp. On a queue without the offload each does nothing. */
#ifndef TW_NVME_TCP_OFFLOAD_H
#define TW_NVME_TCP_OFFLOAD_H

#include <linux/blk-mq.h>
#include <linux/nvme-tcp.h>

#include "../ulp/reader.h"

struct tw_offload_queue {
	struct socket *sock; /* NULL without the offload */
	bool data_digest;
	bool placeholder; /* the card makes the digest of the PDU that is being sent */

	/* Under the socket's lock. */
	const struct tw_ulp_reader *reader;
	u32 position;	    /* of the next PDU */
	struct request *rq; /* of this one, if its data has gone through tw_offload_take() */
	u32 start, bytes;   /* in that request */
	bool checked;
};

struct tw_offload_request {
	struct tw_offload_queue *queue; /* NULL unless its buffer is registered */
	u16 command_id;
	u32 received;
};

void tw_offload_attach(struct tw_offload_queue *queue, struct socket *sock, struct device *dev,
		       bool header_digest, bool data_digest);
void tw_offload_detach(struct tw_offload_queue *queue);

void tw_offload_register(struct tw_offload_queue *queue, struct tw_offload_request *request,
			 struct request *rq);
void tw_offload_teardown(struct tw_offload_request *request);

/* A whole header has been read. */
void tw_offload_header(struct tw_offload_queue *queue, const struct nvme_tcp_hdr *header);
/* Whether the next bytes of data go through tw_offload_take(), and not the stock way. */
bool tw_offload_wants(struct tw_offload_queue *queue, const struct tw_offload_request *request,
		      u32 bytes);
int tw_offload_take(struct tw_offload_request *request, struct request *rq, struct sk_buff *skb,
		    u32 offset, struct iov_iter *to, u32 bytes);
/* Bytes of a data digest have been read. With the last it puts `expected` right. */
void tw_offload_digest(struct tw_offload_queue *queue, const struct sk_buff *skb, bool last,
		       __le32 received, __le32 *expected);

/* A header has been sent, and so many bytes of data follow. */
void tw_offload_send(struct tw_offload_queue *queue, u32 bytes);

#endif
