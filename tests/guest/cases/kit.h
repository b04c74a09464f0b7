/* SPDX-License-Identifier: MIT */
/*
 * What socket cases are written with. A case says what Linux does, so each must pass without the
 * preload. All payload is cut from one pseudo-random stream, so "off, n" names both the bytes to
 * send and the bytes that must arrive.
 */
#ifndef TESTS_CASES_KIT_H
#define TESTS_CASES_KIT_H

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../stream.h"

#define LONG_MS	 15000 /* wait for something that must happen */
#define QUIET_MS 60    /* wait for something that must not */
#define MAX_IO	 (1 << 20)
#define COUNT(a) ((int)(sizeof(a) / sizeof((a)[0])))
#define SA(p)	 ((struct sockaddr *)(p))

/* Shared by the runner and every process of a case; needs no descriptor. */
struct board {
	atomic_int failed, line, note[4];
	atomic_int done; /* -1 in a role, which has no runner to speak for it */
	_Atomic(const char *) file;
	char why[400];
};

extern struct board *sh;
extern struct in_addr local_ip, peer_ip, any_ip;
extern char self[PATH_MAX];
extern unsigned char stream[PERIOD + MAX_IO];
extern atomic_int hits; /* of the handler that handle() installs */

struct entry {
	const char *name;
	void (*fn)(void);
	int (*role)(char **arguments);
	struct entry *next;
};

void enter(struct entry *entry);

#define ENTER(id, field)                                            \
	__attribute__((constructor)) static void enter_##id(void)   \
	{                                                           \
		static struct entry entry = { #id, .field = (id) }; \
		enter(&entry);                                      \
	}

/*
 * Defines a case. After its name come the counters of Linux's own stack that it may move under the
 * preload, which test_socket_cases.py reads from the source.
 */
#define CASE(id, ...)         \
	static void id(void); \
	ENTER(id, fn) static void id(void)

/* Defines what a case can exec, as `self --role NAME ARGUMENT...`. It returns the exit status. */
#define ROLE(id)                         \
	static int id(char **arguments); \
	ENTER(id, role) static int id(char **arguments)

void step(const char *file, int line);
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *fmt, ...);
long need_ok(long r, const char *what);
void need_eq(long r, long want, const char *what);
void need_err(long r, int want, const char *what);
int number(const char *digits);
long now_ms(void);
void nap(int ms);
unsigned char *pat(long off);
struct sockaddr_in addr(struct in_addr ip, int port);
struct in_addr ip_of(const char *text);
struct sockaddr_in6 mapped(struct in_addr ip, int port);
int is_mapped(const struct sockaddr_in6 *a, struct in_addr ip, int port);
int bind_to(int fd, struct in_addr ip, int port);
int connect_to(int fd, struct in_addr ip, int port);
ssize_t send_to(int fd, long off, size_t n, struct in_addr ip, int port);
int sock(int type);
void setopt(int fd, int level, int name, int v);
int getopt_int(int fd, int level, int name);
void set_timeout(int fd, int name, int ms);
int ioctl_int(int fd, unsigned long request);
int port_of(int fd);
/* Returns the number that the answer starts with. */
__attribute__((format(printf, 1, 2))) int peer(const char *fmt, ...);
/* The answer itself, even if it is an error. */
__attribute__((format(printf, 1, 2))) const char *peer_says(const char *fmt, ...);
__attribute__((format(printf, 2, 3))) void expect(const char *want, const char *fmt, ...);
__attribute__((format(printf, 1, 2))) const char *text(const char *fmt, ...);
int tcp_to(int port);
/* A connection whose far end the peer knows as `name`. */
int dial(const char *name);
/* The same, but the peer takes in only a few kilobytes until it is told to read. */
int dial_narrow(const char *name);
int listener(int flags);
int udp(void);
void join(int fd, int how, const char *group);
int polled(int fd, int events, int ms);
void readable(int fd);
void same(const void *p, long off, size_t n);
void put(int fd, long off, size_t n);
void get(int fd, long off, size_t n);
void get_datagram(int fd, long off, size_t n);
/* Data passes both ways between fd and the peer's socket `name`. */
void talk(int fd, const char *name);
/* Send to a narrow peer until the socket stays full; most of it is then still queued here. */
int fill(int fd);
void watch(int ep, int op, int fd, uint32_t events, uint64_t tag);
/* A new set that holds only that. */
int set_with(int fd, uint32_t events, uint64_t tag);
/* Exactly one event, with this tag; returns its bits. */
int event(int ep, uint64_t tag);
void no_event(int ep);
void reap(pid_t pid);
/* Runs a role by posix_spawn(), with `fd` as its descriptor 0. */
pid_t spawn_role(const char *name, int fd);
int await_note(int i);
/* The new thread has all signals blocked. */
pthread_t thread(void *(*fn)(void *), intptr_t arg);
intptr_t finish(pthread_t t);
void count_signal(int sig);
void handle(int sig, int flags);
/* SIGALRM every ms milliseconds; 0 stops it. */
void ticks(int ms);
/* Thread: give the peer a command once the handler has run four times. */
void *after_signals(void *command);
int scratch_file(long off, size_t n);
void allow_files(rlim_t n);
void drop_root(void);
/* Send fd over a Unix socket, or (fd < 0) receive one. */
int pass_fd(int channel, int fd);
/* Copy until end of stream; 0 if all went well. Also used after exec, so no checks. */
int echo(int in, int out);

