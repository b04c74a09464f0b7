/* SPDX-License-Identifier: MIT */
/*
 * Checks the module against include/uapi, with no library: this program plays the stack by hand.
 * Started with no argument, it is a keeper that does nothing. Its argument names a check.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "uapi/arena.h"
#include "uapi/board.h"
#include "uapi/control.h"
#include "uapi/socket.h"

#define READ_WRITE  (PROT_READ | PROT_WRITE)
#define OURS	    "10.10.0.50"
#define PEER	    "10.10.0.100"
#define PATIENCE_MS 20000

#define CHECK(condition)   check(condition, #condition, __LINE__)
#define FAILS(call, error) CHECK((long)(call) == -1 && errno == (error))

static int device;
static char *base;
static struct tw_arena *arena;
static const struct tw_board *board;
static const struct tw_backlog *backlog;

static void check(int good, const char *text, int line)
{
	if (good)
		return;
	fprintf(stderr, "line %d: %s (errno %d)\n", line, text, errno);
	exit(1);
}

static void *map(size_t offset, size_t bytes, int protection)
{
	return mmap(base + offset, bytes, protection, MAP_SHARED | MAP_FIXED, device,
		    (off_t)offset);
}

static void map_stack(void)
{
	base = mmap(NULL, TW_MAP_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(base != MAP_FAILED);
	CHECK((arena = map(TW_MAP_ARENA, TW_ARENA_BYTES, READ_WRITE)) != MAP_FAILED);
	CHECK((board = map(TW_MAP_BOARD, TW_BOARD_BYTES, PROT_READ)) != MAP_FAILED);
	CHECK((backlog = map(TW_MAP_BACKLOG, sizeof(*backlog), PROT_READ)) != MAP_FAILED);
	CHECK(map(TW_MAP_CALLS, TW_CALLS_BYTES, PROT_NONE) != MAP_FAILED);
}

static int create_stack(void)
{
	struct tw_open request = { .abi = TW_ABI };

	CHECK((device = open(TW_DEVICE, O_RDWR)) >= 0);
	return ioctl(device, TW_IOC_CREATE, &request);
}

/* What the keeper tells the checks, in the library's part of the arena. */
struct keeper {
	pid_t pid;
	int wakes;
};

static volatile struct keeper *keeper(void)
{
	return (struct keeper *)(base + TW_ARENA_PRIVATE);
}

static int keep(void)
{
	struct tw_hello hello = { .abi = TW_ABI };

	map_stack();
	keeper()->pid = getpid();
	CHECK(!ioctl(device, TW_IOC_KEEPER_HELLO, &hello));
	while (ioctl(device, TW_IOC_KEEPER_WAIT) > 0) {
		arena->attention = 0;
		arena->deadline = TW_NEVER;
		keeper()->wakes++;
	}
	return 0;
}

static int call(enum tw_call_op op, struct tw_call arguments)
{
	arena->call = arguments;
	return msync(base + TW_MAP_CALLS + op * TW_PAGE_BYTES, TW_PAGE_BYTES, MS_SYNC);
}

#define CALL(op, ...) call(TW_CALL_##op, (struct tw_call){ __VA_ARGS__ })

static struct tw_shared_socket *slot(unsigned int n)
{
	return (struct tw_shared_socket *)(base + TW_ARENA_SOCKETS + n * TW_SOCKET_BYTES);
}

static int adopt(int fd, enum tw_adopt_op op, unsigned int n, const char *to)
{
	struct tw_adopt request = { (__u64)arena, op, n, { inet_addr(to) }, htons(9), 0 };

	return setsockopt(fd, SOL_IP, TW_SO_ADOPT, &request, sizeof(request));
}

static int bound(int type, int port)
{
	struct sockaddr_in any = { .sin_family = AF_INET, .sin_port = htons(port) };
	int fd = socket(AF_INET, type | SOCK_NONBLOCK, 0), on = 1;

	CHECK(!setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)));
	CHECK(!bind(fd, (struct sockaddr *)&any, sizeof(any)));
	return fd;
}

