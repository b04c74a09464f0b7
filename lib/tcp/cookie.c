// SPDX-License-Identifier: MIT
/*
 * SYN cookies (RFC 4987 3.6). Our sequence number is a keyed hash with the peer's MSS in its low
 * bits. The other options ride in the low bits of our timestamp, so without timestamps they are
 * declined. The hash covers them all.
 */
#include "tcp/rtt.h"
#include "tcp/window.h"

#define MSS_BITS 0x07U

#define SCALE_BITS    0x0fU /* all set for no scaling */
#define SACK_BIT      0x10U
#define ECN_BIT	      0x20U
#define OPTION_BITS   0x3fU
#define NO_TIMESTAMPS 0x40U

static const uint16_t sizes[MSS_BITS + 1] = { TW_TCP_MIN_MSS, 256,  TW_TCP_DEFAULT_MSS,
					      1200,	      1360, 1440,
					      1460,	      8960 };

/* What a cookie vouches for. */
struct claim {
	struct tw_tuple tuple;
	uint32_t peer_isn;
	uint32_t period;
	uint32_t size; /* an index */
	uint32_t options;
};

static uint32_t cookie_for(const struct tw_siphash_key *key, const struct claim *claim)
{
	return ((uint32_t)tw_siphash(key, claim, sizeof(*claim)) & ~MSS_BITS) | claim->size;
}

static uint32_t option_bits(const struct tw_tcp *tcp)
{
	if (!tcp->timestamps)
		return NO_TIMESTAMPS;
	return (tcp->scaling ? tcp->snd_scale : SCALE_BITS) | (tcp->sack ? SACK_BIT : 0) |
	       (tcp->ecn ? ECN_BIT : 0);
}

void tw_tcp_send_cookie(const struct tw_tcp_io *io, const struct tw_tcp_config *config,
			const struct tw_siphash_key *key, const struct tw_tuple *tuple,
			const struct tw_segment *syn)
{
	struct claim claim = { *tuple, syn->seq, io->now / TW_TCP_COOKIE_PERIOD, MSS_BITS, 0 };
	struct tw_segment answer;
	struct tw_tcp tcp;

	io->counters->segments_in++;
	io->counters->cookies_sent++;
	tw_tcp_begin_passive(&tcp, io, config, syn);
	if (!tcp.timestamps)
		tcp.scaling = tcp.sack = tcp.ecn = false;
	while (sizes[claim.size] > tcp.peer_mss)
		claim.size--;
	claim.options = option_bits(&tcp);

	answer = tw_tcp_make_syn(&tcp, io);
	answer.seq = cookie_for(key, &claim);
	/* Downwards, or the peer would take our next timestamps for old ones. */
	if (tcp.timestamps)
		answer.options.ts_value -= (answer.options.ts_value - claim.options) & OPTION_BITS;
	tw_tcp_emit(io, &answer);
}

static struct tw_segment request_of(const struct claim *claim, const struct tw_segment *ack)
{
	struct tw_segment syn = {
		.seq = claim->peer_isn,
		.ack = ack->ack,
		.flags = TW_TCP_SYN | (claim->options & ECN_BIT ? TW_TCP_ECE | TW_TCP_CWR : 0),
		.options = { .present = TW_TCP_HAS_MSS, .mss = sizes[claim->size] },
	};

	if (claim->options == NO_TIMESTAMPS)
		return syn;
	syn.options.present |= TW_TCP_HAS_TIMESTAMPS;
	syn.options.ts_value = ack->options.ts_value;
	if (claim->options & SACK_BIT)
		syn.options.present |= TW_TCP_HAS_SACK_PERMITTED;
	if ((claim->options & SCALE_BITS) != SCALE_BITS) {
		syn.options.present |= TW_TCP_HAS_WINDOW_SCALE;
		syn.options.window_scale = claim->options & SCALE_BITS;
	}
	return syn;
}

bool tw_tcp_check_cookie(const struct tw_siphash_key *key, const struct tw_tuple *tuple,
			 uint64_t now, const struct tw_segment *ack, struct tw_segment *syn)
{
	uint32_t cookie = ack->ack - 1;
	struct claim claim = { *tuple, ack->seq - 1, now / TW_TCP_COOKIE_PERIOD, cookie & MSS_BITS,
			       NO_TIMESTAMPS };

	if ((ack->flags & (TW_TCP_SYN | TW_TCP_RST | TW_TCP_ACK)) != TW_TCP_ACK)
		return false;
	if (ack->options.present & TW_TCP_HAS_TIMESTAMPS)
		claim.options = ack->options.ts_echo & OPTION_BITS;
	if (cookie_for(key, &claim) != cookie) {
		claim.period--;
		if (cookie_for(key, &claim) != cookie)
			return false;
	}
	*syn = request_of(&claim, ack);
	return true;
}

void tw_tcp_accept_cookie(struct tw_tcp *tcp, const struct tw_tcp_io *io,
			  const struct tw_tcp_config *config, const struct tw_segment *syn)
{
	struct tw_tcp_config agreed = *config;

	io->counters->passive_opens++;
	io->counters->cookies_accepted++;
	/* The request now names only what our SYN-ACK agreed to, whatever has changed since. */
	agreed.timestamps = agreed.sack = agreed.ecn = true;
	agreed.isn = syn->ack - 1;
	tw_tcp_begin_passive(tcp, io, &agreed, syn);
	tw_tcp_make_syn(tcp, io);
	tw_rtt_resent(&tcp->rtt); /* when it left is not known */
	tw_tcp_refresh_receiving(tcp, io);
}
