// SPDX-License-Identifier: MIT
/* libc's names. Each passes its call on to the next library in line, and then logs it. */
#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>

#include "base/compiler.h"
#include "trace/call.h"

#define ALWAYS	   true
#define IF_SOCKETS false

/*
 * The symbol, its name in the trace, the format of trace/call.h, when to log it, and whether it
 * returns an int or a long.
 */
/* clang-format off */
#define PLAIN_CALLS(X) \
	X(socket,         "socket",       "fti=s",   ALWAYS,     int) \
	X(socketpair,     "socketpair",   "fti2",    ALWAYS,     int) \
	X(bind,           "bind",         "sa",      ALWAYS,     int) \
	X(listen,         "listen",       "si",      ALWAYS,     int) \
	X(connect,        "connect",      "sa",      ALWAYS,     int) \
	X(accept,         "accept",       "sA=s",    ALWAYS,     int) \
	X(accept4,        "accept4",      "sA-c=s",  ALWAYS,     int) \
	X(shutdown,       "shutdown",     "sh",      ALWAYS,     int) \
	X(getsockname,    "getsockname",  "sA",      ALWAYS,     int) \
	X(getpeername,    "getpeername",  "sA",      ALWAYS,     int) \
	X(setsockopt,     "setsockopt",   "sLOo",    ALWAYS,     int) \
	X(getsockopt,     "getsockopt",   "sLOV",    ALWAYS,     int) \
	X(send,           "send",         "sbnm",    ALWAYS,     long) \
	X(sendto,         "sendto",       "sbnma",   ALWAYS,     long) \
	X(sendmsg,        "sendmsg",      "sMm",     ALWAYS,     long) \
	X(sendmmsg,       "sendmmsg",     "sMim",    ALWAYS,     int) \
	X(recv,           "recv",         "srnm",    ALWAYS,     long) \
	X(__recv_chk,     "recv",         "srn-m",   ALWAYS,     long) \
	X(recvfrom,       "recvfrom",     "srnmA",   ALWAYS,     long) \
	X(recvmsg,        "recvmsg",      "sMm",     ALWAYS,     long) \
	X(recvmmsg,       "recvmmsg",     "sMimT",   ALWAYS,     int) \
	X(read,           "read",         "srn",     IF_SOCKETS, long) \
	X(__read_chk,     "read",         "srn",     IF_SOCKETS, long) \
	X(readv,          "readv",        "sv",      IF_SOCKETS, long) \
	X(write,          "write",        "sbn",     IF_SOCKETS, long) \
	X(writev,         "writev",       "sv",      IF_SOCKETS, long) \
	X(sendfile,       "sendfile",     "ss-n",    IF_SOCKETS, long) \
	X(sendfile64,     "sendfile",     "ss-n",    IF_SOCKETS, long) \
	X(splice,         "splice",       "s-s-ni",  IF_SOCKETS, long) \
	X(dup,            "dup",          "s=s",     IF_SOCKETS, int) \
	X(dup2,           "dup2",         "si=s",    IF_SOCKETS, int) \
	X(dup3,           "dup3",         "sic=s",   IF_SOCKETS, int) \
	X(fcntl,          "fcntl",        "sFx",     IF_SOCKETS, int) \
	X(fcntl64,        "fcntl",        "sFx",     IF_SOCKETS, int) \
	X(ioctl,          "ioctl",        "sRI",     IF_SOCKETS, int) \
	X(poll,           "poll",         "pni",     IF_SOCKETS, int) \
	X(__poll_chk,     "poll",         "pni",     IF_SOCKETS, int) \
	X(ppoll,          "ppoll",        "pnT",     IF_SOCKETS, int) \
	X(__ppoll_chk,    "ppoll",        "pnT",     IF_SOCKETS, int) \
	X(select,         "select",       "iSSSU",   IF_SOCKETS, int) \
	X(pselect,        "pselect",      "iSSST",   IF_SOCKETS, int) \
	X(epoll_ctl,      "epoll_ctl",    "iEse",    IF_SOCKETS, int) \
	X(epoll_wait,     "epoll_wait",   "iwii",    ALWAYS,     int) \
	X(epoll_pwait,    "epoll_pwait",  "iwii",    ALWAYS,     int) \
	X(epoll_pwait2,   "epoll_pwait2", "iwiT",    ALWAYS,     int)
#define OTHER_CALLS(X) X(__recvfrom_chk) X(close) X(syscall)
/* clang-format on */

/*
 * On x86-64 all of these take their arguments as words, in the same places. So one type does for
 * them all, with as many words as the longest has, and the format says what each word means.
 */
#define WORDS long a, long b, long c, long d, long e, long f
typedef long function(long, ...);

static struct {
#define X(symbol, ...) function *(symbol);
	PLAIN_CALLS(X)
	OTHER_CALLS(X)
#undef X
} next;

/* Runs at load, since dlsym() is not safe in a signal handler or after vfork(). */
__attribute__((constructor)) static void resolve(void)
{
	int saved = errno;

#define X(symbol, ...) next.symbol = (function *)dlsym(RTLD_NEXT, #symbol);
	PLAIN_CALLS(X)
	OTHER_CALLS(X)
#undef X
	errno = saved;
}

/* Another library's constructor can call us before ours has run. */
#define NEXT(symbol) (next.symbol ? (void)0 : resolve(), next.symbol)

/* Defines `symbol` under another name in C, so that its type need not be libc's. */
#define EXPORT(symbol, ...)                                           \
	TW_EXPORT long traced_##symbol(__VA_ARGS__) __asm__(#symbol); \
	long traced_##symbol(__VA_ARGS__)

#define X(symbol, name, format, when, type)                                                     \
	EXPORT(symbol, WORDS)                                                                   \
	{                                                                                       \
		struct tw_call call = { name, format, { a, b, c, d, e, f }, .always = (when) }; \
                                                                                                \
		call.result = (type)NEXT(symbol)(a, b, c, d, e, f);                             \
		tw_trace(&call);                                                                \
		return call.result;                                                             \
	}
PLAIN_CALLS(X)
#undef X

EXPORT(__recvfrom_chk, WORDS, long g)
{
	struct tw_call call = { "recvfrom", "srnmA", { a, b, c, e, f, g }, .always = true };

	call.result = NEXT(__recvfrom_chk)(a, b, c, d, e, f, g);
	tw_trace(&call);
	return call.result;
}

static struct tw_call closing(long fd)
{
	return (struct tw_call){ "close", "s", { fd }, .closed = tw_carrier_of((int)fd) };
}

static long closed(struct tw_call *call, long result)
{
	call->result = (int)result;
	if (call->closed)
		tw_trace(call);
	return call->result;
}

EXPORT(close, long fd)
{
	struct tw_call call = closing(fd);

	return closed(&call, NEXT(close)(fd));
}

/* Some runtimes close by number. */
EXPORT(syscall, long number, WORDS)
{
	struct tw_call call;

	if (number != SYS_close)
		return NEXT(syscall)(number, a, b, c, d, e, f);
	call = closing(a);
	return closed(&call, NEXT(syscall)(number, a));
}