static int connect_to(int fd, const char *address, int port)
{
	struct sockaddr_in to = { .sin_family = AF_INET,
				  .sin_port = htons(port),
				  .sin_addr = { inet_addr(address) } };

	return connect(fd, (struct sockaddr *)&to, sizeof(to));
}

/* Socket n's stream uses chunk n. */
static void deliver(unsigned int n, const void *bytes, size_t count)
{
	slot(n)->rx.chunks[0] = n;
	memcpy(base + TW_ARENA_CHUNKS + n * TW_CHUNK_BYTES + slot(n)->rx.tail, bytes, count);
	slot(n)->rx.tail += count;
}

static int polled(int fd, short events, int timeout)
{
	struct pollfd entry = { fd, events, 0 };

	CHECK(poll(&entry, 1, timeout) >= 0);
	return entry.revents;
}

static void await_the_test(void)
{
	puts("ready");
	fflush(stdout);
	CHECK(getchar() == '\n');
}

static void check_mappings(void)
{
	struct tw_open which = { .abi = TW_ABI, .id = arena->id };
	int token = CALL(TOKEN, 0), status;

	FAILS(map(TW_MAP_BOARD, TW_BOARD_BYTES + 1, PROT_READ), EINVAL);
	FAILS(map(TW_MAP_PORT(2), TW_PAGE_BYTES, PROT_READ), EINVAL);
	FAILS(map(TW_MAP_PORT(0), TW_RING_BYTES, READ_WRITE), EACCES);
	FAILS(mprotect((void *)backlog, TW_PAGE_BYTES, READ_WRITE), EACCES);
	FAILS(mmap(NULL, TW_PAGE_BYTES, READ_WRITE, MAP_PRIVATE, device, 0), EINVAL);
	FAILS(call(TW_CALL_COUNT, (struct tw_call){ 0 }), EINVAL);

	/* Splitting a mapping keeps the token; a child gets its own, and can die holding the lock.
	 */
	CHECK(token > 0 && !munmap(base + TW_ARENA_CHUNKS, TW_CHUNK_BYTES) &&
	      CALL(TOKEN, 0) == token);
	if (!fork()) {
		arena->lock = CALL(TOKEN, 0) | TW_LOCK_WAITERS;
		_exit(0);
	}
	CHECK(wait(&status) > 0 && !status && arena->lock != (token | TW_LOCK_WAITERS));
	CHECK(CALL(LOCK_WAIT, 0) == (int)(arena->lock & ~TW_LOCK_WAITERS));

	device = open(TW_DEVICE, O_RDWR);
	CHECK(!ioctl(device, TW_IOC_INSPECT, &which));
	FAILS(mmap(NULL, TW_PAGE_BYTES, READ_WRITE, MAP_SHARED, device, 0), EACCES);
	FAILS(map(TW_MAP_PORT(0), TW_RING_BYTES, PROT_READ), EACCES);
	CHECK(map(TW_MAP_ARENA, TW_ARENA_BYTES, PROT_READ) == arena && arena->id == which.id);
	FAILS(msync(base + TW_MAP_CALLS, TW_PAGE_BYTES, MS_SYNC), EPERM);
	FAILS(adopt(bound(SOCK_DGRAM, 0), TW_ADOPT_DATAGRAM, 1, PEER), EPERM);
}

