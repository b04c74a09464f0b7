/* SPDX-License-Identifier: MIT */
/*
 * Everything that a context remembers. It is private to one process, so unlike a preloaded stack's
 * arena it holds pointers, and needs no recovery. What the API calls a stream is an endpoint here,
 * since a stream is already a queue of bytes.
 */
#ifndef TW_NATIVE_STATE_H
#define TW_NATIVE_STATE_H

#include <pthread.h>

#include "native/counters.h"
#include "native/public.h"
#include "port/ring.h"
#include "tcp/time_wait.h"
#include "wire/parse.h"
#include "wire/plain.h"

#define TW_NEVER_DUE TW_TCP_NEVER

enum tw_endpoint_kind {
	TW_ENDPOINT_FREE,
	TW_ENDPOINT_CONNECTION,
	TW_ENDPOINT_REQUEST, /* a SYN that a transparent listener has not answered */
	TW_ENDPOINT_LISTENER,
	TW_ENDPOINT_UDP,
};

/* What a connection has only while it is busy; see native/body.h. */
struct tw_body {
	struct tw_tcp tcp;
	struct tw_stream rx;
	struct tw_endpoint *owner; /* NULL while it is spare */
	struct tw_body *next_spare;
	struct tw_body *next; /* in the circle of them all */
	uint32_t reserved;    /* bytes of room that the program holds */
} __attribute__((aligned(64)));

/* A connection's headers up to its ports, behind the card's record header. */
struct tw_headers {
	struct tw_tx_record record;
	struct tw_eth_header eth;
	struct tw_ip_header ip;
	__be16 source_port;
	__be16 destination_port;
} __attribute__((packed, may_alias));

struct tw_listener {
	struct tickwire_options options;
	struct tw_endpoint *first; /* of those that wait to be accepted */
	struct tw_endpoint **last;
	uint32_t waiting;
	uint32_t embryos;
	uint64_t cookies_until; /* none that it sent is good after this */
};

struct tw_request {
	struct tickwire_options options;
	struct tw_segment syn;
};

struct tw_endpoint {
	struct tw_tuple tuple;
	uint32_t next;		/* the index of the next in its bucket, or of the next free one */
	tickwire_stream handle; /* 0 unless the program has it */
	struct tw_body *body;
	void *user;
	/* It stays in these two lists even when freed, and is passed over when its turn comes. */
	struct tw_endpoint *next_ready;
	struct tw_endpoint *next_pending;
	uint8_t news; /* events to report */
	uint8_t told; /* those that happen only once, and have */
	uint8_t kind;
	bool is_ready;
	bool is_pending;
	bool consumed; /* the head of rx has moved, and the core does not know */
	bool starved;  /* a send was cut short */

	struct tw_headers headers;
	uint16_t ip_sum; /* of the fields that never change */
	uint16_t tcp_sum;
	uint32_t hop_version; /* the destination's MAC is good while this is the context's */
	struct tw_device *device;

	uint64_t timer_at; /* TW_NEVER_DUE unless it is in one of the wheel's lists */
	struct tw_endpoint *timer_next;
	struct tw_endpoint **timer_link;
	/* An embryo's listener, or the request that a connection is being made for. */
	tickwire_stream parent;
	struct tw_endpoint *next_waiting;
	struct tw_claim *claim; /* NULL unless a card's port is kept for it */
	uint32_t index;
	uint8_t state; /* the core's, as last seen */
	bool in_grace; /* pending, but not until the program has had its first event */
	uint8_t error; /* a positive errno, with TICKWIRE_FAILED */
	bool in_table;
	bool embryo;
	bool waiting;	/* to be accepted */
	bool lingering; /* in the wheel's list for TIME-WAIT */

	union {
		/* A connection with no body: its struct tw_tcp, up to the table of chunks. */
		uint8_t parked[offsetof(struct tw_tcp, tx.chunks)];
		struct tw_tcp_remains remains; /* in place of that, while it lingers */
		struct tw_listener listener;
		struct tw_request request;
		struct tw_inbox *inbox;
	} __attribute__((aligned(64)));
};

_Static_assert(sizeof(struct tw_endpoint) == 768, "docs/native.md gives its size");

/* Local ports for connections come in blocks of this many, from the second on. */
#define TW_BLOCK_PORTS 1024
#define TW_BLOCKS      63

struct tw_known_hop {
	uint32_t version; /* it is good while this is the context's hop_version */
	struct tw_addr address;
	uint8_t mac[6];
};

