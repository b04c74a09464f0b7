// SPDX-License-Identifier: MIT
/* What one user has, another cannot take or read. STRANGER has the device too, here. */
#include "card/formats.h"
#include "card/registers.h"
#include "kit.h"

static bool all_are(const void *memory, size_t bytes, uint8_t value)
{
	const uint8_t *at = memory;

	return at[0] == value && !memcmp(at, at + 1, bytes - 1);
}

CASE(another_users_stack)
{
	struct tw_open which = { .abi = TW_ABI };
	struct stack stack;
	int fd, stolen;

	act_as(OWNER);
	stack = new_stack();
	which.id = stack.arena->id;
	CHECK(!adopt(&stack, fd = bound(SOCK_DGRAM, own_port), TW_ADOPT_DATAGRAM, 1, own_port));
	act_as(STRANGER);
	FAILS(ioctl(open(TW_DEVICE, O_RDWR), TW_IOC_INSPECT, &which), EPERM);
	FAILS(getsockopt(fd, SOL_IP, TW_SO_STACK, &stolen, &(socklen_t){ sizeof(int) }), EPERM);
	act_as(OWNER);
	CHECK(!ioctl(open(TW_DEVICE, O_RDWR), TW_IOC_INSPECT, &which));
}

CASE(another_users_port)
{
	struct tw_tuple flow = {
		{ inet_addr(PEER) }, { inet_addr(OURS) }, htons(1), htons(own_port)
	};
	int early, theirs, own, lease;
	struct stack stack;

	/* SO_REUSEADDR lets both bind, and Linux refuses only the second listen(). */
	act_as(STRANGER);
	stack = new_stack();
	early = bound(SOCK_STREAM, own_port);
	act_as(OWNER);
	CHECK(!listen(theirs = bound(SOCK_STREAM, own_port), 1));
	act_as(STRANGER);
	FAILS(adopt(&stack, early, TW_ADOPT_LISTEN, 1, own_port), EMEDIUMTYPE);
	FAILS(listen(early, 1), EADDRINUSE);

	CHECK(!adopt(&stack, own = bound(SOCK_STREAM, 0), TW_ADOPT_LISTEN, 1, own_port));
	CHECK(!listen(own, 1));
	FAILS(CALL(&stack, RESERVE, .socket = 1, .child = 2, .tuple = flow), EINVAL);
	FAILS(claim(lease = take_lease(open_card(), true), own_port), EADDRINUSE);
	CHECK(!close(theirs) && !close(early) && claim(lease, own_port) >= 0);
}

/* Otherwise its claim would take the connections of whoever listened there later. */
CASE(a_claimed_port_is_listened_on)
{
	socklen_t bytes = sizeof(int);
	int first, later, listening;
	struct stack stack;

	act_as(STRANGER);
	stack = new_stack();
	first = bound(SOCK_STREAM, own_port);
	act_as(OWNER);
	later = bound(SOCK_STREAM, own_port);
	act_as(STRANGER);
	CHECK(!adopt(&stack, first, TW_ADOPT_LISTEN, 1, own_port));
	CHECK(!getsockopt(first, SOL_SOCKET, SO_ACCEPTCONN, &listening, &bytes) && listening);
	act_as(OWNER);
	FAILS(listen(later, 1), EADDRINUSE);
	CHECK(!listen(first, 3) && slot_of(&stack, 1)->options.backlog == 3);
	CHECK(!close(first) && !listen(later, 1));
}

CASE(a_low_port)
{
	struct stack stack;
	int fd;

	become(OWNER, OWNER);
	stack = new_stack();
	FAILS(bound_by(fd = socket(AF_INET, SOCK_STREAM, 0), 80), EACCES);
	slot_of(&stack, 1)->tuple.local_port = htons(80);
	FAILS(adopt(&stack, fd, TW_ADOPT_LISTEN, 1, own_port), EMEDIUMTYPE);
	CHECK(!adopt(&stack, fd, TW_ADOPT_CONNECT, 1, own_port));
	CHECK(ntohs(slot_of(&stack, 1)->tuple.local_port) >= IPPORT_RESERVED);
	FAILS(claim(take_lease(open_card(), true), 80), EACCES);
}

CASE(another_users_rule)
{
	struct tw_raw_rule_request rule = { .port = PORT, .class = TW_RULE_IP };
	int card, number;

	act_as(OWNER);
	CHECK(take_ring(card = open_card(), 1) >= 0);
	CHECK((number = add_rule(card, 1, IPPROTO_SCTP)) >= 0);
	rule.number = number;
	act_as(STRANGER);
	FAILS(ioctl(open_card(), TW_RAW_IOC_REMOVE_RULE, &rule), ENOENT);
	FAILS(ioctl(open_card(), TW_RAW_IOC_START_HASHING,
		    &(struct tw_raw_hash_request){ PORT, 1, 0 }),
	      EBUSY);
	CHECK(!ioctl(card, TW_RAW_IOC_REMOVE_RULE, &rule));
}

static void *map_ring(int card)
{
	int ring = take_ring(card, 1);
	void *at = mmap(NULL, TW_RING_BYTES, PROT_READ, MAP_SHARED, ring,
			TW_RAW_MAP(TW_RAW_REGION_RING));

	CHECK(at != MAP_FAILED && !close(ring));
	return at;
}

/* The peer's ICMP error about a datagram is what lands in the ring. */
CASE(a_ring_is_wiped_for_its_next_owner)
{
	struct sockaddr_in closed = name_of(PEER, own_port);
	int card, fd = socket(AF_INET, SOCK_DGRAM, 0);
	void *ring;

	act_as(OWNER);
	ring = map_ring(card = open_card());
	CHECK(add_rule(card, 1, IPPROTO_ICMP) >= 0);
	for (int ms = 0; !memmem(ring, PAGE, "secret", 6); ms += 100) {
		CHECK(ms < PATIENCE_MS);
		sendto(fd, "secret", 6, 0, (struct sockaddr *)&closed, sizeof(closed));
		usleep(100000);
	}
	CHECK(!munmap(ring, TW_RING_BYTES) && !close(card));
	act_as(STRANGER);
	CHECK(all_are(map_ring(open_card()), TW_RING_BYTES, TW_RING_FILL));
}

CASE(arenas_and_leases_start_empty)
{
	const size_t places[] = { offsetof(struct tw_arena, scratch), TW_ARENA_SOCKETS,
				  TW_ARENA_CHUNKS, TW_ARENA_BYTES - TW_SCRATCH_BYTES };

	for (uid_t user = OWNER; user >= STRANGER; user--) {
		struct stack stack;
		int card, lease;
		char *figures;

		act_as(user);
		stack = new_stack();
		for (size_t i = 0; i < COUNT(places); i++) {
			CHECK(all_are(stack.base + places[i], TW_SCRATCH_BYTES, 0));
			memset(stack.base + places[i], 's', TW_SCRATCH_BYTES);
		}
		lease = take_lease(card = open_card(), true);
		figures = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, lease, TW_RAW_FIGURES_AT);
		CHECK(figures != MAP_FAILED && all_are(figures, PAGE, 0));
		memset(figures, 's', PAGE);
		CHECK(!munmap(figures, PAGE) && !munmap(stack.base, TW_MAP_BYTES));
		CHECK(!close(lease) && !close(card) && !close(stack.device));
		await_no_users();
	}
}