#ifdef KIT_ITSELF
#define STEP ((void)0)
#else
/* A failure inside one of the above names the line of the case that called it. */
#define STEP		  step(__FILE_NAME__, __LINE__)
#define sock(...)	  (STEP, sock(__VA_ARGS__))
#define setopt(...)	  (STEP, setopt(__VA_ARGS__))
#define getopt_int(...)	  (STEP, getopt_int(__VA_ARGS__))
#define set_timeout(...)  (STEP, set_timeout(__VA_ARGS__))
#define ioctl_int(...)	  (STEP, ioctl_int(__VA_ARGS__))
#define port_of(...)	  (STEP, port_of(__VA_ARGS__))
#define peer(...)	  (STEP, peer(__VA_ARGS__))
#define expect(...)	  (STEP, expect(__VA_ARGS__))
#define tcp_to(...)	  (STEP, tcp_to(__VA_ARGS__))
#define dial(...)	  (STEP, dial(__VA_ARGS__))
#define dial_narrow(...)  (STEP, dial_narrow(__VA_ARGS__))
#define listener(...)	  (STEP, listener(__VA_ARGS__))
#define udp(...)	  (STEP, udp(__VA_ARGS__))
#define join(...)	  (STEP, join(__VA_ARGS__))
#define polled(...)	  (STEP, polled(__VA_ARGS__))
#define readable(...)	  (STEP, readable(__VA_ARGS__))
#define same(...)	  (STEP, same(__VA_ARGS__))
#define put(...)	  (STEP, put(__VA_ARGS__))
#define get(...)	  (STEP, get(__VA_ARGS__))
#define get_datagram(...) (STEP, get_datagram(__VA_ARGS__))
#define talk(...)	  (STEP, talk(__VA_ARGS__))
#define fill(...)	  (STEP, fill(__VA_ARGS__))
#define watch(...)	  (STEP, watch(__VA_ARGS__))
#define set_with(...)	  (STEP, set_with(__VA_ARGS__))
#define event(...)	  (STEP, event(__VA_ARGS__))
#define no_event(...)	  (STEP, no_event(__VA_ARGS__))
#define reap(...)	  (STEP, reap(__VA_ARGS__))
#define spawn_role(...)	  (STEP, spawn_role(__VA_ARGS__))
#define await_note(...)	  (STEP, await_note(__VA_ARGS__))
#define thread(...)	  (STEP, thread(__VA_ARGS__))
#define finish(...)	  (STEP, finish(__VA_ARGS__))
#define handle(...)	  (STEP, handle(__VA_ARGS__))
#define ticks(...)	  (STEP, ticks(__VA_ARGS__))
#define scratch_file(...) (STEP, scratch_file(__VA_ARGS__))
#define allow_files(...)  (STEP, allow_files(__VA_ARGS__))
#define drop_root(...)	  (STEP, drop_root(__VA_ARGS__))
#define pass_fd(...)	  (STEP, pass_fd(__VA_ARGS__))
#endif

#define OK(x)	     (STEP, need_ok((x), #x))
#define EQ(x, want)  (STEP, need_eq((x), (want), #x))
#define ERR(x, want) (STEP, need_err((x), (want), #x))
#define CHECK(x)     (STEP, (x) ? (void)0 : fail("not so: %s", #x))

#endif
