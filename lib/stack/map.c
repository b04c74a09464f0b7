// SPDX-License-Identifier: MIT
#include "stack/map.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/mman.h>

#include "base/syscall.h"
#include "stack/mark.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)

__attribute__((used, retain)) static const char mark[] = TW_ABI_MARK(TW_ABI);

struct region {
	size_t offset;
	size_t bytes;
	int protection;
};

void tw_stack_unmap(const struct tw_stack *stack)
{
	munmap((void *)stack, TW_MAP_BYTES);
}

struct tw_stack *tw_stack_reserve(void)
{
	size_t bytes = TW_MAP_ALIGN + TW_MAP_BYTES, before;
	uint8_t *wide =
		mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (wide == MAP_FAILED)
		return NULL;
	before = -(uintptr_t)wide % TW_MAP_ALIGN;
	if (before)
		munmap(wide, before);
	munmap(wide + before + TW_MAP_BYTES, TW_MAP_ALIGN - before);
	return (struct tw_stack *)(wide + before);
}

static int map_regions(struct tw_stack *stack, int device, size_t base,
		       const struct region *regions, size_t count)
{
	for (const struct region *one = regions; one < regions + count; one++)
		if (one->bytes &&
		    mmap(tw_stack_at(stack, base + one->offset), one->bytes, one->protection,
			 MAP_SHARED | MAP_FIXED, device, (off_t)(base + one->offset)) == MAP_FAILED)
			return -errno;
	return 0;
}

static int map_port(struct tw_stack *stack, int device, unsigned int port)
{
	const struct tw_board_port *board = &tw_board(stack)->port[port];
	const struct region regions[] = {
		{ TW_PORT_RING, TW_RING_BYTES, PROT_READ },
		{ TW_PORT_RING_AGAIN, TW_SPILL_BYTES, PROT_READ },
		{ TW_PORT_DONE, TW_PAGE_BYTES, PROT_READ },
		{ TW_PORT_REGISTERS, TW_PAGE_BYTES, READ_WRITE },
		{ TW_PORT_ATE, board->has_ate ? TW_PORT_ATE_BYTES : 0, READ_WRITE },
		{ TW_PORT_TX, board->tx_bytes, READ_WRITE },
	};

	return map_regions(stack, device, TW_MAP_PORT(port), regions, TW_COUNT(regions));
}

static int map_own_ring(struct tw_stack *stack, int device, unsigned int port)
{
	static const struct region regions[] = {
		{ TW_PORT_RING, TW_RING_BYTES, PROT_READ },
		{ TW_PORT_RING_AGAIN, TW_SPILL_BYTES, PROT_READ },
	};

	return map_regions(stack, device, TW_MAP_PORT(TW_OWN_LANE(port)), regions,
			   TW_COUNT(regions));
}

static int map_for_use(struct tw_stack *stack, int device)
{
	static const struct region calls = { TW_MAP_CALLS, TW_CALLS_BYTES, PROT_NONE };
	void *local = tw_stack_at(stack, TW_MAP_LOCAL);
	int error = map_regions(stack, device, 0, &calls, 1);

	if (error)
		return error;
	if (mprotect(local, TW_PAGE_BYTES, READ_WRITE) ||
	    madvise(local, TW_PAGE_BYTES, MADV_WIPEONFORK))
		return -errno;
	for (unsigned int port = 0; port < TW_MAX_PORTS && !error; port++)
		if (stack->arena.ports >> port & 1)
			error = map_port(stack, device, port) ?: map_own_ring(stack, device, port);
	return error;
}

static int map(int device, bool for_use, struct tw_stack **result)
{
	const struct region regions[] = {
		{ TW_MAP_ARENA, TW_ARENA_BYTES, for_use ? READ_WRITE : PROT_READ },
		{ TW_MAP_BOARD, TW_BOARD_BYTES, PROT_READ },
		{ TW_MAP_BACKLOG, sizeof(struct tw_backlog), PROT_READ },
	};
	struct tw_stack *stack = tw_stack_reserve();
	int error;

	if (!stack)
		return -ENOMEM;
	error = map_regions(stack, device, 0, regions, TW_COUNT(regions));
	if (!error && for_use)
		error = map_for_use(stack, device);
	if (error)
		tw_stack_unmap(stack);
	else
		*result = stack;
	return error;
}

int tw_stack_map(int device, struct tw_stack **stack)
{
	return map(device, true, stack);
}

static int open_and_map(unsigned long request, uint64_t id, struct tw_stack **stack)
{
	struct tw_open which = { .abi = TW_ABI, .id = id };
	int device = (int)tw_syscall(SYS_open, (long)TW_DEVICE, O_RDWR | O_CLOEXEC, 0);
	int error;

	if (device < 0)
		return device;
	error = (int)tw_syscall(SYS_ioctl, device, (long)request, (long)&which);
	if (!error)
		error = map(device, request == TW_IOC_CREATE, stack);
	tw_syscall(SYS_close, device, 0, 0);
	return error;
}

int tw_stack_create(struct tw_stack **stack)
{
	return open_and_map(TW_IOC_CREATE, 0, stack);
}

int tw_stack_inspect(uint64_t id, const struct tw_stack **stack)
{
	return open_and_map(TW_IOC_INSPECT, id, (struct tw_stack **)stack);
}

/* No stack has id 0, so all that the module does is compare the versions. */
static int check_version(int device)
{
	struct tw_open none = { .abi = TW_ABI };

	return tw_syscall(SYS_ioctl, device, TW_IOC_INSPECT, (long)&none) == -EPROTO ? -EPROTO : 0;
}

int tw_stack_join(int fd, struct tw_stack **stack)
{
	int device = -1, error;
	socklen_t bytes = sizeof(device);

	error = (int)tw_syscall6(SYS_getsockopt, fd, SOL_IP, TW_SO_STACK, (long)&device,
				 (long)&bytes, 0);
	if (error)
		return error;
	error = check_version(device) ?: tw_stack_map(device, stack);
	tw_syscall(SYS_close, device, 0, 0);
	return error;
}
