/* SPDX-License-Identifier: MIT */
/*
 * Makes the socket calls that a test dictates; harness/actor.py is the other half. A line of input
 * is a verb and its numbers. The answer is "RESULT ERRNO MICROSECONDS", then any further values.
 * Between lines the program sleeps outside any socket call.
 *
 * Payloads are cut from one pseudo-random stream, so an offset and a length name both the bytes to
 * send and the bytes that must arrive. Wrong bytes end the program.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "stream.h"

#define MOST_BYTES 65536
#define MOST_ARGS  16
#define COUNT(a)   (sizeof(a) / sizeof(*(a)))

static unsigned char stream[PERIOD + MOST_BYTES], buffer[MOST_BYTES];
static long arg[MOST_ARGS], values[MOST_ARGS];
static int arg_count, value_count;
static volatile sig_atomic_t signals;

static const void *pattern(long offset)
{
	return stream + offset % PERIOD;
}

static long verified(long count, long offset)
{
	if (count > 0 && memcmp(buffer, pattern(offset), count) != 0)
		errx(1, "wrong bytes among the %ld at offset %ld", count, offset);
	return count;
}

static void also(long value)
{
	values[value_count++] = value;
}

/* From two arguments: the address as a number, and the port. */
static struct sockaddr *address(int first)
{
	static struct sockaddr_in name = { .sin_family = AF_INET };

	name.sin_addr.s_addr = htonl(arg[first]);
	name.sin_port = htons(arg[first + 1]);
	return (struct sockaddr *)&name;
}

static struct timeval timeval_of(long ms)
{
	return (struct timeval){ ms / 1000, ms % 1000 * 1000 };
}

/* type */
static long do_socket(void)
{
	return socket(AF_INET, arg[0], 0);
}

/* fd address port */
static long do_bind(void)
{
	return bind(arg[0], address(1), sizeof(struct sockaddr_in));
}

/* fd address port */
static long do_connect(void)
{
	return connect(arg[0], address(1), sizeof(struct sockaddr_in));
}

/* fd */
static long do_listen(void)
{
	return listen(arg[0], 16);
}

/* fd flags */
static long do_accept(void)
{
	return accept4(arg[0], NULL, NULL, arg[1]);
}

/* fd how */
static long do_shutdown(void)
{
	return shutdown(arg[0], arg[1]);
}

/* fd */
static long do_close(void)
{
	return close(arg[0]);
}

/* fd flags */
static long do_setfl(void)
{
	return fcntl(arg[0], F_SETFL, (int)arg[1]);
}

/* fd level name value */
static long do_setsockopt(void)
{
	return setsockopt(arg[0], arg[1], arg[2], &(int){ arg[3] }, sizeof(int));
}

/* fd level name */
static long do_getsockopt(void)
{
	int value;

	return getsockopt(arg[0], arg[1], arg[2], &value, &(socklen_t){ sizeof(value) }) ?: value;
}

/* fd cubic */
static long do_congestion(void)
{
	const char *name = arg[1] ? "cubic" : "reno";

	return setsockopt(arg[0], IPPROTO_TCP, TCP_CONGESTION, name, strlen(name));
}

/* fd name group interface, and a source if the option takes one */
static long do_membership(void)
{
	uint32_t request[] = { htonl(arg[2]), htonl(arg[3]), htonl(arg[4]) };

	return setsockopt(arg[0], IPPROTO_IP, arg[1], request, (arg[4] ? 3 : 2) * sizeof(*request));
}

/* fd name ms */
static long do_timeout(void)
{
	struct timeval time = timeval_of(arg[2]);

	return setsockopt(arg[0], SOL_SOCKET, arg[1], &time, sizeof(time));
}

/* fd offset length flags */
static long do_send(void)
{
	return send(arg[0], pattern(arg[1]), MIN(arg[2], MOST_BYTES), arg[3] | MSG_NOSIGNAL);
}

/* fd offset length count: so many writes that pass the library by, as stdio's do */
static long do_raw_writes(void)
{
	for (long i = 0; i < arg[3]; i++)
		if (syscall(SYS_write, arg[0], pattern(arg[1] + i * arg[2]), arg[2]) != arg[2])
			return -1;
	return arg[3];
}

