/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * NVMe/TCP offload, for an initiator's socket. docs/nvme.md is the manual. There is nothing to
 * link.
 *
 * Attach with setsockopt(fd, SOL_TCP, TCP_ULP, TW_NVME_ULP, sizeof(TW_NVME_ULP)), then use the
 * options below at level SOL_TW_NVME. Whatever fails, the socket goes on as a plain one: read the
 * data and make the digests as if there were no card.
 */
#ifndef TICKWIRE_NVME_H
#define TICKWIRE_NVME_H

#include <linux/types.h>

#define TW_NVME_ULP "tickwire-nvme"
#define SOL_TW_NVME 0x7477

/* Options, for setsockopt. Reserved members must be 0. */
#define TW_NVME_QUEUE	  1 /* struct tw_nvme_queue */
#define TW_NVME_REGISTER  2 /* struct tw_nvme_buffer */
#define TW_NVME_TEARDOWN  3 /* __u32: the command id. The card then writes there no more */
#define TW_NVME_RESYNC	  4 /* __u32: the position of the PDU header that was read last */
#define TW_NVME_TX_DIGEST 5 /* struct tw_nvme_tx_digest */
#define TW_NVME_STOP	  6 /* no value. Tears down every buffer, and ends the offload */

/* A control message of recvmsg, at the same level. */
#define TW_NVME_REPORT 1 /* struct tw_nvme_report */

#define TW_NVME_MAX_BUFFERS	 1024 /* a queue, at one time */
#define TW_NVME_MAX_BUFFER_BYTES (4u << 20)
#define TW_NVME_MAX_TX_DIGESTS	 512 /* a queue, that the target has not acknowledged */

#define TW_NVME_HEADER_DIGEST 1
#define TW_NVME_DATA_DIGEST   2

/*
 * Once, when the next byte to be read begins a PDU. That byte has position 0, and positions wrap at
 * 32 bits.
 */
struct tw_nvme_queue {
	__u8 digests;	/* as in the ICResp */
	__u8 alignment; /* HPDA, as in the ICReq */
	__u8 reserved[6];
};

/* Before the command is sent. Data that is then read to where the card has put it is not copied. */
struct tw_nvme_buffer {
	__u64 address;
	__u32 bytes;
	__u16 command_id;
	__u16 reserved;
};

/*
 * Before a PDU's data is written: once `after` more bytes have been written, the next `bytes` are
 * data, and the card is to replace the four that follow with their digest.
 */
struct tw_nvme_tx_digest {
	__u32 after;
	__u32 bytes;
};

/* About the bytes that one recvmsg returned. */
struct tw_nvme_report {
	__u32 placed; /* were in the caller's buffer already */
	__u32 flags;
};

/* A data digest is good if every read that returned any of it, or of its data, has this. */
#define TW_NVME_CHECKED 1
/* The card has lost its place. Set TW_NVME_RESYNC after each whole header that comes with this. */
#define TW_NVME_ASKING 2

#endif