static void check_connection(void)
{
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), count;
	char bytes[16];

	FAILS(adopt(fd, TW_ADOPT_CONNECT, TW_MAX_SOCKETS, PEER), EINVAL);
	FAILS(adopt(fd, TW_ADOPT_CONNECT, 1, "127.0.0.1"), EMEDIUMTYPE);
	CHECK(!adopt(fd, TW_ADOPT_CONNECT, 1, PEER) && slot(1)->events == TW_EVENT_ADOPTED);
	FAILS(connect_to(fd, PEER, 9), EALREADY);
	slot(1)->error = ECONNREFUSED;
	slot(1)->state = TW_STATE_CLOSED;
	FAILS(connect_to(fd, PEER, 9), ECONNREFUSED);
	CHECK((slot(1)->notices & TW_NOTICE_RELEASED) && !CALL(FINISH, .socket = 1));

	CHECK(!adopt(fd, TW_ADOPT_CONNECT, 2, PEER) && slot(2)->tuple.local.v4 == inet_addr(OURS));
	slot(2)->state = TW_STATE_CONNECTED | TW_STATE_WRITABLE;
	CHECK(!connect_to(fd, PEER, 9) && polled(fd, POLLIN | POLLOUT, 0) == POLLOUT);
	CHECK(write(fd, "order", 5) == 5 && (slot(2)->notices & TW_NOTICE_QUEUED));
	CHECK(CALL(PULL, .socket = 2, .bytes = 99) == 5 && !memcmp(arena->scratch, "order", 5));
	deliver(2, "filled", 6);
	slot(2)->error = ECONNRESET;
	slot(2)->state |= TW_STATE_CLOSED;
	CHECK(!ioctl(fd, FIONREAD, &count) && count == 6 && recv(fd, bytes, 2, MSG_PEEK) == 2);
	CHECK(read(fd, bytes, sizeof(bytes)) == 6 && !memcmp(bytes, "filled", 6));
	FAILS(read(fd, bytes, 1), ECONNRESET);
	FAILS(send(fd, "x", 1, MSG_NOSIGNAL), EPIPE);
	CHECK(read(fd, bytes, 1) == 0 && !slot(2)->notices);

	slot(2)->rx.tail = 1ULL << 40;
	slot(2)->rx.chunks[0] = TW_MAX_CHUNKS - 1;
	FAILS(read(fd, bytes, 1), EIO);
	CHECK(!close(fd) && slot(2)->generation == 1 && !CALL(FINISH, .socket = 2));
}

static void check_listener(void)
{
	struct tw_arrival arrival = {
		2, { { inet_addr(PEER) }, { inet_addr(OURS) }, htons(9), htons(700) }
	};
	int fd = bound(SOCK_STREAM, 700), local = socket(AF_INET, SOCK_STREAM, 0), child;
	struct sockaddr_in peer = { 0 };
	socklen_t bytes = sizeof(peer);

	CHECK(!listen(fd, 5) && !adopt(fd, TW_ADOPT_LISTEN, 1, PEER) &&
	      slot(1)->options.backlog == 5);
	FAILS(accept(fd, NULL, NULL), EAGAIN);
	CHECK(!connect_to(local, "127.0.0.1", 700) && polled(fd, POLLIN, PATIENCE_MS) == POLLIN);
	CHECK(slot(1)->notices == TW_NOTICE_UNDERNEATH && !close(accept(fd, NULL, NULL)) &&
	      !slot(1)->notices);

	/* The second time, the first has left the tuple in TIME-WAIT. */
	for (; arrival.socket <= 3; arrival.socket++) {
		deliver(1, &arrival, sizeof(arrival));
		CHECK((child = accept(fd, (struct sockaddr *)&peer, &bytes)) >= 0 &&
		      peer.sin_port == htons(9));
		CHECK(slot(arrival.socket)->kind == TW_KIND_STREAM && !close(child));
		CHECK(!CALL(FINISH, .socket = arrival.socket, .time_wait.enter = 1));
	}
	arrival.tuple.local_port = htons(22);
	deliver(1, &arrival, sizeof(arrival));
	FAILS(accept(fd, NULL, NULL), ECONNABORTED);
	CHECK(slot(arrival.socket)->notices == TW_NOTICE_RELEASED);
	CHECK(!close(fd) && !listen(bound(SOCK_STREAM, 700), 1));
	CHECK(!CALL(HOP, .socket = 1, .to = { inet_addr(PEER) }) && arena->call.hop.mtu == 1500);
}

