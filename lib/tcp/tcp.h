/* SPDX-License-Identifier: MIT */
/*
 * The TCP core: one connection, with no I/O, clock or allocator of its own. Segments and the time
 * go in; segments and a deadline come out. docs/tcp.md describes its behaviour.
 *
 * The caller serialises all calls. Each call that takes an io first settles what fast.h has noted;
 * the queries cannot, and answer as of the last such call. After any call with an io, look again
 * at the deadline, the state and the receive stream.
 *
 * Input, settle, sent, write, commit, advertise and set_quickack leave their output for
 * tw_tcp_flush(), so that a batch costs one ACK. The other calls leave nothing to flush.
 */
#ifndef TW_TCP_TCP_H
#define TW_TCP_TCP_H

#include <sys/types.h>

#include "buf/stream.h"
#include "tcp/counters.h"
#include "tcp/state.h"
#include "wire/segment.h"
#include "wire/siphash.h"

#define TW_TCP_NEVER (~0ULL)

#define TW_TCP_FIRST_LIMIT TW_KIB(128) /* of a buffer that grows with need */
#define TW_TCP_MIN_LIMIT   TW_KIB(1)
#define TW_TCP_MAX_LIMIT   TW_MIB(3)

/* The world, as one call sees it. */
struct tw_tcp_io {
	uint64_t now; /* microseconds; never goes back */
	const struct tw_pool *pool;
	struct tw_stream *rx; /* this connection's receive stream */
	struct tw_tcp_counters *counters;
	/*
	 * Sends a segment, whose spans last only for the call. A frame that cannot leave is simply
	 * lost. It may use the queries, but no call that takes an io.
	 */
	void (*emit)(void *context, const struct tw_segment *segment);
	void *context;
	bool thrifty; /* receiving keeps to tw_tcp_may_store() */
	/* user_timeout measures silence alone: a shut window may last, and the first SYN may not.
	 */
	bool times_silence;
};

struct tw_tcp_config {
	uint32_t mss;	     /* the route's MTU less 40, or TCP_MAXSEG if that is less */
	uint32_t send_limit; /* bytes of payload, clamped to the range above; 0 grows with need */
	uint32_t receive_limit; /* likewise */
	uint32_t user_timeout;	/* milliseconds; 0 for none */
	uint32_t keep_idle;	/* seconds; 0 for no keep-alive */
	uint32_t keep_interval;
	uint32_t keep_count;
	bool nodelay;
	bool cork;
	bool cubic; /* or else NewReno */

	/* These count only at the opening. */
	uint32_t isn; /* see tw_tcp_choose_numbers(), for this and the next */
	uint32_t ts_offset;
	bool delegated; /* somebody else, such as ATE, sends all new data: no timestamps or ECN */
	bool timestamps;
	bool sack;
	bool unscaled; /* neither offer window scaling nor agree to it */
	bool ecn;      /* ask for it when connecting, or agree to it when accepting */
	bool recycled; /* *tcp is all 0, or was a connection whose send stream holds no chunk */
};

/* Opening. Connect and accept overwrite *tcp, which must be closed. */

/*
 * Sets an `isn` that outsiders cannot guess (RFC 6528 3), and a `ts_offset` that hides our clock
 * (RFC 7323 7.1) and keeps it rising from one use of a tuple to the next.
 */
void tw_tcp_choose_numbers(struct tw_tcp_config *config, const struct tw_siphash_key *key,
			   const struct tw_tuple *tuple, uint64_t now);

/* Emits the SYN. */
void tw_tcp_connect(struct tw_tcp *tcp, const struct tw_tcp_io *io,
		    const struct tw_tcp_config *config);

/* Whether a segment that reached a listener asks for a connection (RFC 9293 3.10.7.2). */
static inline bool tw_tcp_is_request(const struct tw_segment *segment)
{
	return (segment->flags & (TW_TCP_SYN | TW_TCP_ACK | TW_TCP_RST | TW_TCP_FIN)) == TW_TCP_SYN;
}

/* Answers such a segment with SYN-ACK, and enters SYN-RECEIVED. */
void tw_tcp_accept(struct tw_tcp *tcp, const struct tw_tcp_io *io,
		   const struct tw_tcp_config *config, const struct tw_segment *syn);

/* SYN cookies (RFC 4987 3.6). One is good for a period at least, and for two at most. */
#define TW_TCP_COOKIE_PERIOD (1ULL << 26)

/* Answers a request and remembers nothing. config->isn and io->rx are not used. */
void tw_tcp_send_cookie(const struct tw_tcp_io *io, const struct tw_tcp_config *config,
			const struct tw_siphash_key *key, const struct tw_tuple *tuple,
			const struct tw_segment *syn);

