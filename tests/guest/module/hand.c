// SPDX-License-Identifier: MIT
#include "hand.h"

#include <grp.h>
#include <signal.h>
#include <sys/time.h>

#define KEEPER_TICK_US 20000

/* In the library's part of the arena. */
struct orders {
	pid_t creator;
	bool dismissed;
};

void fail(const char *text, const char *file, int line)
{
	fprintf(stderr, "%s:%d: not so: %s (errno %d)\n", file, line, text, errno);
	_exit(1);
}

void become(uid_t user, gid_t group)
{
	CHECK(!seteuid(0) && !setgroups(0, NULL));
	CHECK(!setresgid(group, group, group) && !setresuid(user, user, user));
}

void act_as(uid_t user)
{
	CHECK(!seteuid(0) && !setegid(OWNER) && !seteuid(user));
}

struct sockaddr_in name_of(const char *address, int port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(port),
				     .sin_addr = { inet_addr(address) } };
}

int open_card(void)
{
	int device = open(TW_DEVICE, O_RDWR);
	int card = ioctl(device, TW_RAW_IOC_OPEN, &(struct tw_raw_name){ .card = 0 });

	CHECK(card >= 0 && !close(device));
	return card;
}

int create_stack(void)
{
	int device = open(TW_DEVICE, O_RDWR), error;

	if (device < 0 || !ioctl(device, TW_IOC_CREATE, &(struct tw_open){ .abi = TW_ABI }))
		return device;
	error = errno;
	close(device);
	errno = error;
	return -1;
}

static void *map_region(const struct stack *stack, size_t offset, size_t bytes, int protection)
{
	void *at = mmap(stack->base + offset, bytes, protection, MAP_SHARED | MAP_FIXED,
			stack->device, (off_t)offset);

	CHECK(at != MAP_FAILED);
	return at;
}

struct stack map_stack(int device)
{
	struct stack stack = { .device = device };

	stack.base = mmap(NULL, TW_MAP_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(device >= 0 && stack.base != MAP_FAILED);
	stack.arena = map_region(&stack, TW_MAP_ARENA, TW_ARENA_BYTES, READ_WRITE);
	map_region(&stack, TW_MAP_BOARD, TW_BOARD_BYTES, PROT_READ);
	map_region(&stack, TW_MAP_BACKLOG, sizeof(struct tw_backlog), PROT_READ);
	map_region(&stack, TW_MAP_CALLS, TW_CALLS_BYTES, PROT_NONE);
	return stack;
}

static volatile struct orders *orders_of(const struct stack *stack)
{
	return (struct orders *)(stack->base + TW_ARENA_PRIVATE);
}

struct stack new_stack(void)
{
	struct stack stack = map_stack(create_stack());

	orders_of(&stack)->creator = getpid();
	return stack;
}

struct tw_shared_socket *slot_of(const struct stack *stack, uint32_t slot)
{
	return (struct tw_shared_socket *)(stack->base + TW_ARENA_SOCKETS + slot * TW_SOCKET_BYTES);
}

int call(const struct stack *stack, unsigned int op, struct tw_call arguments)
{
	stack->arena->call = arguments;
	return msync(stack->base + TW_MAP_CALLS + op * PAGE, PAGE, MS_SYNC);
}

int adopt(const struct stack *stack, int fd, enum tw_adopt_op op, uint32_t slot, int to_port)
{
	struct tw_adopt request = { .arena = (uintptr_t)stack->arena,
				    .op = op,
				    .socket = slot,
				    .to = { inet_addr(PEER) },
				    .to_port = htons(to_port) };

	return setsockopt(fd, SOL_IP, TW_SO_ADOPT, &request, sizeof(request));
}

void dismiss_keeper(const struct stack *stack)
{
	orders_of(stack)->dismissed = true;
}

static void interrupt(int signal)
{
	(void)signal;
}

int keep(void)
{
	const struct itimerval tick = { { 0, KEEPER_TICK_US }, { 0, KEEPER_TICK_US } };
	const struct stack stack = map_stack(STDIN_FILENO);
	volatile struct orders *orders = orders_of(&stack);

	CHECK(!ioctl(stack.device, TW_IOC_KEEPER_HELLO, &(struct tw_hello){ .abi = TW_ABI }));
	CHECK(!sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt }, NULL));
	CHECK(!setitimer(ITIMER_REAL, &tick, NULL));
	while (ioctl(stack.device, TW_IOC_KEEPER_WAIT) && !orders->dismissed &&
	       (!orders->creator || getpgid(orders->creator) >= 0)) {
		stack.arena->attention = 0;
		stack.arena->deadline = TW_NEVER;
		for (int set = 0; set < TW_MAX_SETS; set++)
			stack.arena->sets[set].recalled = 0;
		usleep(KEEPER_TICK_US / 4);
	}
	return 0;
}
