/* SPDX-License-Identifier: MIT */
/*
 * Everything that a stack remembers. It all lies in the arena, which each process maps at an
 * address of its own, so it holds numbers in place of pointers; 0 is "none", and all zero is a new
 * stack. Unless a comment says otherwise, a field changes only under the stack's lock.
 */
#ifndef TW_STACK_STATE_H
#define TW_STACK_STATE_H

#include "card/registers.h"
#include "port/engine.h"
#include "port/ring.h"
#include "port/tx.h"
#include "stack/counters.h"
#include "tcp/tcp.h"
#include "uapi/group.h"
#include "uapi/socket.h"
#include "wire/parse.h"

enum tw_role {
	TW_ROLE_FREE,
	TW_ROLE_OFFERED, /* to the module, for a socket that it may adopt */
	TW_ROLE_CONNECTION,
	TW_ROLE_LISTENER,
	TW_ROLE_DATAGRAM,
};

/* The record header and the frame's headers of a plain data segment. */
struct tw_template {
	uint8_t bytes[64];    /* any timestamps follow these */
	uint32_t hop_version; /* usable only while this is the board's */
	uint32_t ip_sum;      /* of the fields that never change */
	uint64_t tcp_sum;
};

/* The bytes that were in the last plain frame for a socket, and should be in the next. */
struct tw_expected {
	uint64_t link[2]; /* the Ethernet header, and the IP header up to its length */
	struct tw_tuple tuple;
	uint32_t kind;	  /* the fragment field, the TTL and the protocol */
	uint32_t version; /* good only while this is the stack's flow_version; never if 0 */
	uint8_t lane;	  /* for UDP a main ring's, and so the port's own number */
};

/* A socket's registration in the epoll set that shadows it. */
struct tw_member {
	uint64_t data;
	uint32_t events;
	int32_t fd;
	uint16_t next; /* in the set's ready list */
	uint16_t previous;
	bool queued;
};

struct tw_sock {
	struct tw_shared_socket shared;

	struct tw_tuple tuple; /* its key in the table */
	uint16_t index;
	uint16_t next; /* in its bucket of the table, or in the free list */
	uint16_t next_deferred;
	uint16_t listener; /* of a connection that has not been accepted */
	uint16_t heap_at;
	uint16_t news;	    /* poll events to announce */
	uint16_t readiness; /* as last published, leaving data aside */
	uint8_t role;
	uint8_t protocol;
	bool in_table;
	uint8_t deferred;  /* TW_DEFER_ bits */
	bool flowing;	   /* the last segment that was queued had no PSH */
	uint8_t glances;   /* that have ended at it */
	bool consumed;	   /* a reader has moved the head of rx */
	bool adopted;	   /* a kernel socket has this slot */
	bool embryo;	   /* a listener's child that is still in its handshake */
	bool ending;	   /* the core has been told to shut down */
	bool orphaned;	   /* or to close */
	bool flow_over;	   /* the module has been told */
	bool has_ate;	   /* it holds the id in shared.ate_id */
	bool reserved;	   /* see TW_CALL_RESERVE */
	bool starved;	   /* a write found the pool empty; try again at wake_at */
	bool delegating;   /* the program has been given a header to send; see stack/delegate.c */
	bool placed;	   /* a listener that has been waited on, and so stays in this stack */
	bool acked_early;  /* `early_ack` counts */
	uint16_t stamping; /* a connection's TW_STAMP_ bits, as last followed */
	uint32_t serial;  /* tells it from others that had the slot, and changes with its options */
	uint32_t embryos; /* of a listener */
	uint64_t timer_at;
	uint64_t wake_at; /* a timer that is not the core's; 0 if none */
	union {
		uint64_t pulled_at;	/* when bytes last came from the module */
		uint64_t arrive_at;	/* of an embryo that is kept for TCP_DEFER_ACCEPT */
		uint64_t cookies_until; /* of a listener: none that it sent is good after this */
	};
	uint64_t released_at;
	uint32_t early_ack; /* of bytes that the program has sent and not yet reported */
	struct tw_hop hop;
	struct tw_addr hop_to;
	struct tw_member member;

	struct tw_template template __attribute__((aligned(64)));
	struct tw_expected expected;
	struct tw_tcp tcp __attribute__((aligned(64)));
} __attribute__((aligned(TW_SOCKET_BYTES)));

_Static_assert(sizeof(struct tw_sock) == TW_SOCKET_BYTES, "a socket fills its slot");

/* A UDP socket has no use for the end of `tcp`, and keeps this there, just before its groups. */
struct tw_udp {
	uint8_t headers[52]; /* of a record for `hop_to` and `to_port`, up to an empty payload */
	uint16_t ip_sum;     /* of those headers */
	uint16_t udp_sum;
	__be16 to_port; /* 0 while there are none */
	uint16_t next_in_groups;
	uint32_t group_changes; /* as last seen */
	bool in_groups;
} __attribute__((may_alias));

#define TW_SOCKET_UDP (TW_SOCKET_GROUPS - sizeof(struct tw_udp))

_Static_assert(offsetof(struct tw_sock, tcp) + 128 <= TW_SOCKET_UDP, "its `tcp` reads as closed");

