// SPDX-License-Identifier: MIT
/* One user cannot take all that there is. The test lowers the quota, so that it is soon met. */
#include "kit.h"

#define STACKS 256

static long share_of(long total)
{
	return total * number_in("/sys/module/tickwire/parameters/quota") / 100;
}

CASE(quota_of_stacks)
{
	int last = -1;

	await_no_users();
	act_as(OWNER);
	for (long i = 0; i < share_of(STACKS); i++)
		CHECK((last = create_stack()) >= 0);
	FAILS(create_stack(), EUSERS);
	act_as(STRANGER);
	CHECK(create_stack() >= 0);
	act_as(OWNER);
	CHECK(!close(last));
	for (int ms = 0; create_stack() < 0; ms += 10) {
		CHECK(errno == EUSERS && ms < PATIENCE_MS);
		usleep(10000);
	}
}

CASE(quota_of_rings)
{
	struct tw_raw_lease_request lease = { .port = PORT };
	struct tw_raw_hash_request hash = { .port = PORT };
	int card = open_card(), last = -1;
	const long total = port_facts(card).extra_rings, share = share_of(total);

	act_as(OWNER);
	hash.rings = total;
	CHECK(ioctl(card, TW_RAW_IOC_START_HASHING, &hash) == share);
	CHECK(!ioctl(card, TW_RAW_IOC_STOP_HASHING, &hash));
	for (long i = 0; i < share; i++)
		CHECK((last = take_ring(card, -1)) >= 0);
	FAILS(take_ring(card, -1), ENOSPC);
	FAILS(take_ring(card, total), ENOSPC);
	CHECK(ioctl(card, TW_RAW_IOC_LEASE, &lease) >= 0 && !lease.ring);
	act_as(STRANGER);
	CHECK(take_ring(card, -1) >= 0);
	act_as(OWNER);
	CHECK(!close(last) && take_ring(card, -1) >= 0);
	act_as(0);
	for (long i = 0; i <= share; i++)
		CHECK(take_ring(card, -1) >= 0);
}

CASE(quota_of_rules)
{
	struct tw_raw_claim what = { .address = inet_addr(OURS), .protocol = IPPROTO_TCP };
	int card = open_card(), second = open_card(), lease;
	const long share = share_of(port_facts(card).rules[1]);

	CHECK(take_ring(card, 1) >= 0);
	act_as(OWNER);
	lease = take_lease(card, false);
	for (long i = 0; i < share; i++)
		CHECK(add_rule(card, 1, IPPROTO_SCTP) >= 0);
	FAILS(add_rule(second, 1, IPPROTO_SCTP), ENOSPC);
	CHECK(ioctl(lease, TW_RAW_IOC_CLAIM, &what) >= 0 && what.fallback == TW_FALLBACK_NO_RULE);
	act_as(STRANGER);
	CHECK(add_rule(second, 1, IPPROTO_SCTP) >= 0);
	act_as(OWNER);
	CHECK(!close(card) && add_rule(second, 1, IPPROTO_SCTP) >= 0);
}

/* The test turns the memory controller on. The bounds leave room for what else comes and goes. */
CASE(memory_is_charged_to_the_cgroup)
{
	const char *used = "/sys/fs/cgroup/commands/memory.current";
	const long leases = 64, touched = TW_MIB(4);
	struct stack stack;
	long before;
	int card;

	become(OWNER, OWNER);
	card = open_card();
	before = number_in(used);
	for (long i = 0; i < leases; i++)
		CHECK(take_lease(card, true) >= 0);
	CHECK(number_in(used) - before > leases * (long)sizeof(struct tw_raw_mailbox) * 3 / 4);
	before = number_in(used);
	stack = new_stack();
	memset(stack.base + TW_ARENA_CHUNKS, 1, touched);
	CHECK(number_in(used) - before > (touched + (long)sizeof(struct tw_backlog)) * 7 / 8);
}
