// SPDX-License-Identifier: MIT
/*
 * The NVMe/TCP socket options as a process meets them. It plays both ends of each connection, the
 * far one in the namespace that examples/nvme-target.sh makes.
 *
 *	nvme-options CASE
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <tickwire/nvme.h>
#include <unistd.h>

#define TARGET	     "10.10.0.100"
#define NOBODY	     65534
#define PAGE	     4096
#define HEADER_BYTES 24
#define DATA_BYTES   6000
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define EQUAL(got, wanted)    equal(__LINE__, #got, (long)(got), (long)(wanted))
#define OK(call)	      EQUAL((call) >= 0, true)
#define REFUSED(call, reason) (EQUAL(call, -1), EQUAL(errno, reason))

struct pair {
	int near, far;
};

static char data[DATA_BYTES];

static void equal(int line, const char *what, long got, long wanted)
{
	if (got != wanted)
		err(1, "line %d: %s is %ld, not %ld; errno", line, what, got, wanted);
}

static int socket_in(const char *namespace)
{
	int home = open("/proc/self/ns/net", O_RDONLY), away = open(namespace, O_RDONLY), fd;

	OK(setns(away, CLONE_NEWNET));
	OK(fd = socket(AF_INET, SOCK_STREAM, 0));
	OK(setns(home, CLONE_NEWNET));
	close(home);
	close(away);
	return fd;
}

static struct pair connect_in(const char *namespace, const char *address)
{
	struct sockaddr_in name = { AF_INET, .sin_addr = { inet_addr(address) } };
	struct pair pair = { .near = socket(AF_INET, SOCK_STREAM, 0) };
	int listener = socket_in(namespace);

	OK(bind(listener, (struct sockaddr *)&name, sizeof(name)));
	OK(getsockname(listener, (struct sockaddr *)&name, &(socklen_t){ sizeof(name) }));
	OK(listen(listener, 1));
	OK(connect(pair.near, (struct sockaddr *)&name, sizeof(name)));
	OK(pair.far = accept(listener, NULL, NULL));
	OK(setsockopt(pair.far, SOL_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
	close(listener);
	return pair;
}

static struct pair plain(void)
{
	return connect_in("/run/netns/target", TARGET);
}

static int attach(int fd)
{
	return setsockopt(fd, SOL_TCP, TCP_ULP, TW_NVME_ULP, sizeof(TW_NVME_ULP));
}

static int set_queue(int fd, struct tw_nvme_queue queue)
{
	return setsockopt(fd, SOL_TW_NVME, TW_NVME_QUEUE, &queue, sizeof(queue));
}

static struct pair offloaded(uint8_t digests)
{
	struct pair pair = plain();

	OK(attach(pair.near));
	OK(set_queue(pair.near, (struct tw_nvme_queue){ .digests = digests }));
	return pair;
}

static int lend(int fd, uint16_t id, const void *buffer, uint32_t bytes)
{
	struct tw_nvme_buffer value = { (uintptr_t)buffer, bytes, id, 0 };

	return setsockopt(fd, SOL_TW_NVME, TW_NVME_REGISTER, &value, sizeof(value));
}

static int teardown(int fd, uint32_t id)
{
	return setsockopt(fd, SOL_TW_NVME, TW_NVME_TEARDOWN, &id, sizeof(id));
}

static int ask_digest(int fd, uint32_t after, uint32_t bytes)
{
	struct tw_nvme_tx_digest value = { after, bytes };

	return setsockopt(fd, SOL_TW_NVME, TW_NVME_TX_DIGEST, &value, sizeof(value));
}

static char *map(size_t bytes, int protection)
{
	char *memory = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	EQUAL(memory == MAP_FAILED, false);
	return memory;
}

static char *fresh(size_t bytes)
{
	return map(bytes, PROT_READ | PROT_WRITE);
}

static long pinned_kib(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];
	long kib = -1;

	while (status && fgets(line, sizeof(line), status))
		if (!strncmp(line, "VmPin:", 6))
			kib = strtol(line + 6, NULL, 10);
	if (status)
		fclose(status);
	return kib;
}

static void await_bytes(int fd, int wanted)
{
	for (int tries = 0, queued = 0; queued < wanted; usleep(1000)) {
		OK(ioctl(fd, FIONREAD, &queued));
		EQUAL(++tries < 20000, true);
	}
}

/* Begins a C2HData PDU of all of `data`, with no digests. The header is read, the `bytes` not. */
static void begin_pdu(struct pair pair, uint16_t id, int bytes)
{
	const uint32_t header[] = {
		0x18180407, HEADER_BYTES + DATA_BYTES, id, 0, DATA_BYTES, 0,
	};
	char got[HEADER_BYTES];

	EQUAL(write(pair.far, header, HEADER_BYTES), HEADER_BYTES);
	EQUAL(write(pair.far, data, bytes), bytes);
	await_bytes(pair.near, HEADER_BYTES + bytes);
	EQUAL(read(pair.near, got, HEADER_BYTES), HEADER_BYTES);
	EQUAL(memcmp(got, header, HEADER_BYTES), 0);
}

