// SPDX-License-Identifier: MIT
/* The settings that a program can change at any time. */
#include "tcp/congestion.h"
#include "tcp/window.h"

/* Linux's bounds on TCP_KEEPIDLE, TCP_KEEPINTVL and TCP_KEEPCNT. */
#define MAX_KEEP_SECONDS 32767
#define MAX_KEEP_COUNT	 127

static uint32_t buffer_limit(uint32_t wanted, uint32_t present)
{
	return wanted ? tw_clamp32(wanted, TW_TCP_MIN_LIMIT, TW_TCP_MAX_LIMIT)
		      : tw_max32(present, TW_TCP_FIRST_LIMIT);
}

void tw_tcp_configure(struct tw_tcp *tcp, const struct tw_tcp_config *config)
{
	tcp->own_mss = tw_clamp32(config->mss, TW_TCP_MIN_MSS, TW_CHUNK_BYTES);
	tcp->send_limit = buffer_limit(config->send_limit, tcp->send_limit);
	tcp->receive_limit = buffer_limit(config->receive_limit, tcp->receive_limit);
	tcp->send_grows = !config->send_limit;
	tcp->receive_grows = !config->receive_limit;

	tcp->user_timeout = config->user_timeout;
	tcp->keep_idle = tw_min32(config->keep_idle, MAX_KEEP_SECONDS);
	tcp->keep_interval = tw_clamp32(config->keep_interval, 1, MAX_KEEP_SECONDS);
	tcp->keep_count = tw_clamp32(config->keep_count, 1, MAX_KEEP_COUNT);
	tw_congestion_choose(tcp, config->cubic ? TW_CONGESTION_CUBIC : TW_CONGESTION_NEWRENO);

	/* Either change pushes what MSG_MORE held back, as in Linux. */
	if ((config->nodelay && !tcp->nodelay) || (tcp->cork && !config->cork))
		tcp->more = false;
	tcp->nodelay = config->nodelay;
	tcp->cork = config->cork;
	if (tcp->nodelay)
		tcp->snd_small = tcp->snd_una;
}

void tw_tcp_reconfigure(struct tw_tcp *tcp, const struct tw_tcp_io *io,
			const struct tw_tcp_config *config)
{
	tw_tcp_enter(tcp, io);
	if (tcp->state == TW_TCP_CLOSED)
		return;
	tw_tcp_configure(tcp, config);
	tw_tcp_apply_mss(tcp, io);
	tw_tcp_plan_keepalive(tcp, io);
	tw_tcp_refresh_receiving(tcp, io);
	tw_tcp_push(tcp, io);
}

void tw_tcp_push_held(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	tw_tcp_enter(tcp, io);
	tcp->more = false;
	if (tcp->timers[TW_TCP_TIMER_CORK])
		tw_tcp_output(tcp, io, true);
}

void tw_tcp_set_quickack(struct tw_tcp *tcp, const struct tw_tcp_io *io, bool quick)
{
	tw_tcp_enter(tcp, io);
	tcp->interactive = !quick;
	tcp->quick_acks = quick ? TW_TCP_QUICK_ACKS : 0;
	if (quick && tcp->timers[TW_TCP_TIMER_ACK])
		tcp->due |= TW_TCP_DUE_ACK;
}