/* The test sends "claimed" to port 700, and then "shared". */
static void check_datagrams(void)
{
	int fd = bound(SOCK_DGRAM, 700), rival;
	char bytes[16];

	CHECK(!adopt(fd, TW_ADOPT_DATAGRAM, 1, PEER));
	await_the_test();
	CHECK(backlog->tail == 1 && !memcmp(backlog->slots[0].data + 42, "claimed", 7));
	FAILS(read(fd, bytes, sizeof(bytes)), EAGAIN);

	rival = bound(SOCK_DGRAM, 700);
	CHECK(!adopt(rival, TW_ADOPT_DATAGRAM, 2, PEER) && slot(1)->notices == TW_NOTICE_UNCLAIMED);
	await_the_test();
	CHECK(polled(rival, POLLIN, PATIENCE_MS) && read(rival, bytes, sizeof(bytes)) == 6);
	CHECK(!close(rival) && !slot(1)->notices && backlog->tail == 1);

	deliver(1, &(struct tw_datagram){ .bytes = 4 }, sizeof(struct tw_datagram));
	deliver(1, "tick", 4);
	CHECK(recv(fd, bytes, 2, MSG_TRUNC) == 4 && slot(1)->rx.head == slot(1)->rx.tail);
	CHECK(!connect_to(fd, PEER, 9) && slot(1)->tuple.remote_port == htons(9));
}

static int with_ate_id(int id)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	CHECK(!adopt(fd, TW_ADOPT_OPTIONS, 0, PEER));
	CHECK(!setsockopt(fd, TW_SOL_EXASOCK, TW_SO_EXA_ATE, &id, sizeof(id)));
	return fd;
}

static void check_ate_ids(void)
{
	int first = with_ate_id(7), second = with_ate_id(7);

	FAILS(connect_to(first, PEER, 9), EOPNOTSUPP);
	FAILS(listen(first, 1), EOPNOTSUPP);
	FAILS(adopt(first, TW_ADOPT_CONNECT, 1, "127.0.0.1"), EOPNOTSUPP);
	FAILS(adopt(with_ate_id(512), TW_ADOPT_CONNECT, 1, PEER), EINVAL);
	CHECK(!adopt(first, TW_ADOPT_CONNECT, 1, PEER) && slot(1)->ate_id == 7);
	FAILS(adopt(second, TW_ADOPT_CONNECT, 2, PEER), EBUSY);
	CHECK(!close(first));
	FAILS(adopt(second, TW_ADOPT_CONNECT, 2, PEER), EAGAIN);
	CHECK(!CALL(ATE_FREE, .socket = 1) && !adopt(second, TW_ADOPT_CONNECT, 2, PEER));
}

/* Waits for the hop to settle, asking again only when the version says so. */
static struct tw_hop settled_hop(const char *to)
{
	struct tw_hop hop = { .state = TW_HOP_RESOLVING };

	for (int ms = 0; hop.state == TW_HOP_RESOLVING && ms < PATIENCE_MS; ms++, usleep(1000))
		if (hop.version != board->hop_version &&
		    !CALL(HOP, .socket = 1, .to = { inet_addr(to) }))
			hop = arena->call.hop;
	return hop;
}

/* The test makes the peer's entry stale, and then changes its MAC address. */
static void check_hops(void)
{
	struct tw_hop hop;

	CHECK(!adopt(bound(SOCK_DGRAM, 0), TW_ADOPT_DATAGRAM, 1, PEER));
	CHECK(settled_hop("127.0.0.1").state == TW_HOP_ELSEWHERE);
	CHECK(settled_hop("192.0.2.1").error == ENETUNREACH);
	CHECK(settled_hop("10.10.0.99").error == EHOSTUNREACH);
	CHECK(settled_hop(PEER).state == TW_HOP_READY);
	hop = settled_hop(PEER);
	CHECK(hop.mac[5] == 100 && hop.source.v4 == inet_addr(OURS));
	await_the_test();
	CHECK(board->hop_version == hop.version);
	await_the_test();
	CHECK(board->hop_version != hop.version && settled_hop(PEER).mac[5] == 1);
}

