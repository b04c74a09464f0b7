/* SPDX-License-Identifier: MIT */
/*
 * The path from a frame's arrival to the doorbell of its answer: no call and no division. The
 * rest of the core keeps `prediction`, `fast_flight` and `window_field` ready for it.
 *
 *	if (tw_tcp_predicted(tcp, header, length, tw_tcp_fast_stamped(tcp))) {
 *		verify the checksum
 *		commit the payload to the receive stream, or deliver it and tw_tcp_bypassed()
 *		tw_tcp_took(tcp, tw_tcp_note_of(header, tw_tcp_fast_stamped(tcp)), length);
 *	}
 *	if (tw_tcp_may_send(tcp, length)) {
 *		build a frame with tw_tcp_fast_seq(), _ack(), _window(), _ecn() and any _stamps()
 *		tw_tcp_ringing(tcp, length);
 *		ring the doorbell
 *		tw_tcp_sent_fast(tcp, io, data, length);
 *	}
 *
 * Any number of segments may be taken in a row. No timer runs for them until they are settled, so
 * tw_tcp_flush() must follow before long, whether or not anything was sent.
 */
#ifndef TW_TCP_FAST_H
#define TW_TCP_FAST_H

#include "tcp/tcp.h"

/* A header and the only option that the fast path knows. */
struct tw_tcp_stamped_header {
	struct tw_tcp_header tcp;
	struct tw_tcp_stamps stamps;
} __attribute__((packed, may_alias));

static inline bool tw_tcp_fast_stamped(const struct tw_tcp *tcp)
{
	return tcp->timestamps;
}

/* Of a predicted segment, and of one sent from here. Callers make `stamped` a constant. */
static inline uint32_t tw_tcp_header_length(bool stamped)
{
	return stamped ? sizeof(struct tw_tcp_stamped_header) : sizeof(struct tw_tcp_header);
}

static inline uint32_t tw_tcp_fast_header_length(const struct tw_tcp *tcp)
{
	return tw_tcp_header_length(tcp->timestamps);
}

static inline const struct tw_tcp_stamps *tw_tcp_stamps_of(const struct tw_tcp_header *header)
{
	return &((const struct tw_tcp_stamped_header *)header)->stamps;
}

/*
 * Whether this is plain data that comes next, fits the window, acknowledges nothing strange and
 * passes PAWS. `header` has tw_tcp_fast_header_length() bytes, and `length` is what the IP header
 * leaves after those; a header of any other length is not predicted, nor is a length that has gone
 * below zero. Do not ask about a packet that is marked CE.
 */
TW_INLINE bool tw_tcp_predicted(const struct tw_tcp *tcp, const struct tw_tcp_header *header,
				uint32_t length, bool stamped)
{
	return (header->offset_flags | TW_TCP_OFFSET_FLAGS(0, TW_TCP_PSH)) == tcp->prediction &&
	       tw_be32(header->seq) == tcp->rcv_nxt && length - 1 < tcp->rcv_edge - tcp->rcv_nxt &&
	       tw_seq_within(tw_be32(header->ack), tcp->noted_ack, tcp->snd_nxt) &&
	       (!stamped ||
		(tw_tcp_stamps_of(header)->prefix == TW_TCP_STAMPS_PREFIX &&
		 !tw_seq_before(tw_be32(tw_tcp_stamps_of(header)->value), tcp->ts_recent)));
}

/* What is needed of its header. If the card can overwrite that, read it before the check for
 * lapping. */
struct tw_tcp_note {
	__be32 ack;
	__be32 ts_value;
	__be32 ts_echo;
	__be16 window;
	bool stamped;
	bool pushed;
};

static inline struct tw_tcp_note tw_tcp_note_of(const struct tw_tcp_header *header, bool stamped)
{
	return (struct tw_tcp_note){ header->ack,
				     stamped ? tw_tcp_stamps_of(header)->value : 0,
				     stamped ? tw_tcp_stamps_of(header)->echo : 0,
				     header->window,
				     stamped,
				     header->flags & TW_TCP_PSH };
}

/* A predicted segment was intact and its payload is delivered. */
static inline void tw_tcp_took(struct tw_tcp *tcp, struct tw_tcp_note note, uint32_t length)
{
	if (note.stamped) {
		if (tcp->rcv_acked == tcp->rcv_nxt) /* RFC 7323 4.3 */
			tcp->ts_recent = tw_be32(note.ts_value);
		tcp->noted_echo = tw_be32(note.ts_echo);
	}
	tcp->rcv_nxt += length;
	tcp->noted_ack = tw_be32(note.ack);
	tcp->noted_window = (uint32_t)tw_be16(note.window) << tcp->snd_scale;
	tcp->noted++;
}

/* The payload went straight to a reader, and never into the receive stream. */
static inline void tw_tcp_bypassed(struct tw_tcp *tcp, uint32_t length)
{
	tcp->rcv_shift += length;
}

/* Whether one segment of `length` bytes may leave now. Never on a delegated connection. */
static inline bool tw_tcp_may_send(const struct tw_tcp *tcp, size_t length)
{
	uint32_t flight = tcp->snd_nxt - tcp->noted_ack + (uint32_t)length;

	if (__builtin_expect(tw_seq_before(tcp->noted_ack, tcp->snd_small), 0) &&
	    length != tcp->mss)
		return false;
	return length - 1 < tcp->mss && flight <= tcp->fast_flight && flight <= tcp->noted_window;
}

/* Its frame is whole, so the peer may get these bytes even if the caller now dies. */
static inline void tw_tcp_ringing(struct tw_tcp *tcp, uint32_t length)
{
	tw_in_order();
	tcp->snd_rung += length;
}

/* That segment's fields, in network order. Its flags are ACK and PSH. */
static inline __be32 tw_tcp_fast_seq(const struct tw_tcp *tcp)
{
	return tw_be32(tcp->snd_nxt);
}

static inline __be32 tw_tcp_fast_ack(const struct tw_tcp *tcp)
{
	return tw_be32(tcp->rcv_nxt);
}

static inline __be16 tw_tcp_fast_window(const struct tw_tcp *tcp)
{
	return tcp->window_field;
}

/* The ECN bits of its IP header, which do not change after the handshake. */
static inline uint8_t tw_tcp_fast_ecn(const struct tw_tcp *tcp)
{
	return tcp->ecn ? TW_IP_ECT0 : 0;
}

/* Its option, if tw_tcp_fast_stamped(). `now` may be stale, but not older than an earlier io's. */
static inline struct tw_tcp_stamps tw_tcp_fast_stamps(const struct tw_tcp *tcp, uint64_t now)
{
	return (struct tw_tcp_stamps){ TW_TCP_STAMPS_PREFIX, tw_be32(tw_tcp_timestamp(tcp, now)),
				       tw_be32(tcp->ts_recent) };
}

#endif
