// SPDX-License-Identifier: MIT
/* Bad pointers, sizes, indices and orders of calls, and what the answers may hold. */
#include "card/registers.h"
#include "kit.h"

#define KERNEL_ADDRESS ((void *)0xffff888000000000)

static const uint32_t huge[] = { 0x10000, 0x7fffffff, 0x80000000, 0xfffffffe };

/* The end of a page that nothing follows. */
static char *cliff(int protection, const void *bytes, size_t count)
{
	char *page = mmap(NULL, 2 * PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(page != MAP_FAILED);
	memcpy(page + PAGE - count, bytes, count);
	CHECK(!mprotect(page, PAGE, protection) && !mprotect(page + PAGE, PAGE, PROT_NONE));
	return page + PAGE - count;
}

/* `good` would succeed. Where the module answers, it has all but finished when it finds out. */
static void check_pointers(int fd, unsigned long command, const void *good)
{
	size_t bytes = _IOC_SIZE(command);

	FAILS(ioctl(fd, command, NULL), EFAULT);
	FAILS(ioctl(fd, command, KERNEL_ADDRESS), EFAULT);
	FAILS(ioctl(fd, command, cliff(READ_WRITE, good, bytes - 1)), EFAULT);
	if (_IOC_DIR(command) & _IOC_READ)
		FAILS(ioctl(fd, command, cliff(PROT_READ, good, bytes)), EFAULT);
	FAILS(ioctl(fd, command + (1 << _IOC_SIZESHIFT), good), ENOTTY);
}

CASE(bad_pointers_leave_nothing_behind)
{
	const struct tw_raw_claim what = { .address = inet_addr(OURS),
					   .port = htons(own_port),
					   .protocol = IPPROTO_TCP };
	int device, card, lease, next;

	act_as(OWNER);
	device = open(TW_DEVICE, O_RDWR);
	card = open_card();
	lease = take_lease(card, false);
	CHECK(!close(next = dup(card)));
	check_pointers(device, TW_IOC_CREATE, &(struct tw_open){ .abi = TW_ABI });
	check_pointers(device, TW_IOC_INSPECT, &(struct tw_open){ .abi = TW_ABI });
	check_pointers(device, TW_RAW_IOC_OPEN, &(struct tw_raw_name){ .card = 0 });
	check_pointers(card, TW_RAW_IOC_CARD, &(struct tw_raw_card_facts){ 0 });
	check_pointers(card, TW_RAW_IOC_PORT, &(struct tw_raw_port_facts){ .port = PORT });
	check_pointers(card, TW_RAW_IOC_RING, &(struct tw_raw_ring_request){ PORT, -1 });
	check_pointers(card, TW_RAW_IOC_LOAN,
		       &(struct tw_raw_loan_request){ .port = PORT, .bytes = 1 });
	check_pointers(card, TW_RAW_IOC_LEASE, &(struct tw_raw_lease_request){ .port = PORT });
	check_pointers(card, TW_RAW_IOC_ADD_RULE, &(struct tw_raw_rule_request){ .port = PORT });
	check_pointers(card, TW_RAW_IOC_START_HASHING, &(struct tw_raw_hash_request){ PORT, 1, 0 });
	check_pointers(lease, TW_RAW_IOC_CLAIM, &what);
	CHECK(dup(card) == next && !close(next) && !close(bound(SOCK_STREAM, own_port)));
	CHECK(!close(lease) && !close(card) && !close(device));
	act_as(0);
	await_no_users();
	check_all_free();
}

CASE(bad_socket_options)
{
	int fd;
	struct stack stack;
	struct tw_adopt request = { .op = TW_ADOPT_DATAGRAM, .socket = 1 };
	struct tw_identity identity;

	become(OWNER, OWNER);
	stack = new_stack();
	fd = bound(SOCK_DGRAM, own_port);
	FAILS(setsockopt(fd, SOL_IP, TW_SO_ADOPT, &request, sizeof(request)), EPERM);
	request.arena = (uintptr_t)stack.base + TW_MAP_BOARD;
	FAILS(setsockopt(fd, SOL_IP, TW_SO_ADOPT, &request, sizeof(request)), EPERM);
	FAILS(setsockopt(fd, SOL_IP, TW_SO_ADOPT, &request, sizeof(request) - 1), EINVAL);
	FAILS(setsockopt(fd, SOL_IP, TW_SO_ADOPT, KERNEL_ADDRESS, sizeof(request)), EFAULT);
	FAILS(adopt(&stack, fd, TW_ADOPT_DATAGRAM + 1, 1, own_port), EINVAL);
	FAILS(adopt(&stack, fd, TW_ADOPT_DATAGRAM, 0, own_port), EINVAL);
	for (size_t i = 0; i < COUNT(huge); i++)
		FAILS(adopt(&stack, fd, TW_ADOPT_DATAGRAM, huge[i], own_port), EINVAL);
	FAILS(adopt(&stack, fd, TW_ADOPT_LISTEN, 1, own_port), EMEDIUMTYPE);
	CHECK(!adopt(&stack, fd, TW_ADOPT_DATAGRAM, 1, own_port));
	FAILS(adopt(&stack, fd, TW_ADOPT_DATAGRAM, 2, own_port), EMEDIUMTYPE);
	FAILS(adopt(&stack, bound(SOCK_DGRAM, 0), TW_ADOPT_DATAGRAM, 1, own_port), EEXIST);

	FAILS(getsockopt(fd, SOL_IP, TW_SO_IDENTIFY, &identity, &(socklen_t){ 15 }), EINVAL);
	FAILS(getsockopt(fd, SOL_IP, TW_SO_IDENTIFY, KERNEL_ADDRESS, &(socklen_t){ 16 }), EFAULT);
	FAILS(getsockopt(fd, SOL_IP, TW_SO_STACK, KERNEL_ADDRESS, &(socklen_t){ 4 }), EFAULT);
	FAILS(getsockopt(fd, TW_SOL_EXASOCK, TW_SO_EXA_ATE, &identity, &(socklen_t){ -1 }), EINVAL);
	FAILS(setsockopt(fd, TW_SOL_EXASOCK, TW_SO_EXA_MCAST_LISTEN, KERNEL_ADDRESS, 12), EFAULT);
	FAILS(setsockopt(fd, SOL_IP, TW_SO_RECALL, &fd, sizeof(fd)), EINVAL);
	FAILS(ioctl(fd, TW_IOC_SLEEP, KERNEL_ADDRESS), EFAULT);
}

CASE(bad_indices)
{
	struct stack stack;
	int card, lease;

	become(OWNER, OWNER);
	stack = new_stack();
	card = open_card();
	lease = take_lease(card, false);
	for (size_t i = 0; i < COUNT(huge); i++) {
		const uint32_t n = huge[i];
		struct tw_raw_rule_request rules[] = {
			{ .port = PORT, .class = n, .number = 1 },
			{ .port = PORT, .class = TW_RULE_IP, .number = n + 1 },
		};

		FAILS(ioctl(card, TW_RAW_IOC_PORT, &(struct tw_raw_port_facts){ .port = n }),
		      ECHRNG);
		FAILS(take_ring(card, (int)n), ERANGE);
		FAILS(take_loan(card, n | 0x1000000), ENOSPC);
		for (size_t r = 0; r < COUNT(rules); r++) {
			FAILS(ioctl(card, TW_RAW_IOC_ADD_RULE, &rules[r]), EINVAL);
			FAILS(ioctl(card, TW_RAW_IOC_REMOVE_RULE, &rules[r]), ENOENT);
		}
		FAILS(ioctl(card, TW_RAW_IOC_START_HASHING,
			    &(struct tw_raw_hash_request){ PORT, 1, n }),
		      EINVAL);
		FAILS(ioctl(lease, TW_RAW_IOC_UNCLAIM, (unsigned long)n << 16), ENOENT);
		FAILS(CALL(&stack, WAKE, .socket = n), ENOENT);
		FAILS(CALL(&stack, BORROW, .port = n, .bytes = 1), ENODEV);
		FAILS(CALL(&stack, TRANSMIT, .port = PORT, .bytes = n), EMSGSIZE);
		FAILS(CALL(&stack, STRAY, .port = PORT, .bytes = n), EMSGSIZE);
		FAILS(CALL(&stack, WATCH, .set = n), EINVAL);
	}
}

CASE(calls_out_of_order)
{
	struct tw_open request = { .abi = TW_ABI };
	struct stack stack;
	int device, card;

	become(OWNER, OWNER);
	device = open(TW_DEVICE, O_RDWR);
	FAILS(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, device, 0), ENXIO);
	FAILS(fsync(device), EINVAL);
	FAILS(ioctl(device, TW_IOC_KEEPER_WAIT), EPERM);
	FAILS(ioctl(open(TW_DEVICE, O_RDONLY), TW_IOC_CREATE, &request), EACCES);

	stack = new_stack();
	request.id = stack.arena->id;
	FAILS(ioctl(stack.device, TW_IOC_CREATE, &request), EBUSY);
	FAILS(ioctl(stack.device, TW_IOC_INSPECT, &request), EBUSY);
	FAILS(ioctl(stack.device, TW_IOC_KEEPER_HELLO, &(struct tw_hello){ .abi = TW_ABI }), EPERM);
	FAILS(ioctl(stack.device, TW_RAW_IOC_OPEN, &(struct tw_raw_name){ .card = 0 }), EACCES);
	CHECK(!adopt(&stack, bound(SOCK_DGRAM, own_port), TW_ADOPT_DATAGRAM, 1, own_port));
	FAILS(CALL(&stack, FINISH, .socket = 1), EBUSY);
	FAILS(CALL(&stack, RESERVE, .socket = 1, .child = 2), EINVAL);
	FAILS(CALL(&stack, FOLLOW, .port = PORT), ENOENT);

	card = open_card();
	FAILS(add_rule(card, 1, IPPROTO_ICMP), EINVAL);
	FAILS(ioctl(card, TW_RAW_IOC_STOP_HASHING, &(struct tw_raw_hash_request){ .port = PORT }),
	      ENOENT);
	FAILS(claim(card, own_port), ENOTTY);
	FAILS(take_ring(take_ring(card, 0), 0), ENOTTY);
}

