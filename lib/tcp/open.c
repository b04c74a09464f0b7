// SPDX-License-Identifier: MIT
/* The handshake (RFC 9293 3.5), and the options that it settles. */
#include <errno.h>
#include <string.h>

#include "tcp/recovery.h"
#include "tcp/rtt.h"
#include "tcp/window.h"

#define ECN_FLAGS (TW_TCP_ECE | TW_TCP_CWR)

void tw_tcp_choose_numbers(struct tw_tcp_config *config, const struct tw_siphash_key *key,
			   const struct tw_tuple *tuple, uint64_t now)
{
	uint64_t hash = tw_siphash(key, tuple, sizeof(*tuple));

	/* Linux's rate, a step every 64 ns: a new connection starts beyond the last one's end. */
	config->isn = hash + now * 125 / 8;
	config->ts_offset = hash >> 32;
}

/* RFC 3168 6.1.1. A SYN that goes again does not ask, in case asking got it dropped (6.1.1.1). */
static uint8_t ecn_flags(const struct tw_tcp *tcp)
{
	if (!tcp->ecn)
		return 0;
	if (tcp->state == TW_TCP_SYN_RECEIVED)
		return TW_TCP_ECE;
	return tcp->retransmits ? 0 : ECN_FLAGS;
}

struct tw_segment tw_tcp_make_syn(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	struct tw_segment syn = {
		.seq = tcp->snd_una,
		.window = tw_tcp_syn_window(tcp),
		.flags = TW_TCP_SYN | ecn_flags(tcp),
		.options = { .present = TW_TCP_HAS_MSS, .mss = tcp->own_mss },
	};

	tw_tcp_stamp(tcp, io, &syn.options);
	if (tcp->sack)
		syn.options.present |= TW_TCP_HAS_SACK_PERMITTED;
	if (tcp->scaling) {
		syn.options.present |= TW_TCP_HAS_WINDOW_SCALE;
		syn.options.window_scale = TW_TCP_WINDOW_SCALE;
	}
	if (tcp->state == TW_TCP_SYN_RECEIVED) {
		syn.flags |= TW_TCP_ACK;
		syn.ack = tcp->rcv_nxt;
	}
	/* In SYN-SENT, RCV.NXT is 0 and these are just lengths, until take_syn() moves them. */
	tcp->rcv_told = tcp->rcv_nxt + syn.window;
	tcp->rcv_edge = tw_seq_later(tcp->rcv_edge, tcp->rcv_told);
	return syn;
}

void tw_tcp_send_syn(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	struct tw_segment syn = tw_tcp_make_syn(tcp, io);

	tw_tcp_emit(io, &syn);
}

static void begin(struct tw_tcp *tcp, const struct tw_tcp_io *io,
		  const struct tw_tcp_config *config)
{
	memset(tcp, 0, config->recycled ? offsetof(struct tw_tcp, tx.chunks) : sizeof(*tcp));
	tcp->delegated = config->delegated;
	tcp->scaling = !config->unscaled;
	tcp->sack = config->sack;
	/* An engine's headers have neither options nor ECN bits. */
	tcp->timestamps = config->timestamps && !config->delegated;
	tcp->ecn = config->ecn && !config->delegated;
	tcp->ts_offset = config->ts_offset;
	tcp->undo.stamp = tw_tcp_timestamp(tcp, io->now);
	tcp->quick_acks = TW_TCP_QUICK_ACKS;
	tcp->peer_mss = TW_TCP_DEFAULT_MSS;
	tcp->snd_una = tcp->noted_ack = tcp->recovery.recover = config->isn;
	tcp->snd_nxt = tcp->snd_rung = tcp->snd_end = tcp->snd_shift = config->isn + 1;
	tw_tcp_configure(tcp, config);
	tw_tcp_choose_mss(tcp);

	tcp->rtt.timeout = TW_TCP_RTO_INITIAL;
	tw_rtt_sent(&tcp->rtt, tcp->snd_nxt, io->now);
	tw_tcp_start(tcp, io, TW_TCP_TIMER_RETRANSMIT, TW_TCP_RTO_INITIAL);
}

static void take_options(struct tw_tcp *tcp, const struct tw_tcp_options *options)
{
	if (options->present & TW_TCP_HAS_MSS)
		tcp->peer_mss = tw_max32(options->mss, TW_TCP_MIN_MSS);
	tcp->sack = tcp->sack && (options->present & TW_TCP_HAS_SACK_PERMITTED);
	tcp->timestamps = tcp->timestamps && (options->present & TW_TCP_HAS_TIMESTAMPS);
	if (tcp->timestamps)
		tcp->ts_recent = options->ts_value;
	tw_tcp_choose_mss(tcp);
	tcp->rcv_mss = tw_min32(tcp->mss, TW_TCP_DEFAULT_MSS);

	tcp->scaling = tcp->scaling && (options->present & TW_TCP_HAS_WINDOW_SCALE);
	if (tcp->scaling) {
		tcp->snd_scale = tw_min32(options->window_scale, TW_TCP_MAX_SCALE);
		tcp->rcv_scale = TW_TCP_WINDOW_SCALE;
	}
}

