/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A card and its ports. Stacks hold references to a card, so its memory, rings included, can
 * outlive the device. Its registers may be touched only until `gone` is set, and a port's netdev
 * only under RTNL, or under RCU while the port is `running`.
 */
#ifndef TW_CARD_H
#define TW_CARD_H

#include <linux/hrtimer.h>
#include <linux/i2c.h>
#include <linux/i2c-algo-bit.h>
#include <linux/io.h>
#include <linux/kref.h>
#include <linux/netdevice.h>
#include <linux/ptp_clock_kernel.h>

#include "card/formats.h"
#include "card/registers.h"
#include "uapi/arena.h"

/* The driver's own share of a port's transmit memory, and the most records that it can hold. */
#define TW_TX_OWN_BYTES (4 * PAGE_SIZE)
#define TW_TX_RECORDS	(TW_TX_OWN_BYTES / TW_TX_BYTES_PER_DOORBELL)
/* Each port has this many completion slots: the driver's, then one for each loan. */
#define TW_PORT_REPORTS (TW_DONE_SLOTS / TW_CARD_PORTS)

/* ethtool's private flags */
#define TW_FLAG_BYPASS_ONLY   BIT(0)
#define TW_FLAG_LOOPBACK      BIT(1)
#define TW_FLAG_ATE	      BIT(2)
#define TW_FLAG_ULP	      BIT(3)
#define TW_FLAG_ULP_RX_DIGEST BIT(4)
#define TW_FLAG_ULP_TX_DIGEST BIT(5)

struct tw_endpoint;
struct tw_lane;
struct tw_raw_feed_request;
struct tw_raw_state;
struct tw_steering;
struct tw_ulp_counts;
struct tw_ulp_engine;
struct tw_ulp_queue;

/* A part of a BAR. */
struct tw_window {
	phys_addr_t at;
	u32 bytes; /* 0 if the card has none */
};

/* Host memory that the card writes. */
struct tw_dma {
	void *memory;
	dma_addr_t bus;
	size_t bytes;
};

/* A packet of the NVMe/TCP engine's, held within one poll so that later frames can join it. */
struct tw_ulp_run {
	struct sk_buff *skb;	    /* or NULL */
	struct tw_ulp_queue *queue; /* NULL if no more can join */
	u32 link_bytes, header_bytes, segment_bytes, frames, next_seq;
	u8 flags; /* of its records */
};

/* The driver's place in a ring. */
struct tw_follower {
	const struct tw_slot *ring;
	u64 position; /* the first slot of the next frame */
	u64 *shown;   /* where stacks see it */
};

/* Written only by NAPI, and by open and stop while NAPI is off. */
struct tw_rx {
	struct napi_struct napi;
	struct tw_follower main;
	u64 awaited;		   /* the slot that an interrupt was asked for */
	struct hrtimer poller;	   /* stands in for the interrupt, if that is absent or held off */
	u32 hold_off_us;	   /* ethtool's rx-usecs, written under RTNL */
	struct list_head lanes;	   /* RCU: stacks' own rings. lanes.c changes it. */
	struct hrtimer lane_timer; /* they raise no interrupt */
	u64 lanes_moved_at;
	u64 foreign_position; /* counts the slots that have gone by TW_FOREIGN_LANE() */
	u32 starts;
	struct tw_ulp_run run;
	u64 packets, bytes, multicast;
	u64 claimed, backlogged, backlog_full, reflections;
	u64 aborted, bad_fcs, overflows, bad_length, lapped, no_memory, withheld, bad_checksum;
	u64 partial, leased;
};

/* Guarded by the transmit queue's lock. */
struct tw_tx {
	u8 __iomem *memory;
	u32 start; /* of the port's memory within BAR 2 */
	u32 port_bytes;
	u32 own_bytes;
	u32 head;     /* just past the newest record */
	u16 cookie;   /* of the newest record */
	u16 finished; /* the newest cookie that the card has reported */
	u16 report;
	u16 starts[TW_TX_RECORDS]; /* by cookie */
	struct hrtimer waiter;	   /* runs while the queue is stopped */
	u32 wait_ns;
	u64 packets, bytes, dropped, stalls, timeouts, for_stacks, unstamped;
};

