// SPDX-License-Identifier: MIT
/*
 * Mapping any file at any offset, and changing the mapping afterwards. Each thread keeps to a
 * window of its own, and only reads there: the mapping may be of the card's registers.
 */
#include <setjmp.h>
#include <signal.h>

#include "fuzz.h"

#define HALF TW_MIB(4)

static _Thread_local char *window;
static _Thread_local sigjmp_buf *volatile reading;

static void on_fault(int number)
{
	if (reading)
		siglongjmp(*reading, 1);
	signal(number, SIG_DFL);
}

void prepare_mappings(void)
{
	const struct sigaction action = { .sa_handler = on_fault };

	window = mmap(NULL, 2 * HALF, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(window != MAP_FAILED);
	CHECK(!sigaction(SIGSEGV, &action, NULL) && !sigaction(SIGBUS, &action, NULL));
}

static int read_word(const char *at)
{
	sigjmp_buf back;

	if (sigsetjmp(back, 1)) {
		reading = NULL;
		errno = EFAULT;
		return -1;
	}
	reading = &back;
	(void)*(const volatile uint32_t *)at;
	reading = NULL;
	return 0;
}

static uint64_t some_offset(enum kind kind)
{
	uint64_t port =
		TW_MAP_PORT(ONE_OF(PORT, PORT, TW_OWN_LANE(PORT), below(TW_RING_LANES + 1)));

	switch (kind) {
	case DEVICE:
		if (one_in(2))
			return ONE_OF(TW_MAP_ARENA, TW_ARENA_BYTES - PAGE, TW_MAP_BOARD,
				      TW_MAP_CALLS, TW_MAP_BACKLOG);
		return port + ONE_OF(TW_PORT_RING, TW_PORT_RING_AGAIN, TW_PORT_DONE,
				     TW_PORT_REGISTERS, TW_PORT_ATE, TW_PORT_TX);
	case CARD:
		return TW_RAW_MAP(below(TW_RAW_REGIONS + 1));
	case RING:
		return TW_RAW_MAP(TW_RAW_REGION_RING);
	case LOAN:
		return TW_RAW_MAP(TW_RAW_REGION_LOAN);
	default:
		return ONE_OF(TW_RAW_FIGURES_AT, TW_RAW_MAILBOX_AT);
	}
}

static int some_protection(void)
{
	return ONE_OF(PROT_READ, PROT_READ, PROT_READ, READ_WRITE, PROT_NONE, below(8));
}

static long status_of(const void *mapping)
{
	return mapping == MAP_FAILED ? -1 : 0;
}

static void change(size_t bytes)
{
	char *page = window + below(bytes / PAGE) * PAGE;

	switch (below(6)) {
	case 0:
		tally("mprotect", mprotect(page, PAGE, some_protection()));
		break;
	case 1:
		tally("mremap",
		      status_of(mremap(page, ONE_OF(0, PAGE, PAGE), ONE_OF(PAGE, PAGE, 2 * PAGE),
				       MREMAP_MAYMOVE | MREMAP_FIXED, window + HALF)));
		read_word(window + HALF);
		break;
	case 2:
		tally("madvise", madvise(page, PAGE,
					 ONE_OF(MADV_DONTNEED, MADV_REMOVE, MADV_WILLNEED,
						MADV_DONTFORK, MADV_POPULATE_READ)));
		break;
	case 3:
		tally("munmap", munmap(page, PAGE));
		break;
	default:
		tally("read-mapping", read_word(page));
	}
}

/* What it maps stays until the next time, and may be the last hold on its file. */
static void map(void)
{
	enum kind kind = ONE_OF(DEVICE, DEVICE, DEVICE, CARD, RING, LOAN, LEASE, WATCH, STREAM);
	int fd = kind == DEVICE && has_access && one_in(2) ? some_stack()->device : some_fd(kind);
	uint64_t offset = some_offset(kind) + (int64_t)(int32_t)mostly(0) * PAGE;
	size_t bytes = (1 + mostly(one_in(2) ? 0 : below(4)) % (HALF / PAGE)) * PAGE;

	if (tally("mmap", status_of(mmap(window, bytes, some_protection(),
					 MAP_FIXED | (one_in(16) ? MAP_PRIVATE : MAP_SHARED), fd,
					 (off_t)offset))))
		return;
	for (int changes = below(6); changes; changes--)
		change(bytes);
}

const struct move mapping_moves[] = { { map, 30 }, { 0 } };
