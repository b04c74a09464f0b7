/* SPDX-License-Identifier: MIT */
/*
 * Raw frames: the card's rings, transmit memory, clock and registers, with no protocol on top.
 * Link with -ltickwire-raw. docs/raw.md is the manual.
 *
 * A call that fails returns a negative errno value, and tw_raw_error() then gives cause and cure.
 * Threads may share a card, but a receiver or a sender serves one thread at a time.
 *
 * This interface is stable. Structures grow only into their `reserved` members: clear those in
 * what you pass in.
 */
#ifndef TICKWIRE_RAW_H
#define TICKWIRE_RAW_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

struct tw_raw_card;
struct tw_raw_rx;
struct tw_raw_tx;

/* About this thread's latest failure. What the receiving calls say of a frame is no failure. */
const char *tw_raw_error(void);

/* Cards and ports */

struct tw_raw_card_info {
	uint32_t number; /* the N of "exanicN" */
	uint32_t ports;
	uint32_t tick_rate; /* ticks a second */
	uint32_t abilities; /* this and the next two are the registers of the same names */
	uint32_t board_kind;
	uint32_t image_kind;
	uint32_t reserved[10];
};

struct tw_raw_port_info {
	char interface[16];
	uint8_t mac[6];
	uint8_t up;
	uint8_t has_ate;
	uint32_t tx_bytes;    /* the transmit memory that all senders and stacks share */
	uint32_t extra_rings; /* 0 on a card that has no steering */
	uint32_t ip_rules;
	uint32_t mac_rules;
	uint32_t reserved[6];
};

/*
 * `name` is an interface ("tw1"), a port ("exanic0:1") or a card ("exanic0", which stands for its
 * port 0). Returns the number of that port on its card.
 */
int tw_raw_open(const char *name, struct tw_raw_card **card);
/* The card stays open for as long as any of its receivers and senders does. */
void tw_raw_close(struct tw_raw_card *card);
void tw_raw_describe(const struct tw_raw_card *card, struct tw_raw_card_info *info);
int tw_raw_describe_port(const struct tw_raw_card *card, unsigned int port,
			 struct tw_raw_port_info *info);

/* Time, in ticks of the card's clock. A timestamp is the low 32 bits. */

uint64_t tw_raw_clock(const struct tw_raw_card *card);
/* The value nearest to the present that has these low bits. It reads the clock. */
uint64_t tw_raw_widen(const struct tw_raw_card *card, uint32_t tick);
/* Of a time or a difference, rounded towards zero. */
int64_t tw_raw_nanoseconds(const struct tw_raw_card *card, int64_t ticks);

/* Registers and user logic */

enum tw_raw_window {
	TW_RAW_CARD_REGISTERS, /* all of BAR 0 */
	TW_RAW_LOGIC_REGISTERS,
	TW_RAW_LOGIC_MEMORY,	   /* write-combining */
	TW_RAW_LOGIC_EXTRA_MEMORY, /* BAR 4 */
};

/* Returns the window's size in bytes, or -ENXIO if the card has none. */
ssize_t tw_raw_window(const struct tw_raw_card *card, enum tw_raw_window window, void **start);
/* `offset` is in bytes from the start of BAR 0. */
int tw_raw_read_register(const struct tw_raw_card *card, uint32_t offset, uint32_t *value);
int tw_raw_write_register(struct tw_raw_card *card, uint32_t offset, uint32_t value);

/* Receiving */

#define TW_RAW_MAIN_RING   0	/* extra rings count from 1 */
#define TW_RAW_UNUSED_RING (-1) /* any extra ring that nobody has */
#define TW_RAW_SLOT_BYTES  120
#define TW_RAW_FCS_BYTES   4

#define TW_RAW_MORE	  1u /* the frame goes on in the next slot */
#define TW_RAW_REFLECTION 2u /* a segment that this port's TCP engine sent */
#define TW_RAW_BY_IP_RULE 4u /* on an extra ring: `rule` is an IP rule, not a MAC rule */

struct tw_raw_arrival {
	uint32_t tick; /* when the frame began to arrive */
	uint32_t slot; /* names the slot, or a whole frame's first */
	uint16_t flags;
	uint16_t rule; /* on an extra ring, unless hashing is on */
	uint32_t reserved;
};

/* Returns the ring's number. Reading starts at the next frame. The port must be up. */
int tw_raw_rx_open(struct tw_raw_card *card, unsigned int port, int ring, struct tw_raw_rx **rx);
void tw_raw_rx_close(struct tw_raw_rx *rx);

/*
 * Copies the next frame and returns its length with the FCS, or 0 if there is none. It waits only
 * for the rest of a frame that has begun. `arrival` may be NULL. In place of a length:
 *
 *   -ECONNABORTED  the sender aborted the frame
 *   -EBADMSG       its FCS is wrong
 *   -ENOBUFS       the card overflowed, and lost frames
 *   -EMSGSIZE      the frame, now consumed, was longer than `size`
 *   -EOVERFLOW     frames are lost, since the card lapped this receiver or the port restarted;
 *                  the receiver has moved to the present
 *   -ENETDOWN      the port is down
 */
ssize_t tw_raw_receive(struct tw_raw_rx *rx, void *buffer, size_t size,
		       struct tw_raw_arrival *arrival);
/*
 * The same for one slot, which is not copied, and without ever waiting. The card can overwrite the
 * slot at any time: read what you need, and act only if tw_raw_slot_intact() then says so.
 */
