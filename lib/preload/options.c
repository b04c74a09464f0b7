// SPDX-License-Identifier: MIT
/*
 * Options and ioctls. The kernel's socket keeps every setting and judges every call. What describes
 * the connection itself is then filled in from the stack.
 */
#include <linux/net_tstamp.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdarg.h>
#include <string.h>

#include "preload/adopt.h"
#include "preload/fd.h"
#include "preload/libc.h"
#include "preload/settings.h"

/* As Linux shows a threshold that no loss has set. */
#define NO_THRESHOLD 0x7fffffffU

/* The vendor's options, on a socket that can never be accelerated. */
static int set_on_other_kind(int name, socklen_t bytes)
{
	if (name < TW_SO_EXA_NO_ACCEL || name > TW_SO_EXA_ATE)
		return -ENOPROTOOPT;
	if (!bytes)
		return -EINVAL;
	return name == TW_SO_EXA_NO_ACCEL ? 0 : -EPERM;
}

static int get_from_other_kind(int name, void *value, socklen_t *bytes)
{
	const int answer = name == TW_SO_EXA_ATE ? -1 : 1;

	if (name != TW_SO_EXA_NO_ACCEL && name != TW_SO_EXA_ATE)
		return -ENOPROTOOPT;
	if (!value || !bytes)
		return -EFAULT;
	*bytes = *bytes < sizeof(answer) ? *bytes != 0 : sizeof(answer);
	memcpy(value, &answer, *bytes);
	return 0;
}

/* Linux numbers the stamps only of a connection that it knows to be open; see TW_SO_STAMP_IDS. */
static int set_stamping_again(int fd, int name, const void *value, socklen_t bytes)
{
	const struct tw_sock *sock = errno == EINVAL ? tw_fd_socket(fd).sock : NULL;
	int flags, result;

	if (!sock || bytes < sizeof(flags))
		return -1;
	memcpy(&flags, value, sizeof(flags));
	if (!(flags & SOF_TIMESTAMPING_OPT_ID) || (sock->shared.options.stamps & TW_STAMP_ID) ||
	    !tw_set_stamp_ids(fd, true))
		return -1;
	result = REAL(setsockopt)(fd, SOL_SOCKET, name, value, bytes);
	if (result)
		tw_set_stamp_ids(fd, false);
	return result;
}

TW_EXPORT int setsockopt(int fd, int level, int name, const void *value, socklen_t bytes)
{
	int result;

	if (level == TW_SOL_EXASOCK && !tw_adopt_for_options(fd))
		return (int)tw_result(set_on_other_kind(name, bytes));
	tw_fd_catch_up(fd);
	result = REAL(setsockopt)(fd, level, name, value, bytes);
	if (result && level == SOL_SOCKET &&
	    (name == SO_TIMESTAMPING_OLD || name == SO_TIMESTAMPING_NEW))
		result = set_stamping_again(fd, name, value, bytes);
	if (!result && level == TW_SOL_EXASOCK && tw_settings.opt_in)
		tw_adopt_asked(fd);
	if (!result && level == SOL_SOCKET)
		tw_fd_refresh(fd);
	tw_fd_catch_up(fd);
	return result;
}

static uint8_t linux_state(enum tw_tcp_state state)
{
	/* Linux's numbers, which <linux/tcp.h> does not name. Its socket never shows TIME-WAIT. */
	static const uint8_t numbers[] = {
		[TW_TCP_ESTABLISHED] = 1, [TW_TCP_SYN_SENT] = 2,   [TW_TCP_SYN_RECEIVED] = 3,
		[TW_TCP_FIN_WAIT_1] = 4,  [TW_TCP_FIN_WAIT_2] = 5, [TW_TCP_TIME_WAIT] = 7,
		[TW_TCP_CLOSED] = 7,	  [TW_TCP_CLOSE_WAIT] = 8, [TW_TCP_LAST_ACK] = 9,
		[TW_TCP_CLOSING] = 11,
	};

	return numbers[state];
}

