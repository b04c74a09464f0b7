// SPDX-License-Identifier: MIT
/* A mapping reaches its own region and no further, and gains no right afterwards. */
#include <sys/syscall.h>

#include "card/formats.h"
#include "kit.h"

enum rights {
	READ_ONLY,
	WRITABLE
};

static void *map(int fd, uint64_t offset, size_t bytes, int protection)
{
	return mmap(NULL, bytes, protection, MAP_SHARED, fd, (off_t)offset);
}

static void check_cannot_grow(char *at, size_t bytes)
{
	FAILS(mremap(at, bytes, bytes + PAGE, MREMAP_MAYMOVE), EFAULT);
	FAILS(mremap(at + bytes - PAGE, 0, 2 * PAGE, MREMAP_MAYMOVE), EFAULT);
}

static void check_stays_read_only(char *at, size_t bytes)
{
	char *elsewhere = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int zero = open("/dev/zero", O_RDONLY);

	FAILS(mprotect(at, PAGE, READ_WRITE), EACCES);
	CHECK(mremap(at, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere) == elsewhere);
	FAILS(mprotect(elsewhere + bytes - PAGE, PAGE, READ_WRITE), EACCES);
	FAILS(read(zero, elsewhere, 1), EFAULT);
	close(zero);
}

/* It writes nothing, and nothing follows the region at once unless it is of another kind. */
static void check_region(int fd, uint64_t start, size_t bytes, enum rights rights)
{
	char *at = map(fd, start, bytes, PROT_READ);

	CHECK(at != MAP_FAILED);
	FAILS(map(fd, start, bytes + 1, PROT_READ), EINVAL);
	FAILS(map(fd, start + bytes - PAGE, 2 * PAGE, PROT_READ), EINVAL);
	FAILS(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, (off_t)start), EINVAL);
	FAILS(mprotect(at, PAGE, PROT_READ | PROT_EXEC), EACCES);
	check_cannot_grow(at, bytes);
	if (rights == WRITABLE)
		return;
	FAILS(map(fd, start, bytes, READ_WRITE), EACCES);
	check_stays_read_only(at, bytes);
}

static void check_nothing_at(int fd, uint64_t offset)
{
	CHECK(map(fd, offset, PAGE, PROT_READ) == MAP_FAILED);
}

CASE(a_stacks_regions)
{
	const uint64_t port = TW_MAP_PORT(PORT), lane = TW_MAP_PORT(TW_OWN_LANE(PORT));
	const uint64_t gaps[] = { TW_MAP_BOARD + TW_BOARD_BYTES,
				  TW_MAP_CALLS - PAGE,
				  port + TW_PORT_DONE + PAGE,
				  lane + TW_PORT_REGISTERS,
				  TW_MAP_PORT(TW_MAX_PORTS - 1),
				  TW_MAP_BYTES,
				  TW_RAW_MAP(TW_RAW_REGION_REGISTERS),
				  1ULL << 44,
				  -PAGE };
	struct stack stack;
	char *at;
	int fd;

	become(OWNER, OWNER);
	stack = new_stack();
	fd = stack.device;
	check_region(fd, TW_MAP_ARENA, TW_ARENA_BYTES, WRITABLE);
	check_region(fd, TW_MAP_BOARD, TW_BOARD_BYTES, READ_ONLY);
	check_region(fd, TW_MAP_CALLS, TW_CALLS_BYTES, READ_ONLY);
	check_region(fd, TW_MAP_BACKLOG, sizeof(struct tw_backlog), READ_ONLY);
	check_region(fd, port + TW_PORT_RING, TW_RING_BYTES, READ_ONLY);
	check_region(fd, port + TW_PORT_RING_AGAIN, TW_SPILL_BYTES, READ_ONLY);
	check_region(fd, port + TW_PORT_DONE, PAGE, READ_ONLY);
	check_region(fd, port + TW_PORT_REGISTERS, PAGE, WRITABLE);
	check_region(fd, port + TW_PORT_ATE, TW_PORT_ATE_BYTES, WRITABLE);
	check_region(fd, lane + TW_PORT_RING, TW_RING_BYTES, READ_ONLY);
	for (size_t i = 0; i < COUNT(gaps); i++)
		check_nothing_at(fd, gaps[i]);

	/* This call keeps a mapping's rights, and changes its offset. */
	at = map(fd, TW_MAP_ARENA, PAGE, READ_WRITE);
	FAILS(syscall(SYS_remap_file_pages, at, PAGE, 0, TW_MAP_BOARD / PAGE, 0), EACCES);
}

CASE(raw_regions)
{
	int card, ring, loan, lease;

	become(OWNER, OWNER);
	card = open_card();
	ring = take_ring(card, -1);
	loan = take_loan(card, 1);
	lease = take_lease(card, true);
	check_region(card, TW_RAW_MAP(TW_RAW_REGION_STATE), PAGE, READ_ONLY);
	check_region(card, TW_RAW_MAP(TW_RAW_REGION_DONE), PAGE, READ_ONLY);
	check_region(ring, TW_RAW_MAP(TW_RAW_REGION_RING), TW_RING_BYTES, READ_ONLY);
	check_region(loan, TW_RAW_MAP(TW_RAW_REGION_LOAN), PAGE, WRITABLE);
	check_region(lease, TW_RAW_MAILBOX_AT, (sizeof(struct tw_raw_mailbox) / PAGE + 1) * PAGE,
		     READ_ONLY);
	FAILS(map(lease, TW_RAW_FIGURES_AT, 2 * PAGE, READ_WRITE), EACCES);
	check_cannot_grow(map(lease, TW_RAW_FIGURES_AT, PAGE, READ_WRITE), PAGE);
	check_nothing_at(lease, 1ULL << 44);
	check_nothing_at(card, 0);
	check_nothing_at(card, TW_RAW_MAP(TW_RAW_REGIONS));
	check_nothing_at(card, TW_RAW_MAP(TW_RAW_REGION_RING));
	check_nothing_at(ring, TW_RAW_MAP(TW_RAW_REGION_REGISTERS));
	check_nothing_at(loan, TW_RAW_MAP(TW_RAW_REGION_REGISTERS));
}

static void check_holds_the_module(int fd, uint64_t offset)
{
	void *at = map(fd, offset, PAGE, PROT_READ);

	CHECK(at != MAP_FAILED && !close(fd));
	FAILS(syscall(SYS_delete_module, "tickwire", O_NONBLOCK), EWOULDBLOCK);
	CHECK(!munmap(at, PAGE));
	await_no_users();
}

CASE(a_descriptor_or_a_mapping_alone_holds_the_module)
{
	int fd, card;

	await_no_users();
	fd = open(TW_DEVICE, O_RDONLY);
	FAILS(syscall(SYS_delete_module, "tickwire", O_NONBLOCK), EWOULDBLOCK);
	close(fd);
	check_holds_the_module(create_stack(), TW_MAP_BOARD);
	check_holds_the_module(open_card(), TW_RAW_MAP(TW_RAW_REGION_STATE));
	fd = take_lease(card = open_card(), true);
	close(card);
	check_holds_the_module(fd, TW_RAW_MAILBOX_AT);
}