static void take_syn(struct tw_tcp *tcp, const struct tw_tcp_io *io, const struct tw_segment *syn)
{
	tcp->rcv_nxt = tcp->rcv_acked = tcp->rcv_counted = tcp->rcv_shift = syn->seq + 1;
	tcp->rcv_edge += tcp->rcv_nxt;
	tcp->rcv_told += tcp->rcv_nxt;
	take_options(tcp, &syn->options);
	if ((syn->flags & ECN_FLAGS) != (syn->flags & TW_TCP_ACK ? TW_TCP_ECE : ECN_FLAGS))
		tcp->ecn = false;
	tw_tcp_heard(tcp, io);
	if (syn->length)
		io->counters->drop_syn_data++;
}

void tw_tcp_connect(struct tw_tcp *tcp, const struct tw_tcp_io *io,
		    const struct tw_tcp_config *config)
{
	io->counters->active_opens++;
	begin(tcp, io, config);
	if (tcp->user_timeout - 1 < TW_TCP_RTO_INITIAL / TW_TCP_MS(1) && io->times_silence) {
		tcp->waiting_since = io->now;
		tw_tcp_start(tcp, io, TW_TCP_TIMER_RETRANSMIT, TW_TCP_MS(tcp->user_timeout));
	}
	tw_tcp_become(tcp, TW_TCP_SYN_SENT);
	tw_tcp_send_syn(tcp, io);
}

void tw_tcp_begin_passive(struct tw_tcp *tcp, const struct tw_tcp_io *io,
			  const struct tw_tcp_config *config, const struct tw_segment *syn)
{
	begin(tcp, io, config);
	tcp->passive = true;
	take_syn(tcp, io, syn);
	tw_tcp_become(tcp, TW_TCP_SYN_RECEIVED);
}

void tw_tcp_accept(struct tw_tcp *tcp, const struct tw_tcp_io *io,
		   const struct tw_tcp_config *config, const struct tw_segment *syn)
{
	io->counters->passive_opens++;
	io->counters->segments_in++;
	tw_tcp_begin_passive(tcp, io, config, syn);
	tw_tcp_send_syn(tcp, io);
	tw_tcp_refresh_receiving(tcp, io);
}

void tw_tcp_establish(struct tw_tcp *tcp, const struct tw_tcp_io *io,
		      const struct tw_segment *segment)
{
	bool syn = segment->flags & TW_TCP_SYN;

	io->counters->established++;
	tcp->snd_una = tcp->noted_ack = tcp->snd_small = segment->ack;
	tcp->snd_wnd = (uint32_t)segment->window << (syn ? 0 : tcp->snd_scale);
	tcp->noted_window = tcp->snd_max_wnd = tcp->snd_wnd;
	tcp->snd_wl1 = segment->seq;
	tcp->rack.fack = segment->ack;
	tcp->data_at = tw_tcp_ticks(io->now);
	tw_tcp_begin_lap(tcp, io);

	if (!tw_rtt_acked(&tcp->rtt, segment->ack, io->now) &&
	    !tw_rtt_echoed(tcp, io, tw_tcp_echo_of(tcp, segment)) && tcp->retries)
		tcp->rtt.timeout = TW_TCP_RTO_FALLBACK;
	tcp->rack.min_rtt = tcp->rtt.smoothed / 8;
	/* RFC 6928 2: it takes more than one lost SYN to forfeit the initial window. */
	tw_congestion_start(tcp, tcp->retries > 1 ? 1 : TW_TCP_INITIAL_SEGMENTS);
	tcp->retries = tcp->rtt.backoff = 0;
	tcp->waiting_since = 0;
	tw_tcp_become(tcp, TW_TCP_ESTABLISHED);
	tcp->was_established = true;
	tw_tcp_stop(tcp, TW_TCP_TIMER_RETRANSMIT);
	tw_tcp_plan_keepalive(tcp, io);

	tcp->due |= TW_TCP_DUE_OUTPUT | (syn ? TW_TCP_DUE_ACK : 0);
	if (tcp->fin_queued)
		tw_tcp_begin_closing(tcp);
}

/* RFC 9293 3.10.7.3 */
TW_APART void tw_tcp_input_syn_sent(struct tw_tcp *tcp, const struct tw_tcp_io *io,
				    const struct tw_segment *segment)
{
	bool ack = segment->flags & TW_TCP_ACK, rst = segment->flags & TW_TCP_RST;

	if (ack && segment->ack != tcp->snd_nxt) {
		io->counters->drop_bad_ack++;
		tw_tcp_refuse(io, segment);
	} else if (rst && ack) {
		io->counters->resets_in++;
		tw_tcp_finish(tcp, io, ECONNREFUSED);
	} else if (rst || !(segment->flags & TW_TCP_SYN)) {
		io->counters->drop_handshake++;
	} else if (ack) {
		take_syn(tcp, io, segment);
		tw_tcp_establish(tcp, io, segment);
	} else { /* both ends are opening at once */
		take_syn(tcp, io, segment);
		tw_tcp_become(tcp, TW_TCP_SYN_RECEIVED);
		tw_rtt_resent(&tcp->rtt);
		tw_tcp_send_syn(tcp, io);
	}
}