/* Reads a PDU's data in two parts with one call. Returns the bytes placed, or -1 for no report. */
static long read_data(int fd, char *to)
{
	_Alignas(struct cmsghdr) char control[64];
	struct iovec parts[] = { { to, 1001 }, { to + 1001, DATA_BYTES - 1001 } };
	struct msghdr message = { NULL, 0, parts, COUNT(parts), control, sizeof(control), 0 };
	struct tw_nvme_report report;
	struct cmsghdr *first;

	EQUAL(recvmsg(fd, &message, MSG_WAITALL), DATA_BYTES);
	EQUAL(memcmp(to, data, DATA_BYTES), 0);
	first = CMSG_FIRSTHDR(&message);
	if (!first)
		return -1;
	EQUAL(first->cmsg_level, SOL_TW_NVME);
	EQUAL(first->cmsg_type, TW_NVME_REPORT);
	memcpy(&report, CMSG_DATA(first), sizeof(report));
	return report.placed;
}

static void attaching(void)
{
	struct pair pair = plain(), local = connect_in("/proc/self/ns/net", "127.0.0.1");
	const struct tw_nvme_queue good = { 0 };

	REFUSED(attach(socket(AF_INET, SOCK_STREAM, 0)), ENOTCONN);
	OK(attach(local.near));
	REFUSED(set_queue(local.near, good), EOPNOTSUPP);
	begin_pdu(local, 1, DATA_BYTES);
	EQUAL(read_data(local.near, fresh(DATA_BYTES)), -1);

	OK(seteuid(NOBODY));
	REFUSED(attach(pair.near), EPERM);
	OK(seteuid(0));
	OK(attach(pair.near));
	REFUSED(attach(pair.near), EEXIST);
	REFUSED(lend(pair.near, 1, fresh(PAGE), PAGE), ENOTCONN);
	REFUSED(teardown(pair.near, 1), ENOTCONN);
	REFUSED(ask_digest(pair.near, 0, 1), ENOTCONN);
	REFUSED(set_queue(pair.near, (struct tw_nvme_queue){ .digests = 4 }), EINVAL);
	REFUSED(set_queue(pair.near, (struct tw_nvme_queue){ .alignment = 32 }), EINVAL);
	REFUSED(set_queue(pair.near, (struct tw_nvme_queue){ .reserved[5] = 1 }), EINVAL);
	OK(set_queue(pair.near, good));
	REFUSED(set_queue(pair.near, good), EALREADY);
	OK(setsockopt(pair.near, SOL_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
}

static void lengths(void)
{
	static const socklen_t sizes[] = {
		[TW_NVME_QUEUE] = sizeof(struct tw_nvme_queue),
		[TW_NVME_REGISTER] = sizeof(struct tw_nvme_buffer),
		[TW_NVME_TEARDOWN] = sizeof(uint32_t),
		[TW_NVME_RESYNC] = sizeof(uint32_t),
		[TW_NVME_TX_DIGEST] = sizeof(struct tw_nvme_tx_digest),
	};
	int fd = offloaded(0).near;

	for (int name = TW_NVME_QUEUE; name < (int)COUNT(sizes); name++) {
		REFUSED(setsockopt(fd, SOL_TW_NVME, name, data, 0), EINVAL);
		REFUSED(setsockopt(fd, SOL_TW_NVME, name, data, sizes[name] - 1), EINVAL);
		REFUSED(setsockopt(fd, SOL_TW_NVME, name, data, sizes[name] + 1), EINVAL);
		REFUSED(setsockopt(fd, SOL_TW_NVME, name, NULL, sizes[name]), EFAULT);
	}
	REFUSED(setsockopt(fd, SOL_TW_NVME, TW_NVME_STOP, data, 4), EINVAL);
	REFUSED(setsockopt(fd, SOL_TW_NVME, 0, data, 4), ENOPROTOOPT);
	REFUSED(setsockopt(fd, SOL_TW_NVME, -1, data, 4), ENOPROTOOPT);
	REFUSED(setsockopt(fd, SOL_TW_NVME, TW_NVME_STOP + 1, data, 4), ENOPROTOOPT);
}

static void bad_buffers(void)
{
	char *buffer = fresh(TW_NVME_MAX_BUFFER_BYTES + PAGE), *holed = fresh(2 * PAGE);
	struct tw_nvme_buffer reserved = { (uintptr_t)buffer, PAGE, 1, 1 };
	int fd = offloaded(0).near;

	OK(mprotect(holed + PAGE, PAGE, PROT_NONE));
	REFUSED(lend(fd, 1, buffer, 0), EINVAL);
	REFUSED(setsockopt(fd, SOL_TW_NVME, TW_NVME_REGISTER, &reserved, sizeof(reserved)), EINVAL);
	REFUSED(lend(fd, 1, buffer, TW_NVME_MAX_BUFFER_BYTES + 1), ENOBUFS);
	REFUSED(lend(fd, 1, NULL, PAGE), EFAULT);
	REFUSED(lend(fd, 1, MAP_FAILED, PAGE), EFAULT);
	REFUSED(lend(fd, 1, map(PAGE, PROT_READ), PAGE), EFAULT);
	REFUSED(lend(fd, 1, holed, PAGE + 1), EFAULT);
	REFUSED(teardown(fd, 1), ENOENT);
	OK(lend(fd, 1, buffer + 1, TW_NVME_MAX_BUFFER_BYTES));
	REFUSED(lend(fd, 1, buffer, PAGE), EEXIST);
	REFUSED(teardown(fd, 0x10001), EINVAL);
	OK(teardown(fd, 1));
	REFUSED(teardown(fd, 1), ENOENT);
	EQUAL(pinned_kib(), 0);
}

static void most_buffers(void)
{
	struct pair pair = offloaded(0);
	char *buffer = fresh(DATA_BYTES);

	for (int id = 0; id < TW_NVME_MAX_BUFFERS; id++)
		OK(lend(pair.near, id, buffer, 1));
	REFUSED(lend(pair.near, UINT16_MAX, buffer, DATA_BYTES), ENOBUFS);
	OK(teardown(pair.near, 0));
	OK(lend(pair.near, UINT16_MAX, buffer, DATA_BYTES));
	begin_pdu(pair, UINT16_MAX, DATA_BYTES);
	EQUAL(read_data(pair.near, buffer), DATA_BYTES);
	close(pair.near);
	EQUAL(pinned_kib(), 0);
}

static void most_digests(void)
{
	struct pair pair = offloaded(TW_NVME_DATA_DIGEST);

	REFUSED(ask_digest(pair.near, 0, 4), EAGAIN);
	EQUAL(write(pair.near, data, 1), 1);
	await_bytes(pair.far, 1);
	REFUSED(ask_digest(pair.near, 0, 0), EINVAL);
	REFUSED(ask_digest(pair.near, 0, UINT32_MAX), EINVAL);
	for (int i = 0; i < TW_NVME_MAX_TX_DIGESTS; i++)
		OK(ask_digest(pair.near, 8 * i, 4));
	REFUSED(ask_digest(pair.near, 8 * TW_NVME_MAX_TX_DIGESTS, 4), ENOBUFS);
}

static void placing(void)
{
	struct pair pair = offloaded(0);
	char *buffer = fresh(4 * DATA_BYTES) + 3, *other = fresh(DATA_BYTES);

	for (int id = 0; id < 4; id++)
		OK(lend(pair.near, id, buffer + id * DATA_BYTES, DATA_BYTES));
	begin_pdu(pair, 0, DATA_BYTES);
	EQUAL(memcmp(buffer, data, DATA_BYTES), 0);
	EQUAL(read_data(pair.near, buffer), DATA_BYTES);
	begin_pdu(pair, 1, DATA_BYTES);
	EQUAL(read_data(pair.near, other), 0);

	OK(teardown(pair.near, 2));
	begin_pdu(pair, 2, DATA_BYTES);
	EQUAL(read_data(pair.near, other), 0);
	OK(setsockopt(pair.near, SOL_TW_NVME, TW_NVME_STOP, NULL, 0));
	EQUAL(pinned_kib(), 0);
	REFUSED(lend(pair.near, 4, other, DATA_BYTES), ENOTCONN);
	begin_pdu(pair, 3, DATA_BYTES);
	EQUAL(read_data(pair.near, other) > 0, false);
	EQUAL(memcmp(buffer + 2 * DATA_BYTES, fresh(2 * DATA_BYTES), 2 * DATA_BYTES), 0);
}

/* The card goes on writing to the old pages, and new ones at their address must get a copy. */
static void remapping(void)
{
	struct pair pair = offloaded(0);
	char *buffer = fresh(DATA_BYTES);

	OK(lend(pair.near, 1, buffer, DATA_BYTES));
	EQUAL(mmap(buffer, DATA_BYTES, PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
	      buffer);
	begin_pdu(pair, 1, DATA_BYTES);
	EQUAL(read_data(pair.near, buffer), 0);
}

static void being_killed(void)
{
	struct pair pair = offloaded(0);

	for (int id = 0; id < 3; id++)
		OK(lend(pair.near, id, fresh(DATA_BYTES), DATA_BYTES));
	begin_pdu(pair, 0, DATA_BYTES / 2);
	raise(SIGKILL);
}

static void do_nothing(int number)
{
	(void)number;
}

static void set_timeout(int fd, long microseconds)
{
	struct timeval timeout = { .tv_usec = microseconds };

	OK(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)));
}

static void read_nothing(int fd, char *buffer)
{
	const struct itimerval often = { { 0, 20000 }, { 0, 20000 } };

	REFUSED(recv(fd, buffer, 1, MSG_DONTWAIT), EAGAIN);
	set_timeout(fd, 20000);
	REFUSED(recv(fd, buffer, 1, 0), EAGAIN);
	set_timeout(fd, 0);
	OK(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = do_nothing }, NULL));
	OK(setitimer(ITIMER_REAL, &often, NULL));
	REFUSED(recv(fd, buffer, 1, 0), EINTR);
	OK(setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL));
}

