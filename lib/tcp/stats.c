// SPDX-License-Identifier: MIT
/* A connection, described for people. */
#include "tcp/congestion.h"
#include "tcp/rtt.h"

const char *tw_tcp_state_name(enum tw_tcp_state state)
{
	static const char *const names[] = {
		[TW_TCP_CLOSED] = "CLOSED",
		[TW_TCP_SYN_SENT] = "SYN-SENT",
		[TW_TCP_SYN_RECEIVED] = "SYN-RECEIVED",
		[TW_TCP_ESTABLISHED] = "ESTABLISHED",
		[TW_TCP_CLOSE_WAIT] = "CLOSE-WAIT",
		[TW_TCP_FIN_WAIT_1] = "FIN-WAIT-1",
		[TW_TCP_FIN_WAIT_2] = "FIN-WAIT-2",
		[TW_TCP_CLOSING] = "CLOSING",
		[TW_TCP_LAST_ACK] = "LAST-ACK",
		[TW_TCP_TIME_WAIT] = "TIME-WAIT",
	};

	/* The state may come from another process's arena. */
	return (size_t)state < sizeof(names) / sizeof(*names) ? names[state] : "INVALID";
}

void tw_tcp_stats(const struct tw_tcp *tcp, struct tw_tcp_stats *stats)
{
	uint32_t queued = tw_tcp_queued(tcp), unsent = tw_min32(tw_tcp_unsent(tcp), queued);

	*stats = (struct tw_tcp_stats){
		.bytes_sent = tcp->tx.tail - unsent,
		.bytes_acked = tcp->tx.head,
		.bytes_received = tcp->bytes_received,
		.in_flight = queued - unsent,
		.unsent = unsent,
		.retransmits = tcp->retransmits,
		.mss = tcp->mss,
		.rtt = tcp->rtt.smoothed / 8,
		.rtt_variation = tcp->rtt.variation / 4,
		.rto = tw_rtt_timeout(&tcp->rtt),
		.cwnd = tcp->congestion.window,
		.ssthresh = tcp->congestion.threshold,
		.send_window = tcp->snd_wnd,
		.receive_window = tcp->rcv_edge - tcp->rcv_nxt,
		.send_scale = tcp->snd_scale,
		.receive_scale = tcp->rcv_scale,
		.send_buffer = tcp->send_limit,
		.receive_buffer = tcp->receive_limit,
		.sacked = tcp->scoreboard.sacked,
		.lost = tcp->scoreboard.lost,
		.ts_recent = tcp->ts_recent,
		.timestamps = tcp->timestamps,
		.sack = tcp->sack,
		.ecn = tcp->ecn,
		.cubic = tcp->congestion.algorithm == TW_CONGESTION_CUBIC,
	};
}