static void await_keeper(int wakes)
{
	for (int ms = 0; keeper()->wakes < wakes && ms < PATIENCE_MS; ms++)
		usleep(1000);
	CHECK(keeper()->wakes == wakes);
}

static void check_alerts(void)
{
	const __u64 later = 100000;
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	__u64 due = tw_board_now(board) + later;
	char byte;

	arena->deadline = due;
	CHECK(!CALL(LOOK, 0));
	await_keeper(1);
	CHECK(tw_board_now(board) >= due && arena->next_look == TW_NEVER);

	/* An alert leaves an attended stack alone, but only for as long as it is attended. */
	arena->attended_until = TW_NEVER;
	CHECK(!adopt(fd, TW_ADOPT_CONNECT, 1, PEER));
	slot(1)->state = TW_STATE_CONNECTED;
	CHECK(!shutdown(fd, SHUT_WR) && !usleep(later) && keeper()->wakes == 1);
	CHECK(polled(fd, TW_POLL_SLEEPER, 0) == TW_POLL_SLEEPER && arena->marked[0] == 1 << 1);
	arena->attended_until = 0;
	await_keeper(2);

	if (!fork())
		_exit(read(fd, &byte, 1) != 1);
	while (!__atomic_load_n(&slot(1)->wanted, __ATOMIC_SEQ_CST))
		usleep(1000);
	deliver(1, "x", 1);
	CHECK(!CALL(WAKE, .socket = 1) && wait(NULL) > 0 && slot(1)->rx.head == 1);
	CHECK(!CALL(WAKE, .socket = 1) && !slot(1)->wanted);
}

/* The test expects a datagram at its port 701 by each way of sending. */
static void check_sending(void)
{
	struct {
		struct iphdr ip;
		struct udphdr udp;
	} packet = { .ip = { .version = 4, .ihl = 5, .ttl = 9, .protocol = IPPROTO_UDP },
		     .udp = { .source = htons(700),
			      .dest = htons(701),
			      .len = htons(sizeof(packet.udp)) } };
	struct tw_tx_record record = { .kind = TW_RECORD_RAW,
				       .size = TW_RAW_SIZE(ETH_HLEN + sizeof(packet)) };
	struct ethhdr ethernet = { .h_proto = htons(ETH_P_IP) };
	__u32 bytes = TW_RECORD_HEAD + record.size, sum = 0;
	__u16 words[sizeof(packet.ip) / 2];

	packet.ip.tot_len = htons(sizeof(packet));
	packet.ip.saddr = inet_addr(OURS);
	packet.ip.daddr = inet_addr(PEER);
	memcpy(words, &packet.ip, sizeof(words));
	for (size_t i = 0; i < sizeof(words) / sizeof(words[0]); i++)
		sum += words[i];
	packet.ip.check = ~(sum % 0xffff);

	CHECK(!adopt(bound(SOCK_DGRAM, 700), TW_ADOPT_DATAGRAM, 1, PEER));
	memcpy(arena->scratch, &packet, sizeof(packet));
	FAILS(CALL(SEND, .socket = 1, .bytes = TW_SCRATCH_BYTES + 1), EMSGSIZE);
	CHECK(!CALL(SEND, .socket = 1, .bytes = sizeof(packet)));

	memcpy(ethernet.h_dest, settled_hop(PEER).mac, ETH_ALEN);
	memcpy(ethernet.h_source, board->port[0].mac, ETH_ALEN);
	memcpy(mempcpy(mempcpy(arena->scratch, &record, sizeof(record)), &ethernet, ETH_HLEN),
	       &packet, sizeof(packet));
	FAILS(CALL(TRANSMIT, .bytes = bytes - 1), EINVAL);
	FAILS(CALL(TRANSMIT, .bytes = bytes, .port = TW_MAX_PORTS), ENODEV);
	CHECK(!CALL(TRANSMIT, .bytes = bytes));
}