/* fd offset length count: the same through the library */
static long do_sends(void)
{
	for (long i = 0; i < arg[3]; i++)
		if (send(arg[0], pattern(arg[1] + i * arg[2]), arg[2], MSG_NOSIGNAL) != arg[2])
			return -1;
	return arg[3];
}

/* fd: its close will reset the connection */
static long do_abortive(void)
{
	return setsockopt(arg[0], SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			  sizeof(struct linger));
}

/* fd offset length flags */
static long do_recv(void)
{
	return verified(recv(arg[0], buffer, MIN(arg[2], MOST_BYTES), arg[3]), arg[1]);
}

/* fd offset length address port */
static long do_sendto(void)
{
	return sendto(arg[0], pattern(arg[1]), MIN(arg[2], MOST_BYTES), 0, address(3),
		      sizeof(struct sockaddr_in));
}

/* fd offset length flags; also gives the sender's address and port */
static long do_recvfrom(void)
{
	struct sockaddr_in from = { 0 };
	long count = recvfrom(arg[0], buffer, MIN(arg[2], MOST_BYTES), arg[3],
			      (struct sockaddr *)&from, &(socklen_t){ sizeof(from) });

	also(ntohl(from.sin_addr.s_addr));
	also(ntohs(from.sin_port));
	return verified(count, arg[1]);
}

/* Sizes that vary, so that calls begin and end all over segments and buffers. */
static long next_size(long done, long total)
{
	return MIN(total - done, 1 + done * 7919 % 20011);
}

/* fd offset length; stops early if the descriptor would block */
static long do_write(void)
{
	long done = 0, count = 0;

	while (done < arg[2] &&
	       (count = write(arg[0], pattern(arg[1] + done), next_size(done, arg[2]))) > 0)
		done += count;
	return count < 0 && (errno != EAGAIN || !done) ? -1 : done;
}

/* fd offset length; stops early at the end of the stream */
static long do_read(void)
{
	long done = 0, count = 0;

	while (done < arg[2] && (count = read(arg[0], buffer, next_size(done, arg[2]))) > 0)
		done += verified(count, arg[1] + done);
	return count < 0 ? -1 : done;
}

/* fd offset length: sends that part of the stream, and meanwhile reads the part one byte later */
static long do_exchange(void)
{
	long sent = 0, got = 0, total = arg[2];

	while (sent < total || got < total) {
		struct pollfd fd = { arg[0], (sent < total) * POLLOUT | (got < total) * POLLIN, 0 };
		long count;

		if (poll(&fd, 1, -1) < 0)
			return -1;
		if (fd.revents & POLLOUT) {
			count = send(fd.fd, pattern(arg[1] + sent), next_size(sent, total),
				     MSG_DONTWAIT | MSG_NOSIGNAL);
			if (count < 0)
				return -1;
			sent += count;
		}
		if (fd.revents & ~POLLOUT) {
			count = recv(fd.fd, buffer, next_size(got, total), MSG_DONTWAIT);
			if (count <= 0)
				return count ?: got;
			got += verified(count, arg[1] + 1 + got);
		}
	}
	return got;
}

/* gives both ends */
static long do_pipe(void)
{
	int ends[2];

	if (pipe(ends))
		return -1;
	also(ends[0]);
	also(ends[1]);
	return 0;
}

/* ms events fd...; gives the events of each */
static long do_poll(void)
{
	struct pollfd fds[MOST_ARGS];
	int count = arg_count - 2, ready;

	for (int i = 0; i < count; i++)
		fds[i] = (struct pollfd){ arg[2 + i], arg[1], 0 };
	ready = poll(fds, count, arg[0]);
	for (int i = 0; i < count; i++)
		also(fds[i].revents);
	return ready;
}