/* See capture.c. */
struct tw_capture {
	unsigned int users;
	u64 received; /* NAPI's: good frames from the cable, whoever they were for */
	u64 sent;     /* guarded by the transmit queue's lock: stacks' frames, while it has users */
	atomic64_t no_memory;
};

struct tw_port {
	struct tw_card *card;
	struct net_device *netdev;
	unsigned int number; /* on the card */
	unsigned int index;  /* on the board */
	bool running;
	bool has_ate;
	u32 flags;
	u32 line_mode; /* the bits of MODE that the driver leaves as it found them */
	struct tw_board_port *board;
	struct tw_rx rx;
	struct tw_tx tx;
	struct tw_capture capture;
	struct tw_dma ring;
	struct tw_steering *steering;
	struct tw_ulp_counts __percpu *ulp_counts;
	struct delayed_work link_work;

	/* Written under the leases' lock. */
	struct hlist_head leases; /* RCU */
	unsigned int claims_on_main;

	/* Guarded by the card's lock. */
	DECLARE_BITMAP(lent_pages, TW_PORT_TX_MAX / PAGE_SIZE);
	DECLARE_BITMAP(lent_reports, TW_PORT_REPORTS);
	struct tw_endpoint *ate_owner[TW_ATE_IDS];
};

struct tw_i2c {
	struct i2c_adapter adapter;
	struct i2c_algo_bit_data bits;
	struct mutex lock; /* all buses share the clock, so one adapter serves them in turn */
	unsigned int bus;
	u32 pins;
};

struct tw_clock {
	struct ptp_clock_info info;
	struct ptp_clock *device; /* NULL if Linux has given it none */
	int index;		  /* the device's, or -1 */
	u32 rate;
	spinlock_t lock; /* guards the counter's registers and `recent` */
	u64 recent;
	struct delayed_work refresh;
};

struct tw_market {
	u8 __iomem *registers; /* NULL if the card has no such engine */
	unsigned int channels;
	unsigned long lent; /* a bit a channel */
};

struct tw_card {
	struct kref refs;
	unsigned int number; /* until it is `gone` */
	struct pci_dev *pdev;
	u8 __iomem *registers;
	u8 __iomem *memory;
	u8 __iomem *engines;	   /* BAR 1, or NULL */
	struct tw_ulp_engine *ulp; /* NULL if the card has none */
	phys_addr_t registers_at, memory_at;
	u32 register_bytes;
	struct tw_window logic_registers, logic_memory, extra_memory;
	spinlock_t lock;
	bool gone;			 /* the driver has let go of the device */
	bool vanished;			 /* the device has stopped answering */
	bool translated;		 /* by an IOMMU, which iommu=pt is not */
	int irq;			 /* 0 for none */
	struct work_struct give_up_work; /* once it has vanished */
	u32 abilities;
	u32 build_time;
	char serial[TW_EEPROM_SERIAL_BYTES + 1];
	struct tw_dma done;
	struct page *blank; /* takes the place of registers in mappings, once the card is gone */
	struct tw_raw_state *raw_state; /* a page, written under RTNL */
	struct tw_market market;
	struct tw_i2c i2c;
	struct tw_clock clock;
	unsigned int port_count;
	struct tw_port ports[TW_CARD_PORTS];
};

static inline void tw_write(struct tw_card *card, u32 reg, u32 value)
{
	writel(value, card->registers + reg);
}

static inline u16 *tw_done_slot(struct tw_card *card, unsigned int report)
{
	return (u16 *)card->done.memory + report;
}

static inline struct tw_port *tw_netdev_port(const struct net_device *netdev)
{
	return *(struct tw_port **)netdev_priv(netdev);
}

/* A whole frame, still in the ring. */
struct tw_frame {
	const struct tw_slot *ring;
	struct tw_lane *lane; /* NULL on the main ring */
	u64 position;
	u32 slots;
	u32 bytes;   /* with the FCS */
	u64 trailer; /* of its last slot */
};