/* Neither an address in the kernel, nor what slub_debug fills objects and their edges with. */
static void check_no_kernel_bytes(const void *memory, size_t bytes)
{
	const uint8_t *at = memory;

	for (size_t i = 0; i + sizeof(uint64_t) <= bytes; i += sizeof(uint32_t)) {
		uint64_t word;
		uint32_t half;

		memcpy(&word, at + i, sizeof(word));
		half = (uint32_t)word;
		CHECK(half != 0x6b6b6b6b && half != 0x5a5a5a5a && half != 0xcccccccc);
		CHECK(i % sizeof(word) || word >> 48 != 0xffff || word == TW_NEVER);
	}
}

/* Returns the answer. A byte that the module does not own keeps the value that it had. */
static const void *answer_to(int fd, unsigned long command, const void *request)
{
	static uint8_t buffer[256] __attribute__((aligned(8)));
	size_t bytes = _IOC_SIZE(command);

	memset(buffer, 0x11, sizeof(buffer));
	memcpy(buffer, request, bytes);
	CHECK(ioctl(fd, command, buffer) >= 0);
	for (size_t i = bytes; i < sizeof(buffer); i++)
		CHECK(buffer[i] == 0x11);
	check_no_kernel_bytes(buffer, bytes);
	return buffer;
}

