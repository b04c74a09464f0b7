// SPDX-License-Identifier: MIT
/* What the path tells us, or fails to: ICMP errors, and how large a segment gets through. */
#include "tcp/recovery.h"
#include "wire/build.h"

#define LEAST_PATH_MSS 512		   /* Linux's min_pmtu: a forged error can do no worse */
#define SAFE_MSS       1024		   /* RFC 4821 7.2 */
#define PATH_LIFETIME  TW_TCP_SECONDS(600) /* RFC 1191 6.3 */

/* Unanswered retransmissions before falling back to SAFE_MSS, and then to LEAST_PATH_MSS. */
#define SUSPECT_RETRIES	  3
#define DESPERATE_RETRIES 5

/* Of payload and options together. */
static uint32_t segment_limit(const struct tw_tcp *tcp)
{
	uint32_t limit = tw_min32(tcp->own_mss, tcp->peer_mss);

	return tcp->path_mss ? tw_min32(limit, tcp->path_mss) : limit;
}

/* RFC 9293 3.7.1 */
void tw_tcp_choose_mss(struct tw_tcp *tcp)
{
	tcp->mss = segment_limit(tcp) - (tcp->timestamps ? sizeof(struct tw_tcp_stamps) : 0);
	tcp->congestion.window = tw_max32(tcp->congestion.window, tcp->mss);
}

void tw_tcp_apply_mss(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	uint32_t old_mss = tcp->mss;

	tw_tcp_choose_mss(tcp);
	if (tcp->mss < old_mss && tw_tcp_flight(tcp) > tcp->mss)
		tw_recovery_go_back(tcp, io); /* RFC 1191 6.4 */
}

/* Never upwards (RFC 1191 3). */
static bool narrow(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t mss)
{
	if (mss >= segment_limit(tcp))
		return false;
	tcp->path_mss = mss;
	tcp->path_at = tw_tcp_ticks(io->now);
	tw_tcp_apply_mss(tcp, io);
	return true;
}

/* Not while even the smaller segments go unanswered. */
TW_COLD void tw_tcp_age_path(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	if (!tcp->retries && tw_tcp_since(io, tcp->path_at) >= PATH_LIFETIME) {
		tcp->path_mss = 0;
		tw_tcp_choose_mss(tcp);
	}
}

/* RFC 4821 7.7. If the segment that keeps getting lost is short, its size is not the reason. */
void tw_tcp_suspect_black_hole(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	uint32_t mss = tcp->retries < DESPERATE_RETRIES ? SAFE_MSS : LEAST_PATH_MSS;

	if (tcp->retries >= SUSPECT_RETRIES && tw_min32(tw_tcp_flight(tcp), tcp->snd_wnd) > mss &&
	    narrow(tcp, io, mss))
		io->counters->black_holes++;
}

/* The errno that Linux gives it, or 0 if it is to be ignored. */
static int error_of(const struct tw_icmp *icmp)
{
	static const uint8_t unreachable[] = {
		ENETUNREACH,  EHOSTUNREACH, ENOPROTOOPT,  ECONNREFUSED, EMSGSIZE,     EOPNOTSUPP,
		ENETUNREACH,  EHOSTDOWN,    ENONET,	  ENETUNREACH,	EHOSTUNREACH, ENETUNREACH,
		EHOSTUNREACH, EHOSTUNREACH, EHOSTUNREACH, EHOSTUNREACH,
	};

	switch (icmp->type) {
	case TW_ICMP_UNREACHABLE:
		return icmp->code < sizeof(unreachable) ? unreachable[icmp->code] : 0;
	case TW_ICMP_TIME_EXCEEDED:
		return icmp->code ? 0 : EHOSTUNREACH; /* code 1 is about reassembly */
	case TW_ICMP_PARAMETER_PROBLEM:
		return EPROTO;
	default:
		return 0;
	}
}

/* Returns whether it had any effect. */
static bool take_icmp(struct tw_tcp *tcp, const struct tw_tcp_io *io, const struct tw_icmp *icmp)
{
	uint32_t mtu = tw_max32(icmp->mtu, LEAST_PATH_MSS + TW_TCP_HEADERS_MIN);
	int error = error_of(icmp);

	/* RFC 5927 4.1 */
	if (!error || tcp->state == TW_TCP_CLOSED || icmp->seq - tcp->snd_una >= tw_tcp_flight(tcp))
		return false;
	if (error == EMSGSIZE) {
		if (!narrow(tcp, io, mtu - TW_TCP_HEADERS_MIN))
			return false;
		io->counters->path_mtu_reductions++;
	} else if (tw_tcp_synchronized(tcp)) {
		tcp->soft_error = error; /* even a hard one (RFC 5927 5.2) */
	} else {
		tw_tcp_finish(tcp, io, error); /* even a soft one (RFC 5461 4.1) */
	}
	return true;
}

void tw_tcp_input_icmp(struct tw_tcp *tcp, const struct tw_tcp_io *io, const struct tw_icmp *icmp)
{
	tw_tcp_enter(tcp, io);
	if (take_icmp(tcp, io, icmp))
		io->counters->icmp_errors++;
	else
		io->counters->drop_icmp++;
	tw_tcp_refresh_sending(tcp);
}
