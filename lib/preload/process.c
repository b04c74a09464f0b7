// SPDX-License-Identifier: MIT
#include "preload/process.h"

#include <pthread.h>
#include <sys/mman.h>

#include "base/syscall.h"
#include "preload/libc.h"
#include "preload/say.h"
#include "preload/settings.h"

#define MAX_STACKS 128
#define MAX_SPARES 63 /* which leaves room for those that it joins */

/* A child that has memory of its own finds this zeroed, however it was forked. */
static union {
	struct {
		uint32_t lock;
		pid_t pid;
	};
	char page[TW_PAGE_BYTES];
} unforked __attribute__((aligned(TW_PAGE_BYTES)));

__thread struct tw_stack *tw_thread_stack;

static struct tw_stack *own_stack;
static bool gave_up;
static struct tw_stack *stacks[MAX_STACKS];
static unsigned int stack_count;

static void after_fork_in_child(void)
{
	unforked.pid = getpid();
}

__attribute__((constructor(102))) static void start(void)
{
	int saved = errno;

	/* Only anonymous memory can be wiped, and the start of .bss is part of the file. */
	if (mmap(&unforked, sizeof(unforked), PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
		madvise(&unforked, sizeof(unforked), MADV_WIPEONFORK);
	unforked.pid = getpid();
	pthread_atfork(NULL, NULL, after_fork_in_child);
	errno = saved;
}

void tw_process_lock(void)
{
	tw_signals_hold();
	while (__atomic_exchange_n(&unforked.lock, 1, __ATOMIC_ACQUIRE))
		tw_syscall(SYS_nanosleep, (long)&(struct timespec){ .tv_nsec = 50000 }, 0, 0);
}

void tw_process_unlock(void)
{
	tw_store_release(unforked.lock, 0);
	tw_signals_release();
}

pid_t tw_process_id(void)
{
	if (tw_unlikely(!unforked.pid))
		unforked.pid = getpid();
	return unforked.pid;
}

bool tw_process_borrowed(void)
{
	return tw_process_id() != getpid();
}

/* In this order, so that a child forked meanwhile finds the list whole. */
static void remember(struct tw_stack *stack)
{
	if (tw_settings.delegates)
		tw_store(stack->plain_headers, true);
	stacks[stack_count] = stack;
	tw_store_release(stack_count, stack_count + 1);
}

static void give_up(int error)
{
	struct tw_diagnosis why = tw_stack_diagnose(error);

	if (!gave_up)
		tw_warn(why.cause, why.cure);
	gave_up = true;
}

/* A card that has gone from under an earlier stack may come back. */
static bool may_pass(int error)
{
	return error == -EMFILE || error == -ENFILE || error == -EINTR ||
	       (error == -ENODEV && stack_count);
}

static void create_own_stack(void)
{
	struct tw_stack *stack = NULL;
	int error = stack_count < MAX_STACKS ? tw_stack_create(&stack) : -ENOMEM;

	tw_store_release(own_stack, stack);
	if (!error)
		remember(stack);
	else if (!may_pass(error))
		give_up(error);
}

static bool is_spare(const struct tw_stack *stack)
{
	return stack && tw_load(stack->for_groups) && !tw_stack_dead(stack);
}

static struct tw_stack *find_or_create_spare(unsigned int n)
{
	struct tw_stack *stack;

	for (unsigned int i = 0; i < stack_count; i++)
		if (is_spare(stacks[i]) && !n--)
			return stacks[i];
	if (stack_count == MAX_STACKS || tw_stack_create(&stack))
		return NULL;
	tw_store(stack->for_groups, true);
	remember(stack);
	return stack;
}

struct tw_stack *tw_process_spare_stack(unsigned int n)
{
	struct tw_stack *stack;
	int saved = errno;

	if (n >= MAX_SPARES || tw_process_borrowed())
		return NULL;
	tw_process_lock();
	stack = find_or_create_spare(n);
	tw_process_unlock();
	errno = saved;
	return stack;
}

struct tw_stack *tw_process_stack(void)
{
	struct tw_stack *stack = tw_load_acquire(own_stack);
	int saved = errno;

	if (is_spare(tw_thread_stack))
		return tw_thread_stack;
	if ((stack && !tw_stack_dead(stack)) || tw_load(gave_up) || tw_process_borrowed())
		return stack && !tw_stack_dead(stack) ? stack : NULL;
	tw_process_lock();
	if (own_stack == stack && !gave_up)
		create_own_stack();
	stack = own_stack;
	tw_process_unlock();
	errno = saved;
	return stack;
}

static struct tw_stack *find_or_map(int fd, uint64_t id)
{
	struct tw_stack *stack;
	int error;

	for (unsigned int i = 0; i < stack_count; i++)
		if (stacks[i]->arena.id == id)
			return stacks[i];
	error = stack_count < MAX_STACKS ? tw_stack_join(fd, &stack) : -ENOMEM;
	if (error == -EPROTO)
		give_up(error);
	if (error)
		return NULL;
	remember(stack);
	/* As after fork(), so after exec(): new sockets go where the inherited ones are. */
	if (!own_stack)
		tw_store_release(own_stack, stack);
	return stack;
}

struct tw_stack *tw_process_join(int fd, uint64_t id)
{
	struct tw_stack *stack;
	int saved = errno;

	tw_process_lock();
	stack = find_or_map(fd, id);
	tw_process_unlock();
	if (stack)
		tw_thread_stack = stack;
	errno = saved;
	return stack;
}

void tw_process_leave(void)
{
	struct tw_stack *stack =
		is_spare(tw_thread_stack) ? tw_thread_stack : tw_load_acquire(own_stack);

	if (stack)
		tw_stack_leave(stack);
}