static void read_in_parts(struct pair pair, char *buffer)
{
	char *peeked = fresh(DATA_BYTES);
	pid_t child;

	begin_pdu(pair, 1, 3000);
	EQUAL(recv(pair.near, peeked, DATA_BYTES, MSG_PEEK), 3000);
	EQUAL(memcmp(peeked, data, 3000), 0);
	EQUAL(recv(pair.near, buffer, 1000, MSG_PEEK), 1000);
	EQUAL(recv(pair.near, buffer, 0, 0), 0);
	REFUSED(recv(pair.near, map(PAGE, PROT_READ), 1000, 0), EFAULT);
	EQUAL(recv(pair.near, buffer, 1000, 0), 1000);
	set_timeout(pair.near, 20000);
	EQUAL(recv(pair.near, buffer + 1000, 5000, MSG_WAITALL), 2000);
	set_timeout(pair.near, 0);

	OK(child = fork());
	for (int at = 3000; !child && at < DATA_BYTES; at += 1000) {
		usleep(20000);
		EQUAL(write(pair.far, data + at, 1000), 1000);
	}
	if (!child)
		_exit(0);
	EQUAL(recv(pair.near, buffer + 3000, 3000, MSG_WAITALL), 3000);
	EQUAL(memcmp(buffer, data, DATA_BYTES), 0);
	OK(waitpid(child, NULL, 0));
}