static inline const struct tw_slot *tw_frame_slot(const struct tw_frame *frame, s64 slot)
{
	return &frame->ring[(frame->position + slot) % TW_RING_SLOTS];
}

static inline u8 tw_position_lap(u64 position)
{
	return (u8)(position / TW_RING_SLOTS);
}

/*
 * Whether what has been read of a frame can be trusted. The card writes data before trailers, so
 * only the slot before the frame can show that the card has not begun to overwrite it.
 */
static inline bool tw_rx_intact(const struct tw_frame *frame)
{
	dma_rmb();
	return tw_trailer_lap(READ_ONCE(tw_frame_slot(frame, -1)->trailer)) ==
	       tw_position_lap(frame->position - 1);
}

/* pci.c */
int tw_pci_init(void);
void tw_pci_exit(void);
u32 tw_read(struct tw_card *card, u32 reg);
void tw_write_address(struct tw_card *card, u32 reg_low, u32 reg_high, dma_addr_t address);
bool tw_dma_bounces(struct tw_card *card, dma_addr_t bus);
int tw_dma_map(struct tw_card *card, struct tw_dma *dma, size_t bytes);
void tw_dma_unmap(struct tw_card *card, struct tw_dma *dma);
void tw_dma_free(struct tw_dma *dma);
u8 __iomem *tw_card_engine(struct tw_card *card, u32 id, u32 revision);
void tw_card_put(struct tw_card *card);

/* i2c.c */
int tw_i2c_add(struct tw_card *card);
void tw_i2c_remove(struct tw_card *card);
int tw_eeprom_read(struct tw_card *card, u8 offset, void *to, u16 bytes);
void tw_transceiver_enable(struct tw_port *port, bool on);
int tw_transceiver_read(struct tw_port *port, u8 address, u8 page, u8 offset, void *to, u16 bytes);

/* departure.c */
void tw_port_evict(struct tw_port *port);
void tw_port_warn_datagrams(struct tw_port *port);
void tw_card_leave_stacks(struct tw_card *card);
void tw_card_give_up(struct work_struct *work);

/* clock.c */
void tw_clock_add(struct tw_card *card);
void tw_clock_remove(struct tw_card *card);

/* netdev.c */
int tw_netdev_add(struct tw_port *port, const u8 *mac);
void tw_netdev_remove(struct tw_port *port);
struct tw_port *tw_port_of(const struct net_device *netdev);
void tw_port_set_flags(struct tw_port *port, u32 flags);

/* rx.c */
void tw_rx_init(struct tw_port *port);
void tw_rx_start(struct tw_port *port);
void tw_rx_stop(struct tw_port *port);
irqreturn_t tw_rx_interrupt(int irq, void *data);
void tw_rx_read(const struct tw_frame *frame, u32 skip, u8 *to, u32 bytes);
void tw_rx_catch_up(struct tw_port *port, u64 position);
void tw_rx_attach(struct tw_port *port, struct tw_lane *lane, const struct tw_slot *ring);
void tw_rx_detach(struct tw_port *port, struct tw_lane *lane);
void tw_rx_pass(struct tw_port *port, const struct tw_lane *lane, u64 position);
int tw_rx_inject(struct tw_port *port, const void *frame, u32 bytes);

/* lanes.c */
void tw_lanes_changed(void);

/* tx.c */
void tw_tx_init(struct tw_port *port);
void tw_tx_start(struct tw_port *port);
void tw_tx_stop(struct tw_port *port);
unsigned int tw_tx_max_mtu(const struct tw_port *port);
netdev_tx_t tw_tx_frame(struct sk_buff *skb, struct net_device *netdev);
void tw_tx_timeout(struct net_device *netdev, unsigned int queue);
int tw_tx_for_stack(struct tw_port *port, const void *record, u32 bytes);

/* ethtool.c */
struct tw_counter {
	const char *name;
	u32 offset;
};

extern const struct ethtool_ops tw_ethtool_ops;

#endif