struct tw_device {
	uint64_t mac; /* as the first six bytes of a word */
	struct tw_addr address;
	struct tw_addr
		broadcast; /* "any" in the two smallest subnets, which have none (RFC 3021) */
	uint32_t mtu;
	uint32_t offloads;
	uint32_t count; /* in `batch` */
	uint8_t number;
	uint8_t prefix;
	int fd;
	struct tw_headers headers; /* of a connection, but for addresses and ports */
	struct tw_card *card;	   /* NULL unless it is one, and then Linux is the host */
	struct tw_raw_tx *tx;	   /* the card's */
	struct tickwire_device_ops ops;
	void *self;
	uint64_t frames_in;
	uint64_t frames_out;
	uint64_t icmp_at; /* no error is sent before this */

	struct tw_known_hop last_hop; /* that a connection has looked up */
	uint32_t port_cursor;
	uint32_t block_count;
	uint8_t blocks[TW_BLOCKS];

	/* Empty between calls. */
	struct tickwire_outgoing batch[TICKWIRE_BURST] __attribute__((aligned(64)));
};

#define TW_WHEEL_SLOTS 4096

struct tw_wheel {
	uint64_t tick; /* all that was due before it has run */
	struct tw_endpoint *lingering;
	struct tw_endpoint **last_lingering;
	struct tw_endpoint *near[TW_WHEEL_SLOTS];
	struct tw_endpoint *far[TW_WHEEL_SLOTS];
};

/* The most that arrivals take between whole polls: a burst of 64 KiB frames from each device. */
#define TW_POLL_CHUNKS (5 * TICKWIRE_MAX_DEVICES * TICKWIRE_BURST)

/* Reasons why a call cannot simply begin. */
#define TW_GATE_SHARED	 0x01
#define TW_GATE_CALLBACK 0x02

/* A ring of the card that is being followed. */
struct tw_followed_ring {
	struct tw_lookout lookout; /* as of the last whole poll */
	struct tw_raw_rx *rx;
	struct tw_device *device;
	uint64_t frames; /* not yet added to the device's count */
};

struct tickwire_context {
	uint8_t gate;
	bool shared;
	bool only_cards; /* it is not shared, its devices are all cards, and it reads the TSC */
	uint8_t unsent;	 /* mask of the devices that have a batch */
	uint32_t hop_version; /* never 0 */
	uint32_t index_mask;
	uint32_t bucket_shift;
	struct tw_endpoint *endpoints; /* 0 is "none" */
	uint32_t *buckets;
	uint64_t table_key;

	struct tw_endpoint *ready; /* with news, in order */
	struct tw_endpoint **last_ready;
	struct tw_endpoint *pending; /* with work for the start of the next poll */
	struct tw_endpoint *current; /* the one that `io` is about */
	struct tw_tcp_io io;	     /* which also has the time */
	struct tw_pool pool;
	uint64_t easy_bytes; /* a chunk's, or 0 while `io` is thrifty */
	uint32_t plenty; /* with fewer chunks ever taken, a poll cannot take the senders' last */

	uint64_t chores_at;
	uint64_t chores_at_tsc;
	uint64_t tsc_scale; /* as in uapi/board.h; 0 if the TSC is not used */
	uint64_t tsc_base;
	uint64_t tsc_per_us;
	uint64_t (*clock)(void *data);
	void *clock_data;

	uint32_t device_count;
	struct tw_device *devices[TICKWIRE_MAX_DEVICES];
	struct tw_followed_ring rings[2 * TICKWIRE_MAX_DEVICES + 1]; /* ended by one with no `rx` */

	uint32_t max_streams;
	uint32_t high_water;
	uint32_t first_free;
	uint32_t body_count;
	uint64_t serial;
	struct tw_body *spare_bodies;
	struct tw_body *next_to_park;
	struct tw_claim *claims;
	struct tw_routes *routes;
	struct tw_neighbours *neighbours;
	struct tw_siphash_key key;
	uint64_t port_key;
	pthread_mutex_t mutex;

	struct tw_native_counters counters;
	struct tw_tcp_counters tcp_counters;
	uint64_t refusals[TW_REFUSAL_LIMIT];

	struct tw_endpoint stranger; /* through which a segment with no connection is answered */
	struct tw_wheel wheel;
	uint32_t bound[65536]; /* listeners and UDP streams, by port */
	struct tw_pool_state pool_state;
};

#endif