static void read_to_the_end(struct pair pair, char *buffer)
{
	begin_pdu(pair, 2, 100);
	close(pair.far);
	EQUAL(recv(pair.near, NULL, 10, MSG_TRUNC), 10);
	EQUAL(recv(pair.near, buffer, 1000, MSG_WAITALL), 90);
	EQUAL(memcmp(buffer, data + 10, 90), 0);
	EQUAL(recv(pair.near, buffer, 1000, 0), 0);
	EQUAL(recv(pair.near, buffer, 1000, MSG_DONTWAIT), 0);
}

static void read_to_a_reset(struct pair pair, char *buffer)
{
	const struct linger abort = { .l_onoff = 1 };

	begin_pdu(pair, 1, 100);
	OK(setsockopt(pair.far, SOL_SOCKET, SO_LINGER, &abort, sizeof(abort)));
	close(pair.far);
	EQUAL(recv(pair.near, buffer, 1000, MSG_WAITALL), 100);
	REFUSED(recv(pair.near, buffer, 1000, 0), ECONNRESET);
	EQUAL(recv(pair.near, buffer, 1000, 0), 0);
}

/* First on plain sockets, to show that these are Linux's own answers. */
static void reading(void)
{
	for (int offload = 0; offload < 2; offload++) {
		struct pair pair = offload ? offloaded(0) : plain();
		struct pair doomed = offload ? offloaded(0) : plain();
		char *buffer = fresh(DATA_BYTES);

		puts(offload ? "offloaded" : "plain");
		if (offload) {
			OK(lend(pair.near, 1, buffer, DATA_BYTES));
			OK(lend(doomed.near, 1, buffer, DATA_BYTES));
		}
		read_nothing(pair.near, buffer);
		read_in_parts(pair, buffer);
		read_to_the_end(pair, buffer);
		read_to_a_reset(doomed, buffer);
	}
}

int main(int argc, char **argv)
{
#define CASE(name)          \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		CASE(attaching),    CASE(lengths),	CASE(bad_buffers),
		CASE(most_buffers), CASE(most_digests), CASE(placing),
		CASE(remapping),    CASE(being_killed), CASE(reading),
	};

	for (size_t i = 0; i < sizeof(data); i++)
		data[i] = 1 + i % 251;
	for (size_t i = 0; argc == 2 && i < COUNT(cases); i++) {
		if (!strcmp(argv[1], cases[i].name)) {
			cases[i].run();
			return 0;
		}
	}
	errx(2, "usage: nvme-options CASE");
}