static void check_watch(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int set = epoll_create1(0), watch = CALL(WATCH, .set = 1, .fd = set), pipes[2];

	FAILS(CALL(WATCH, .set = 1, .fd = set), EBUSY);
	FAILS(CALL(WATCH, .set = 2, .fd = device), EINVAL);
	CHECK(!pipe(pipes) && !epoll_ctl(set, EPOLL_CTL_ADD, pipes[0], &event));
	CHECK(!epoll_ctl(set, EPOLL_CTL_ADD, watch, &event) && !epoll_wait(set, &event, 1, 0));
	CHECK(!arena->sets[1].kernel_ready && write(pipes[1], "", 1) &&
	      arena->sets[1].kernel_ready);
	CHECK(!close(pipes[0]));
	arena->sets[1].sleepers = arena->sets[1].ready = 1;
	CHECK(!CALL(WAKE_SET, .set = 1) && epoll_wait(set, &event, 1, 0) == 1);
	CHECK(!close(watch) && arena->sets[1].released);
}

static void check_keeper_death(void)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0), udp = bound(SOCK_DGRAM, 0);
	char byte;

	CHECK(!adopt(fd, TW_ADOPT_CONNECT, 1, PEER) && !adopt(udp, TW_ADOPT_DATAGRAM, 2, PEER));
	slot(1)->state = TW_STATE_CONNECTED;
	CHECK(keeper()->pid > 0 && !kill(keeper()->pid, SIGKILL));
	FAILS(read(fd, &byte, 1), ECONNABORTED);
	CHECK(arena->dead && !connect_to(udp, PEER, 9) && (slot(2)->notices & TW_NOTICE_DEAD));
}

/* The test unbinds the driver. */
static void check_removal(void)
{
	const volatile __u32 *registers =
		map(TW_MAP_PORT(0) + TW_PORT_REGISTERS, TW_PAGE_BYTES, READ_WRITE);
	const volatile __u8 *ring = map(TW_MAP_PORT(0), TW_RING_BYTES, PROT_READ);
	__u8 fill = ring[TW_RING_BYTES - 1];

	CHECK(!adopt(with_ate_id(0), TW_ADOPT_CONNECT, 1, PEER) && registers[0] == 1);
	CHECK(!CALL(BORROW, .bytes = 1) && arena->call.loan.offset == 4 * TW_PAGE_BYTES);
	FAILS(CALL(BORROW, .bytes = 1), EEXIST);
	await_the_test();
	CHECK(!arena->ports_here && registers[0] == ~0U && ring[TW_RING_BYTES - 1] == fill);
	FAILS(CALL(TRANSMIT, .bytes = 100), ENETDOWN);
}

static const struct {
	const char *name;
	void (*run)(void);
} checks[] = {
	{ "mappings", check_mappings }, { "connection", check_connection },
	{ "listener", check_listener }, { "datagrams", check_datagrams },
	{ "ate-ids", check_ate_ids },	{ "hops", check_hops },
	{ "alerts", check_alerts },	{ "sending", check_sending },
	{ "watch", check_watch },	{ "keeper-death", check_keeper_death },
	{ "removal", check_removal },
};

int main(int argc, char **argv)
{
	if (argc < 2)
		return keep();
	if (!strcmp(argv[1], "no-keeper")) {
		FAILS(create_stack(), ECHILD);
		return 0;
	}
	for (size_t i = 0; i < sizeof(checks) / sizeof(checks[0]); i++) {
		if (!strcmp(argv[1], checks[i].name)) {
			CHECK(!create_stack());
			map_stack();
			checks[i].run();
			return 0;
		}
	}
	return 2;
}