static void describe_connection(struct tcp_info *info, const struct tw_description *about)
{
	const struct tw_tcp_stats *tcp = &about->tcp;
	uint32_t mss = tcp->mss ?: 1;

	info->tcpi_state = linux_state(about->state);
	info->tcpi_options = (tcp->timestamps ? TCPI_OPT_TIMESTAMPS : 0) |
			     (tcp->sack ? TCPI_OPT_SACK : 0) | (tcp->ecn ? TCPI_OPT_ECN : 0) |
			     (tcp->send_scale || tcp->receive_scale ? TCPI_OPT_WSCALE : 0);
	info->tcpi_snd_wscale = tcp->send_scale;
	info->tcpi_rcv_wscale = tcp->receive_scale;
	info->tcpi_rto = tcp->rto;
	info->tcpi_snd_mss = info->tcpi_rcv_mss = info->tcpi_advmss = tcp->mss;
	info->tcpi_unacked = (tcp->in_flight + mss - 1) / mss;
	info->tcpi_sacked = (tcp->sacked + mss - 1) / mss;
	info->tcpi_lost = (tcp->lost + mss - 1) / mss;
	info->tcpi_pmtu = about->mtu;
	info->tcpi_rcv_ssthresh = tcp->receive_window;
	info->tcpi_rcv_space = tcp->receive_buffer;
	info->tcpi_rtt = tcp->rtt;
	info->tcpi_rttvar = tcp->rtt_variation;
	info->tcpi_snd_ssthresh =
		tcp->ssthresh > TW_STREAM_BYTES ? NO_THRESHOLD : tcp->ssthresh / mss;
	info->tcpi_snd_cwnd = tcp->cwnd / mss;
	info->tcpi_total_retrans = tcp->retransmits;
	info->tcpi_bytes_sent = tcp->bytes_sent;
	info->tcpi_bytes_acked = tcp->bytes_acked;
	info->tcpi_bytes_received = tcp->bytes_received;
	info->tcpi_notsent_bytes = tcp->unsent;
	info->tcpi_snd_wnd = tcp->send_window;
}

static void correct_info(struct tw_handle handle, void *value, size_t bytes)
{
	struct tw_description about;
	struct tcp_info info = { 0 };

	if (!tw_describe(handle, &about))
		return;
	bytes = tw_min(bytes, sizeof(info));
	memcpy(&info, value, bytes);
	if (handle.sock->shared.kind == TW_KIND_LISTENER)
		info.tcpi_unacked += about.arrivals;
	else if (!(tw_sock_notices(handle.sock) & TW_NOTICE_DEAD))
		describe_connection(&info, &about);
	memcpy(value, &info, bytes);
}

static bool describe_stream(int fd, struct tw_description *about)
{
	struct tw_handle handle = tw_fd_socket(fd);

	return handle.sock && handle.sock->shared.kind == TW_KIND_STREAM &&
	       tw_describe(handle, about);
}

/* The kernel's socket has no route, and so refuses the question. */
static bool answer_mtu(int fd, int level, int name, void *value, socklen_t *bytes)
{
	struct tw_description about;

	if (!((level == SOL_IP && name == IP_MTU) || (level == SOL_IPV6 && name == IPV6_MTU)) ||
	    errno != ENOTCONN || !value || !describe_stream(fd, &about) ||
	    about.state == TW_TCP_CLOSED)
		return false;
	*bytes = tw_min(*bytes, (socklen_t)sizeof(about.mtu));
	memcpy(value, &about.mtu, *bytes);
	return true;
}

TW_EXPORT int getsockopt(int fd, int level, int name, void *value, socklen_t *bytes)
{
	struct tw_description about;
	struct tw_handle handle;

	if (level == TW_SOL_EXASOCK && !tw_adopt_for_options(fd))
		return (int)tw_result(get_from_other_kind(name, value, bytes));
	tw_fd_catch_up(fd);
	if (REAL(getsockopt)(fd, level, name, value, bytes))
		return answer_mtu(fd, level, name, value, bytes) ? 0 : -1;
	handle = tw_fd_socket(fd);
	if (handle.sock && level == SOL_SOCKET && name == SO_ERROR &&
	    (tw_sock_notices(handle.sock) & TW_NOTICE_ERROR))
		tw_refresh_options(fd);
	if (level != IPPROTO_TCP || !handle.sock || !*bytes)
		return 0;
	if (name == TCP_INFO)
		correct_info(handle, value, *bytes);
	else if (name == TCP_MAXSEG && describe_stream(fd, &about) && about.tcp.mss)
		memcpy(value, &about.tcp.mss, tw_min((size_t)*bytes, sizeof(about.tcp.mss)));
	return 0;
}

/* Like libc, it passes on one word whether or not the request has an argument. */
TW_EXPORT int ioctl(int fd, unsigned long request, ...)
{
	struct tw_description about;
	va_list more;
	int *argument, result;

	va_start(more, request);
	argument = va_arg(more, int *);
	va_end(more);

	if (request == SIOCINQ || request == SIOCOUTQ || request == SIOCOUTQNSD)
		tw_fd_catch_up(fd);
	result = REAL(ioctl)(fd, request, argument);
	if (request == FIONBIO && !result)
		tw_fd_note_nonblocking(fd, *argument);
	if (request == FIOASYNC && !result)
		tw_fd_refresh(fd);
	if (request == SIOCOUTQNSD && !result && describe_stream(fd, &about))
		*argument += (int)about.tcp.unsent;
	return result;
}