/* Whether `ack` returns a cookie. If so, *syn is what is known of the request. */
bool tw_tcp_check_cookie(const struct tw_siphash_key *key, const struct tw_tuple *tuple,
			 uint64_t now, const struct tw_segment *ack, struct tw_segment *syn);

/* Enters SYN-RECEIVED from what that gave, and emits nothing. Pass `ack` to tw_tcp_input() next. */
void tw_tcp_accept_cookie(struct tw_tcp *tcp, const struct tw_tcp_io *io,
			  const struct tw_tcp_config *config, const struct tw_segment *syn);

/* The RST for a segment that has no connection (RFC 9293 3.10.7.1). False if none is due. */
bool tw_tcp_reset_for(const struct tw_segment *segment, struct tw_segment *reset);

/* Applies what can change after the opening. A lower MSS resends what no longer fits. */
void tw_tcp_reconfigure(struct tw_tcp *tcp, const struct tw_tcp_io *io,
			const struct tw_tcp_config *config);

/* Receiving. */

/*
 * A relay can empty a receive stream only into a send stream, so it is stuck for good once receive
 * streams have every chunk. Whether they may take `count` more, and leave a sixteenth of the pool.
 */
static inline bool tw_tcp_may_store(const struct tw_pool *pool, uint32_t count)
{
	return tw_pool_used(pool) + count + pool->chunks / 16 < pool->chunks;
}

/*
 * Takes a parsed segment; only resets, SYN-ACKs and the ACKs around a hole or of a duplicate are
 * emitted at once. Returns false in one case: a new SYN has ended TIME-WAIT, and should now go to
 * the listener.
 */
bool tw_tcp_input(struct tw_tcp *tcp, const struct tw_tcp_io *io, const struct tw_segment *segment);

/* Takes an ICMP error that quotes this connection. Emits nothing. */
void tw_tcp_input_icmp(struct tw_tcp *tcp, const struct tw_tcp_io *io, const struct tw_icmp *icmp);

/* TCP_QUICKACK. As in Linux it is a nudge: the traffic can change the mode again. */
void tw_tcp_set_quickack(struct tw_tcp *tcp, const struct tw_tcp_io *io, bool quick);

/* Does the work that tw_tcp_took() noted. Emits nothing. */
void tw_tcp_settle(struct tw_tcp *tcp, const struct tw_tcp_io *io);

/* Emits the retransmissions, data and ACK that are due. */
void tw_tcp_flush(struct tw_tcp *tcp, const struct tw_tcp_io *io);

/* False if tw_tcp_flush() would do nothing. */
static inline bool tw_tcp_wants_flush(const struct tw_tcp *tcp)
{
	return tcp->due || tcp->noted;
}

/* A reader has moved the receive stream's head: trims it, and reopens the window. */
void tw_tcp_consumed(struct tw_tcp *tcp, const struct tw_tcp_io *io);

/* Sending. */

/* Bytes written and not acknowledged, sent or not. */
static inline size_t tw_tcp_queued(const struct tw_tcp *tcp)
{
	return tcp->tx.tail - tcp->tx.head;
}

/* How much the send buffer's limit lets tw_tcp_write() take. */
static inline size_t tw_tcp_send_room(const struct tw_tcp *tcp)
{
	size_t queued = tw_tcp_queued(tcp);

	return queued < tcp->send_limit ? tcp->send_limit - queued : 0;
}

/* Whether the handshake is over and the sending side is still open. */
static inline bool tw_tcp_can_send(const struct tw_tcp *tcp)
{
	return tcp->state == TW_TCP_ESTABLISHED || tcp->state == TW_TCP_CLOSE_WAIT;
}

static inline bool tw_tcp_has_room(const struct tw_tcp *tcp)
{
	return 3 * tw_tcp_queued(tcp) <= 2 * (size_t)tcp->send_limit;
}

/* POLLOUT by Linux's rule: the connection can send, and a third of the buffer is free. */
static inline bool tw_tcp_writable(const struct tw_tcp *tcp)
{
	return tw_tcp_can_send(tcp) && tw_tcp_has_room(tcp);
}

/*
 * Queues bytes, also during the handshake. Returns how many, or if none could be taken: -EAGAIN
 * (the buffer is full), -ENOBUFS (the pool is empty) or -EPIPE (shut down or closed).
 */
ssize_t tw_tcp_write(struct tw_tcp *tcp, const struct tw_tcp_io *io, const void *data,
		     size_t length);

