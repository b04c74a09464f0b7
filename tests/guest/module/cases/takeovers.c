// SPDX-License-Identifier: MIT
/*
 * An option that replaces a socket's table of operations is half-way through Linux's setsockopt()
 * when the socket is adopted. Its value lies in a page that is kept waiting until then.
 */
#include <linux/userfaultfd.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/syscall.h>

#include "kit.h"
#include "tickwire/nvme.h"

struct stalled {
	int fd, level, name;
	socklen_t bytes;
	int faults, error;
	void *page;
	pthread_t thread;
};

static void *set_option(void *argument)
{
	struct stalled *option = argument;

	if (setsockopt(option->fd, option->level, option->name, option->page, option->bytes))
		option->error = errno;
	return NULL;
}

static void stall(struct stalled *option)
{
	struct uffdio_register range = { .range.len = PAGE, .mode = UFFDIO_REGISTER_MODE_MISSING };
	struct uffd_msg fault;

	option->page = mmap(NULL, PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	option->faults = (int)syscall(SYS_userfaultfd, 0);
	range.range.start = (uintptr_t)option->page;
	CHECK(!ioctl(option->faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	CHECK(!ioctl(option->faults, UFFDIO_REGISTER, &range));
	CHECK(!pthread_create(&option->thread, NULL, set_option, option));
	CHECK(read(option->faults, &fault, sizeof(fault)) == sizeof(fault));
}

/* Returns the call's errno, or 0. */
static int resume(struct stalled *option, const void *value)
{
	static char page[PAGE];
	struct uffdio_copy copy = { .dst = (uintptr_t)option->page,
				    .src = (uintptr_t)memcpy(page, value, option->bytes),
				    .len = PAGE };

	CHECK(!ioctl(option->faults, UFFDIO_COPY, &copy) && !pthread_join(option->thread, NULL));
	return option->error;
}

static void check_stack_ends(const struct stack *stack)
{
	CHECK(!munmap(stack->base, TW_MAP_BYTES) && !close(stack->device));
	await_no_users();
}

/* It prints which it was, since the newest kernels no longer have the option. */
CASE(stalled_address_form)
{
	struct sockaddr_in6 peer = { .sin6_family = AF_INET6, .sin6_port = htons(own_port) };
	struct stalled option = { .fd = socket(AF_INET6, SOCK_DGRAM, 0),
				  .level = SOL_IPV6,
				  .name = IPV6_ADDRFORM,
				  .bytes = sizeof(int) };
	const struct stack stack = new_stack();
	int error;

	CHECK(inet_pton(AF_INET6, "::ffff:" PEER, &peer.sin6_addr) == 1);
	CHECK(!connect(option.fd, (struct sockaddr *)&peer, sizeof(peer)));
	stall(&option);
	CHECK(!adopt(&stack, option.fd, TW_ADOPT_DATAGRAM, 1, own_port));
	error = resume(&option, &(int){ AF_INET });
	CHECK(!error || error == ENOPROTOOPT);
	puts(error ? "absent" : "replaced");
	FAILS(adopt(&stack, option.fd, TW_ADOPT_DATAGRAM, 2, own_port), EMEDIUMTYPE);
	CHECK(!close(option.fd) && (slot_of(&stack, 1)->notices & TW_NOTICE_RELEASED));
	CHECK(!CALL(&stack, FINISH, .socket = 1));
	check_stack_ends(&stack);
}

CASE(stalled_upper_layer)
{
	const struct sockaddr_in name = name_of(OURS, own_port);
	struct stalled option = { .fd = socket(AF_INET, SOCK_STREAM, 0),
				  .level = SOL_TCP,
				  .name = TCP_ULP,
				  .bytes = sizeof(TW_NVME_ULP) };
	const struct stack stack = new_stack();
	int listener = bound(SOCK_STREAM, own_port), child;
	char layer[16];
	socklen_t bytes = sizeof(layer);

	CHECK(!listen(listener, 1) && !adopt(&stack, listener, TW_ADOPT_OPTIONS, 0, own_port));
	CHECK(!connect(option.fd, (const struct sockaddr *)&name, sizeof(name)));
	stall(&option);
	CHECK(!adopt(&stack, option.fd, TW_ADOPT_OPTIONS, 0, own_port));
	CHECK(resume(&option, TW_NVME_ULP) == EEXIST);
	CHECK(!getsockopt(option.fd, SOL_TCP, TCP_ULP, layer, &bytes) && !bytes);

	/* What Linux accepts for an adopted listener is as free as any socket of Linux's. */
	CHECK((child = accept(listener, NULL, NULL)) >= 0);
	CHECK(!setsockopt(child, SOL_TCP, TCP_ULP, TW_NVME_ULP, sizeof(TW_NVME_ULP)));
	CHECK(!close(option.fd) && !close(child) && !close(listener));
	check_stack_ends(&stack);
}
