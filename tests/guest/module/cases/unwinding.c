// SPDX-License-Identifier: MIT
/* A request that runs out of something half-way gives back all that it had taken. */
#include <sys/epoll.h>
#include <sys/resource.h>

#include "injection.h"
#include "kit.h"

#define MOST_ALLOCATIONS 20000

enum request {
	CARD,
	RING,
	LOAN,
	LEASE,
	STACK_FILE,
	WATCH,
	STACK,
	CLAIM,
	ADOPTION,
	REQUESTS
};

static struct stack stack;
static int device, card, lease, set, adopted, plain;

static void set_up(void)
{
	stack = new_stack();
	device = open(TW_DEVICE, O_RDWR);
	lease = take_lease(card = open_card(), true);
	set = epoll_create1(0);
	adopted = bound(SOCK_DGRAM, 0);
	plain = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(!adopt(&stack, adopted, TW_ADOPT_DATAGRAM, 1, own_port));
}

static void check_nothing_is_left(void)
{
	dismiss_keeper(&stack);
	CHECK(!munmap(stack.base, TW_MAP_BYTES) && !close_range(3, ~0U, 0));
	await_no_users();
	check_all_free();
}

/* Negative if it failed. */
static int make(enum request request)
{
	int fd = -1;

	switch (request) {
	case CARD:
		return ioctl(device, TW_RAW_IOC_OPEN, &(struct tw_raw_name){ .card = 0 });
	case RING:
		return take_ring(card, -1);
	case LOAN:
		return take_loan(card, 1);
	case LEASE:
		return take_lease(card, false);
	case STACK_FILE:
		return getsockopt(adopted, SOL_IP, TW_SO_STACK, &fd, &(socklen_t){ sizeof(fd) })
			       ?: fd;
	case WATCH:
		return CALL(&stack, WATCH, .set = 1, .fd = set);
	case STACK:
		return create_stack();
	case CLAIM:
		return claim(lease, 0);
	default:
		return adopt(&stack, plain, TW_ADOPT_CONNECT, 2, own_port);
	}
}

CASE(no_descriptor_is_left)
{
	struct rlimit limit;

	set_up();
	CHECK(!getrlimit(RLIMIT_NOFILE, &limit));
	for (enum request request = CARD; request <= WATCH; request++) {
		CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max }));
		FAILS(make(request), EMFILE);
		CHECK(!setrlimit(RLIMIT_NOFILE, &limit));
	}
	for (enum request request = CARD; request < REQUESTS; request++)
		CHECK(make(request) >= 0);
	check_nothing_is_left();
}

/* Leaves things as they were before a request that returned `result`, so that it can be repeated.
 */
static void undo(enum request request, int result)
{
	if (request == CLAIM) {
		CHECK(result < 0 || ioctl(lease, TW_RAW_IOC_UNCLAIM, result) >= 0);
	} else if (request == ADOPTION) {
		CHECK(!close(plain) && !CALL(&stack, FINISH, .socket = 2));
		plain = socket(AF_INET, SOCK_STREAM, 0);
	} else if (result >= 0) {
		CHECK(!close(result));
	}
}

/*
 * Fails the first allocation of each request, then the second, until it makes no more. A request
 * may survive a failure. Any beyond the hundredth are a stack's pages, which are all alike.
 */
CASE(injected_into_requests)
{
	set_up();
	for (enum request request = CARD; request < REQUESTS; request++) {
		bool injected = true;
		int failures = 0;

		for (int nth = 1; injected; nth += nth < 100 ? 1 : 7) {
			int result;

			CHECK(nth < MOST_ALLOCATIONS);
			fail_allocation(nth);
			result = make(request);
			injected = allocation_has_failed();
			CHECK(result >= 0 || injected);
			failures += result < 0;
			undo(request, result);
		}
		printf("request %d failed %d times\n", request, failures);
		CHECK(failures);
	}
	check_nothing_is_left();
}

/* For after the fuzzer. */
CASE(nothing_is_held)
{
	await_no_users();
	check_all_free();
}
