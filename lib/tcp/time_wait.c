// SPDX-License-Identifier: MIT
#include "tcp/time_wait.h"

#include <string.h>

#include "tcp/window.h"

struct tw_tcp_remains tw_tcp_remains_of(const struct tw_tcp *tcp)
{
	return (struct tw_tcp_remains){ tcp->quiet_until, tcp->snd_nxt,	  tcp->rcv_nxt,
					tcp->ts_offset,	  tcp->ts_recent, tcp->window_field,
					tcp->rcv_scale,	  tcp->timestamps };
}

void tw_tcp_revive(struct tw_tcp *tcp, const struct tw_tcp_io *io,
		   const struct tw_tcp_remains *remains, uint64_t deadline)
{
	memset(tcp, 0, sizeof(*tcp));
	tcp->state = TW_TCP_TIME_WAIT;
	tcp->was_established = tcp->fin_queued = tcp->fin_received = tcp->orphan = tcp->deaf = true;
	tcp->snd_nxt = tcp->snd_rung = tcp->snd_una = tcp->noted_ack = remains->snd_nxt;
	tcp->snd_end = remains->snd_nxt - 1;
	tcp->rcv_nxt = tcp->rcv_acked = tcp->rcv_edge = tcp->snd_wl1 = remains->rcv_nxt;
	tcp->ts_offset = remains->ts_offset;
	tcp->ts_recent = remains->ts_recent;
	tcp->timestamps = remains->timestamps;
	tcp->window_field = remains->window_field;
	tcp->rcv_scale = remains->rcv_scale;
	tcp->quiet_until = remains->quiet_until;
	tcp->own_mss = tcp->peer_mss = TW_TCP_DEFAULT_MSS;
	tcp->timers[TW_TCP_TIMER_LINGER] = deadline;
	tw_tcp_heard(tcp, io);
	tw_tcp_choose_mss(tcp);
	tw_tcp_told(tcp);
}