/*
 * The same with no copy: finds room for up to `length` bytes in one run, and fails likewise. The
 * room stays the writer's, even if the connection closes, until tw_tcp_commit() queues its first
 * `length` bytes. That must come before any other write or shutdown.
 */
ssize_t tw_tcp_reserve(struct tw_tcp *tcp, const struct tw_tcp_io *io, size_t length, void **room);
void tw_tcp_commit(struct tw_tcp *tcp, const struct tw_tcp_io *io, size_t length);

/* MSG_MORE, for the writes that follow: a short segment waits as it does for the cork. */
static inline void tw_tcp_set_more(struct tw_tcp *tcp, bool more)
{
	tcp->more = more;
}

/* Emits what the windows, Nagle and the cork allow. */
void tw_tcp_push(struct tw_tcp *tcp, const struct tw_tcp_io *io);
/* And, this once, what the cork or MSG_MORE is holding back. */
void tw_tcp_push_held(struct tw_tcp *tcp, const struct tw_tcp_io *io);

/*
 * Somebody else has sent these bytes at tw_tcp_next_seq(): keeps them for retransmission, whatever
 * the limits and windows say. With no chunk to be had, they count as unknown. Emits nothing.
 *
 * Returns 0, or -EINVAL with nothing changed unless tw_tcp_can_send() and no written byte is
 * unsent.
 */
int tw_tcp_sent(struct tw_tcp *tcp, const struct tw_tcp_io *io, const void *data, size_t length);

/*
 * The same for a segment that tw_tcp_may_send() allowed. It bore tw_tcp_fast_ack() and
 * tw_tcp_fast_window() as they stand, so make no other call between reading those and this one.
 */
void tw_tcp_sent_fast(struct tw_tcp *tcp, const struct tw_tcp_io *io, const void *data,
		      uint32_t length);

/* The earliest of the timers that that can have started. */
static inline uint64_t tw_tcp_sent_deadline(const struct tw_tcp *tcp)
{
	uint64_t loss = tcp->timers[TW_TCP_TIMER_LOSS], last = tcp->timers[TW_TCP_TIMER_RETRANSMIT];

	return loss - 1 < last ? loss : last;
}

/*
 * As tw_tcp_sent(), for bytes whose content is not known. If the peer turns out to need them, the
 * connection is reset with ECONNABORTED.
 */
int tw_tcp_sent_unknown(struct tw_tcp *tcp, const struct tw_tcp_io *io, size_t length);

/* Some of those have turned up. What has been acknowledged meanwhile, or is known, is ignored. */
void tw_tcp_learn(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq, const void *data,
		  size_t length);

/*
 * Delegated connections. The core refuses an ACK beyond tw_tcp_next_seq(), so report what the
 * engine has sent before passing one in, and before shutting down or closing.
 */

static inline uint32_t tw_tcp_next_seq(const struct tw_tcp *tcp)
{
	return tcp->snd_nxt;
}

static inline uint32_t tw_tcp_ack_number(const struct tw_tcp *tcp)
{
	return tcp->rcv_nxt;
}

/*
 * The window field, in host order, to go with tw_tcp_ack_number(). It binds us from now on, but
 * the peer is not assumed to have seen it: an ACK or window update that is due still comes.
 */
uint16_t tw_tcp_advertise(struct tw_tcp *tcp, const struct tw_tcp_io *io);

/* The sequence number that new data must not pass: the peer's window or ours, whichever is less. */
uint32_t tw_tcp_send_limit(const struct tw_tcp *tcp);

/* Whether an emitted segment is an ACK that the engine can send, but for any SACK blocks. */
static inline bool tw_tcp_is_plain_ack(const struct tw_tcp *tcp, const struct tw_segment *segment)
{
	return segment->flags == TW_TCP_ACK && !segment->length && segment->seq == tcp->snd_nxt &&
	       tw_tcp_can_send(tcp);
}

/* Closing. A connection that reaches CLOSED holds no chunk, apart from unread bytes in rx. */

/* Sends FIN after the queued data. In SYN-SENT it gives up, with no error. */
void tw_tcp_shutdown(struct tw_tcp *tcp, const struct tw_tcp_io *io);

/* In SYN-SENT: the handshake goes on, and only then does a shutdown or a close take effect. */
static inline void tw_tcp_end_later(struct tw_tcp *tcp, bool closing)
{
	tcp->fin_queued = true;
	tcp->orphan = tcp->deaf = closing;
}

/* After tw_tcp_shutdown(), if the reading side is shut too: more data resets the connection. */
static inline void tw_tcp_refuse_data(struct tw_tcp *tcp)
{
	tcp->deaf = true;
}