CASE(no_kernel_bytes_leak)
{
	static const char name[16] = "tw1", zeros[3];
	const struct tw_raw_card_facts *card_facts;
	const struct tw_raw_lease_request *lease;
	const struct tw_raw_port_facts *facts;
	struct stack stack;
	int card, listener;

	become(OWNER, OWNER);
	card = open_card();
	facts = answer_to(card, TW_RAW_IOC_PORT, &(struct tw_raw_port_facts){ .port = PORT });
	CHECK(!memcmp(facts->interface, name, sizeof(name)));
	card_facts = answer_to(card, TW_RAW_IOC_CARD, &(struct tw_raw_card_facts){ .unused = 1 });
	CHECK(!card_facts->unused);
	lease = answer_to(card, TW_RAW_IOC_LEASE, &(struct tw_raw_lease_request){ .port = PORT });
	CHECK(!memcmp(lease->unused, zeros, sizeof(zeros)));
	answer_to(card, TW_RAW_IOC_RING, &(struct tw_raw_ring_request){ PORT, -1 });
	answer_to(card, TW_RAW_IOC_LOAN, &(struct tw_raw_loan_request){ .port = PORT, .bytes = 1 });

	stack = new_stack();
	CHECK(!listen(listener = bound(SOCK_STREAM, own_port), 1));
	CHECK(!adopt(&stack, listener, TW_ADOPT_LISTEN, 1, own_port));
	CHECK(!adopt(&stack, bound(SOCK_DGRAM, own_port), TW_ADOPT_DATAGRAM, 2, own_port));
	CHECK(!CALL(&stack, HOP, .socket = 2, .to = { inet_addr(PEER) }));
	CHECK(!CALL(&stack, BORROW, .port = PORT, .bytes = 1));
	check_no_kernel_bytes(stack.arena, TW_ARENA_PRIVATE);
	check_no_kernel_bytes(slot_of(&stack, 0), 4 * TW_SOCKET_BYTES);
	check_no_kernel_bytes(stack.base + TW_MAP_BOARD, TW_BOARD_BYTES);
	check_no_kernel_bytes(stack.base + TW_MAP_BACKLOG, sizeof(struct tw_backlog));
}