/* as poll, for POLLIN or POLLOUT */
static long do_select(void)
{
	struct timeval time = timeval_of(arg[0]);
	fd_set set;
	int ready;

	FD_ZERO(&set);
	for (int i = 2; i < arg_count; i++)
		FD_SET(arg[i], &set);
	ready = select(FD_SETSIZE, arg[1] == POLLIN ? &set : NULL, arg[1] == POLLOUT ? &set : NULL,
		       NULL, arg[0] < 0 ? NULL : &time);
	for (int i = 2; i < arg_count; i++)
		also(FD_ISSET(arg[i], &set) ? arg[1] : 0);
	return ready;
}

static long do_epoll_create(void)
{
	return epoll_create1(0);
}

/* set operation fd events */
static long do_epoll_ctl(void)
{
	return epoll_ctl(arg[0], arg[1], arg[2], &(struct epoll_event){ arg[3], { .fd = arg[2] } });
}

/* set ms; gives a descriptor and its events for each that is ready */
static long do_epoll_wait(void)
{
	struct epoll_event events[MOST_ARGS / 2];
	int ready = epoll_wait(arg[0], events, COUNT(events), arg[1]);

	for (int i = 0; i < ready; i++) {
		also(events[i].data.fd);
		also(events[i].events);
	}
	return ready;
}

static void count_signal(int number)
{
	(void)number;
	signals++;
}

/* flags ms: a handler runs that often, or no longer if 0. Returns how often it has run. */
static long do_ticks(void)
{
	struct sigaction action = { .sa_handler = count_signal, .sa_flags = arg[0] };
	struct itimerval timer = { timeval_of(arg[1]), timeval_of(arg[1]) };

	return sigaction(SIGALRM, &action, NULL) ?: setitimer(ITIMER_REAL, &timer, NULL) ?: signals;
}

/* fd: runs cat on it, without the preload, and returns its wait status */
static long do_cat(void)
{
	pid_t child = fork();
	int status;

	if (!child) {
		if (dup2(arg[0], STDIN_FILENO) >= 0 && dup2(arg[0], STDOUT_FILENO) >= 0)
			execle("/bin/cat", "cat", NULL, (char *[]){ NULL });
		_exit(127);
	}
	return child < 0 || waitpid(child, &status, 0) < 0 ? -1 : status;
}

/* clang-format off */
#define VERB(name) { #name, do_##name }
static const struct verb {
	const char *name;
	long (*act)(void);
} verbs[] = {
	VERB(socket), VERB(bind), VERB(connect), VERB(listen), VERB(accept), VERB(shutdown),
	VERB(close), VERB(setfl), VERB(setsockopt), VERB(getsockopt), VERB(timeout),
	VERB(send), VERB(recv), VERB(sendto), VERB(recvfrom), VERB(write), VERB(read),
	VERB(pipe), VERB(poll), VERB(select), VERB(epoll_create), VERB(epoll_ctl), VERB(epoll_wait),
	VERB(ticks), VERB(cat), VERB(congestion), VERB(membership), VERB(exchange),
	VERB(raw_writes), VERB(sends), VERB(abortive),
};
/* clang-format on */

static const struct verb *parse(char *line)
{
	const char *name = strtok(line, " \n"), *word;

	memset(arg, 0, sizeof(arg));
	for (arg_count = 0; arg_count < MOST_ARGS && (word = strtok(NULL, " \n")); arg_count++)
		arg[arg_count] = strtol(word, NULL, 10);
	for (size_t i = 0; name && i < COUNT(verbs); i++)
		if (!strcmp(name, verbs[i].name))
			return &verbs[i];
	errx(2, "there is no verb '%s'", name ?: "");
}

static long microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void obey(const struct verb *verb)
{
	long start = microseconds(), result;
	int error;

	value_count = 0;
	errno = 0;
	result = verb->act();
	error = result == -1 ? errno : 0;
	printf("%ld %d %ld", result, error, microseconds() - start);
	for (int i = 0; i < value_count; i++)
		printf(" %ld", values[i]);
	putchar('\n');
	fflush(stdout);
}

int main(void)
{
	char line[256];

	make_stream(stream, sizeof(stream));
	for (;;) {
		if (fgets(line, sizeof(line), stdin))
			obey(parse(line));
		else if (feof(stdin) || errno != EINTR)
			return !feof(stdin);
		clearerr(stdin);
	}
}