/*
 * The program has gone, in whatever state: clears rx and shuts down. Resets instead if data is
 * unread, or when more arrives. The connection then reaches CLOSED in bounded time unless the peer
 * keeps taking data.
 */
void tw_tcp_close(struct tw_tcp *tcp, const struct tw_tcp_io *io);

/* Enters CLOSED now, with RST if the peer is owed one. `error` is a positive errno, or 0. */
void tw_tcp_abort(struct tw_tcp *tcp, const struct tw_tcp_io *io, int error);

/*
 * After a caller has died in the middle of any call, these included. Neither emits. The receive
 * stream is the caller's to mend and to keep.
 */

/* Before the pool is rebuilt: disowns every chunk but those of the bytes to send. */
void tw_tcp_mend(struct tw_tcp *tcp);
/* While it is being rebuilt, for every connection. */
void tw_tcp_keep(const struct tw_tcp *tcp, const struct tw_pool *pool);
/* Afterwards: goes on from where the streams stand. The next flush resends what is in flight. */
void tw_tcp_resume(struct tw_tcp *tcp, const struct tw_tcp_io *io);

/* The bytes of a fast send that died between tw_tcp_ringing() and its copy, or 0. */
uint32_t tw_tcp_unkept(const struct tw_tcp *tcp);

/* Time. */

/* Near enough to a millisecond for timestamps (RFC 7323 5.4), and it takes no division. */
#define TW_TCP_TICK_SHIFT 10

static inline uint32_t tw_tcp_ticks(uint64_t now)
{
	return now >> TW_TCP_TICK_SHIFT;
}

/* TSval */
static inline uint32_t tw_tcp_timestamp(const struct tw_tcp *tcp, uint64_t now)
{
	return tw_tcp_ticks(now) + tcp->ts_offset;
}

/* When tw_tcp_run_timers() is next needed, or TW_TCP_NEVER. */
static inline uint64_t tw_tcp_deadline(const struct tw_tcp *tcp)
{
	uint64_t before = TW_TCP_NEVER - 1;

	/* Taking one off turns a stopped timer into the latest of all. */
#pragma GCC unroll 8
	for (int timer = 0; timer < TW_TCP_TIMERS; timer++)
		if (tcp->timers[timer] - 1 < before)
			before = tcp->timers[timer] - 1;
	return before + 1;
}

/* Runs the timers that have expired, each once however late. Early calls do no harm. */
void tw_tcp_run_timers(struct tw_tcp *tcp, const struct tw_tcp_io *io);

/* Queries. */

static inline enum tw_tcp_state tw_tcp_state(const struct tw_tcp *tcp)
{
	return (enum tw_tcp_state)tcp->state;
}

/* As RFC 9293 spells it: "FIN-WAIT-1". */
const char *tw_tcp_state_name(enum tw_tcp_state state);

static inline bool tw_tcp_was_established(const struct tw_tcp *tcp)
{
	return tcp->was_established;
}

static inline bool tw_tcp_fin_received(const struct tw_tcp *tcp)
{
	return tcp->fin_received;
}

/* Nothing more will be added to the receive stream. */
static inline bool tw_tcp_rx_ended(const struct tw_tcp *tcp)
{
	return tcp->fin_received || tcp->state == TW_TCP_CLOSED;
}

/* Why it closed, as SO_ERROR gives it: a positive errno, or 0. */
static inline int tw_tcp_error(const struct tw_tcp *tcp)
{
	return tcp->error;
}

/* A time-out has gone unanswered, so the next hop is in doubt (RFC 1122 3.3.1.4). */
static inline bool tw_tcp_timing_out(const struct tw_tcp *tcp)
{
	return tcp->retries && tcp->timers[TW_TCP_TIMER_RETRANSMIT];
}

/* Sizes in bytes, times in microseconds. */
struct tw_tcp_stats {
	uint64_t bytes_sent; /* each counted once */
	uint64_t bytes_acked;
	uint64_t bytes_received;
	uint32_t in_flight;
	uint32_t unsent;
	uint32_t retransmits;
	uint32_t mss;
	uint32_t rtt;
	uint32_t rtt_variation;
	uint32_t rto; /* backed off */
	uint32_t cwnd;
	uint32_t ssthresh;
	uint32_t send_window;
	uint32_t receive_window;
	uint32_t send_buffer; /* the limits as they stand */
	uint32_t receive_buffer;
	uint32_t sacked;
	uint32_t lost;
	uint32_t ts_recent;
	uint8_t send_scale;
	uint8_t receive_scale;
	bool timestamps;
	bool sack;
	bool ecn;
	bool cubic;
};

void tw_tcp_stats(const struct tw_tcp *tcp, struct tw_tcp_stats *stats);

#endif