ssize_t tw_raw_receive_slot(struct tw_raw_rx *rx, const void **data,
			    struct tw_raw_arrival *arrival);
/* Non-zero if the card has not begun to overwrite this slot, or so any later one. */
int tw_raw_slot_intact(const struct tw_raw_rx *rx, uint32_t slot);
uint32_t tw_raw_slot_tick(const struct tw_raw_rx *rx, uint32_t slot);
/* Drops the rest of a frame that is being read by slots. Returns 0, or its status as above. */
int tw_raw_skip_frame(struct tw_raw_rx *rx);
/* Drops every frame that has arrived. */
void tw_raw_skip_all(struct tw_raw_rx *rx);

/* Sending */

#define TW_RAW_WARM	1u	     /* do everything but send */
#define TW_RAW_AS_BEGUN ((size_t)-1) /* for tw_raw_end() */

struct tw_raw_tx_info {
	void *memory; /* write-only */
	uint32_t bytes;
	uint32_t doorbell_offset; /* what DOORBELL takes for a record at `memory` */
	uint32_t longest_frame;
	uint32_t longest_payload; /* 0 on a port without ATE */
	uint32_t reserved[10];
};

/* Borrows `bytes` of transmit memory: a multiple of 4096, or 0 for 4096. The port must be up. */
int tw_raw_tx_open(struct tw_raw_card *card, unsigned int port, size_t bytes,
		   struct tw_raw_tx **tx);
/* Waits for what has not left yet. */
void tw_raw_tx_close(struct tw_raw_tx *tx);
void tw_raw_tx_describe(const struct tw_raw_tx *tx, struct tw_raw_tx_info *info);

/*
 * Sends a frame, given without its FCS. These calls spin while the sender's memory is full.
 * -EMSGSIZE; -ENETDOWN; -ETIMEDOUT if the card has finished nothing for a second.
 */
int tw_raw_send(struct tw_raw_tx *tx, const void *frame, size_t bytes, unsigned int flags);
/* Gives the TCP engine a payload for connection `id`. */
int tw_raw_send_payload(struct tw_raw_tx *tx, unsigned int id, const void *payload, size_t bytes,
			unsigned int flags);

/* Finds room in the card for the caller to write a frame of up to `bytes`. */
int tw_raw_begin(struct tw_raw_tx *tx, size_t bytes, void **frame);
/* The same for a payload. The caller stores its tw_raw_payload_sum() through `*sum`. */
int tw_raw_begin_payload(struct tw_raw_tx *tx, unsigned int id, size_t bytes, void **payload,
			 uint16_t **sum);
uint16_t tw_raw_payload_sum(const void *payload, size_t bytes);
/* Sends the first `bytes` of what was begun. */
int tw_raw_end(struct tw_raw_tx *tx, size_t bytes);
/* Drops what was begun, as does beginning or sending something else. */
void tw_raw_cancel(struct tw_raw_tx *tx);
/* Waits until the card has finished with everything that this sender gave it. */
int tw_raw_flush(struct tw_raw_tx *tx);

/*
 * When the port's latest frame began to leave, and how many it has sent, whoever sent them. The
 * tick is a given frame's if the count rose by exactly one from before its send to after the tick
 * was read.
 */
uint32_t tw_raw_tx_tick(const struct tw_raw_tx *tx);
uint32_t tw_raw_tx_count(const struct tw_raw_tx *tx);

/* Steering. A frame that goes to an extra ring reaches neither Linux nor any stack. */

/* In network order. A member that is 0 matches anything. */
struct tw_raw_ip_rule {
	uint32_t source;
	uint32_t destination;
	uint16_t source_port;
	uint16_t destination_port;
	uint8_t protocol;
	uint8_t reserved[19];
};

enum tw_raw_vlan_match {
	TW_RAW_ANY_FRAME,
	TW_RAW_THIS_VLAN,
	TW_RAW_UNTAGGED,
	TW_RAW_ANY_VLAN,
};

struct tw_raw_mac_rule {
	uint8_t destination[6]; /* all 0 matches any */
	uint16_t ethertype;	/* in network order; 0 matches any */
	uint16_t vlan;		/* in host order, for TW_RAW_THIS_VLAN */
	uint8_t vlan_match;	/* enum tw_raw_vlan_match */
	uint8_t reserved[21];
};

/* Steers to the receiver's extra ring, and returns the rule's number within its class. */
int tw_raw_add_ip_rule(const struct tw_raw_rx *rx, const struct tw_raw_ip_rule *rule);
int tw_raw_add_mac_rule(const struct tw_raw_rx *rx, const struct tw_raw_mac_rule *rule);
int tw_raw_remove_ip_rule(struct tw_raw_card *card, unsigned int port, int rule);
int tw_raw_remove_mac_rule(struct tw_raw_card *card, unsigned int port, int rule);

enum tw_raw_hash {
	TW_RAW_HASH_PORTS,
	TW_RAW_HASH_ADDRESSES,
	TW_RAW_HASH_BOTH,
};

/*
 * Spreads ALL of the port's TCP and UDP over extra rings 1 to n, and returns n: a power of two, no
 * more than `rings`, which must be one too.
 */
int tw_raw_start_hashing(struct tw_raw_card *card, unsigned int port, unsigned int rings,
			 enum tw_raw_hash hash);
int tw_raw_stop_hashing(struct tw_raw_card *card, unsigned int port);

#ifdef __cplusplus
}
#endif

#endif