static inline struct tw_udp *tw_udp_of(const struct tw_sock *sock)
{
	return (struct tw_udp *)((uint8_t *)sock + TW_SOCKET_UDP);
}

enum tw_ate_phase {
	TW_ATE_HANDSHAKE,
	TW_ATE_LIVE,
	TW_ATE_DRAINING, /* the gate is shut, and the program's last payloads are leaving */
	TW_ATE_STOPPING, /* waiting for the engine's sequence number to hold still */
};

/* The side of a connection that the engine sends for. stack/ate.c explains. */
struct tw_ate {
	struct tw_engine engine;
	uint8_t phase;
	uint32_t rung_bytes;  /* of `staged`, from its head: given to the engine */
	uint32_t rung_count;  /* records */
	uint32_t unreflected; /* their payloads' bytes */
	uint32_t unseen;      /* at most so many of those have left in gaps */
	uint32_t missing;     /* bytes of gaps whose reflections may yet come */
	uint32_t watched_seq; /* the engine's, at the last look */
	bool watched_ahead;   /* of the reflections */
	uint16_t cookie;      /* of the last payload rung from the stack's loan */
	uint32_t last_seq;    /* as last read from the engine, while stopping */
	uint32_t last_ack;    /* on the last ACK that we had it send */
	uint64_t rung_to;     /* the position at which rung_bytes end, for recovery */
	uint64_t read_at;
	uint64_t progress_at;
	uint64_t gap_at;
	uint64_t watch_at;
	uint64_t host_bytes; /* known to have left; the rest of the stream is logic's */
	struct tw_stream staged;
};

struct tw_set {
	uint32_t generation;
	uint16_t first; /* of the members that may be ready */
	uint16_t last;
	bool used;
	bool live; /* it may shadow sockets */
};

struct tw_sender {
	struct tw_tx tx;
	uint64_t used_at;
	uint64_t stalled_since; /* 0 unless the card is keeping it waiting */
	uint64_t borrow_at;	/* after a refusal, not before this */
} __attribute__((aligned(128)));

/* A next hop for a socket that sends to many places. */
struct tw_cached_hop {
	uint32_t serial;
	struct tw_addr to;
	struct tw_hop hop;
};

/* A step that must happen exactly once, and that the socket does not show to be under way. */
enum tw_step {
	TW_STEP_NONE,
	TW_STEP_PULL,	/* TW_CALL_PULL's bytes go into the stream, from `position` on */
	TW_STEP_ARRIVE, /* the socket goes into its listener's queue, at `position` */
	TW_STEP_RING,	/* the payload that ends at `position` of `staged` goes to the engine */
};

/* What the lock's holder is in the middle of doing to the socket that it is changing. */
struct tw_intent {
	uint64_t position;
	uint32_t step;
	uint16_t cookie; /* of the record to be rung */
	uint16_t length; /* of its payload */
	bool by_module;	 /* in place of the doorbell */
	bool in_doubt;	 /* a recovery has begun to find out whether it was rung */
};

#define TW_TABLE_BITS	 16
#define TW_GROUP_BUCKETS 1024
#define TW_CACHED_HOPS	 1024

struct tw_stack {
	struct tw_arena arena;

	/* Read without the lock by threads that spin. */
	uint32_t changes __attribute__((aligned(TW_ARENA_PRIVATE))); /* counts announcements */
	uint32_t deferred; /* the first socket that has work put off */
	uint32_t polled;   /* mask of the lanes whose rings are worth reading */

	uint32_t changing; /* the socket that the lock's holder may have left half changed */
	uint64_t now;
	uint64_t table_key;
	uint32_t ports_used;
	uint32_t high_water; /* no socket has a greater index */
	uint32_t first_free;
	uint32_t timer_count;
	uint32_t serials;
	uint32_t flow_version; /* changes when any frame may belong to another socket than before */
	bool keeping;	       /* the lock's holder is the keeper */
	bool keyed;
	bool for_groups;     /* it was made to keep SO_REUSEPORT listeners apart */
	bool plain_headers;  /* its programs build TCP headers, which have no options */
	uint32_t frame_tick; /* of `frame` */
	struct tw_intent intent;
	struct tw_siphash_key key;

	struct tw_stack_counters counters;
	struct tw_tcp_counters tcp_counters;
	uint64_t refusals[TW_REFUSAL_LIMIT];

	struct tw_sender senders[TW_MAX_PORTS];
	struct tw_set sets[TW_MAX_SETS];
	uint8_t frame[TW_FRAME_MAX] __attribute__((aligned(64))); /* the one being parsed */
	struct tw_cached_hop hops[TW_CACHED_HOPS];
	uint16_t table[1 << TW_TABLE_BITS];
	uint16_t expecting[1 << TW_TABLE_BITS]; /* by tuple: a socket that may expect the frame */
	uint16_t groups[TW_GROUP_BUCKETS];	/* UDP sockets that hear groups, by port */
	uint16_t timers[TW_MAX_SOCKETS];	/* a heap by timer_at, from entry 1 */
	struct tw_pool_state pool;
	struct tw_ate ates[TW_MAX_PORTS][TW_ATE_IDS];
};

_Static_assert(sizeof(struct tw_stack) <= TW_ARENA_SOCKETS, "the sockets follow");

#endif
