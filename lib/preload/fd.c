// SPDX-License-Identifier: MIT
#include "preload/fd.h"

#include "preload/epoll_set.h"
#include "preload/process.h"

struct tw_fd tw_fds[TW_MAX_FDS];

/* No entry from this one on names a socket or a set. */
static unsigned int used_fds;

int tw_fd_known_limit(void)
{
	return (int)tw_load(used_fds);
}

void tw_fd_set(int fd, struct tw_fd entry)
{
	struct tw_fd *slot, old;

	if ((unsigned int)fd >= TW_MAX_FDS)
		return;
	slot = &tw_fds[fd];
	if (entry.kind == slot->kind && entry.kind < TW_FD_SOCKET)
		return;
	if (tw_process_borrowed()) {
		if (slot->kind != TW_FD_SOCKET)
			return;
		entry = (struct tw_fd){ .kind = TW_FD_UNKNOWN };
	}

	tw_process_lock();
	old = *slot;
	tw_store(slot->sock, NULL);
	tw_store(slot->generation, entry.generation);
	tw_store(slot->index, entry.index);
	tw_store(slot->kind, entry.kind);
	tw_store_release(slot->sock, entry.sock);
	if (entry.kind >= TW_FD_SOCKET)
		used_fds = tw_max(used_fds, (unsigned int)fd + 1);
	if (entry.kind == TW_FD_EPOLL)
		tw_epoll_hold(entry.index);
	if (old.kind == TW_FD_EPOLL)
		tw_epoll_drop(old.index);
	tw_process_unlock();
}

void tw_fd_set_kind(int fd, enum tw_fd_kind kind)
{
	tw_fd_set(fd, (struct tw_fd){ .kind = kind });
}

void tw_fd_set_socket(int fd, struct tw_handle handle)
{
	tw_fd_set(fd, (struct tw_fd){ handle.sock, handle.generation, .kind = TW_FD_SOCKET });
}

void tw_fd_copy(int to, int from)
{
	if (to == from)
		return;
	if (tw_fd_kind(from) == TW_FD_EPOLL)
		tw_fd_set(to, tw_fds[from]);
	else
		tw_fd_set_kind(to, tw_fd_is_new(from) ? tw_fd_kind(from) : TW_FD_UNKNOWN);
}

void tw_fd_forget_range(unsigned int first, unsigned int last)
{
	for (unsigned int fd = first; fd <= last && fd < tw_load(used_fds); fd++)
		if (tw_fd_kind((int)fd) >= TW_FD_SOCKET)
			tw_fd_set_kind((int)fd, TW_FD_UNKNOWN);
}

void tw_fd_refresh(int fd)
{
	if (tw_fd_kind(fd) != TW_FD_FILE)
		tw_refresh_options(fd);
}

void tw_fd_note_nonblocking(int fd, bool nonblocking)
{
	struct tw_handle handle = tw_fd_socket(fd);

	if (handle.sock)
		tw_store(handle.sock->shared.nonblocking, nonblocking);
	else
		tw_fd_refresh(fd);
}

/* Never one that another thread has half changed. */
static struct tw_fd whole_entry(int fd)
{
	struct tw_fd entry;

	tw_process_lock();
	entry = tw_fds[fd];
	tw_process_unlock();
	return entry;
}

bool tw_fd_outlives(int fd, struct tw_handle handle)
{
	struct tw_fd entry = whole_entry(fd);

	return entry.generation == handle.generation &&
	       (entry.kind == TW_FD_NEW_TCP ? entry.index == handle.sock->index
					    : entry.sock == handle.sock);
}

/* `error` is the module's answer. */
static void note_not_ours(int fd, int error)
{
	struct tw_fd was = (unsigned int)fd < TW_MAX_FDS ? whole_entry(fd) : (struct tw_fd){ 0 };

	if (error == -ENOPROTOOPT && was.sock)
		tw_fd_set(fd,
			  (struct tw_fd){ NULL, was.generation, TW_FD_NEW_TCP, was.sock->index });
	else if (error != -ENOPROTOOPT || !tw_fd_is_new(fd))
		tw_fd_set_kind(fd, error == -ENOTSOCK ? TW_FD_FILE : TW_FD_PLAIN);
}

struct tw_handle tw_fd_identify(int fd)
{
	struct tw_handle handle = { 0 };
	struct tw_identity identity;
	struct tw_stack *stack = NULL;
	int error;

	if (tw_process_borrowed())
		return handle;
	error = tw_identify(fd, &identity);
	if (!error)
		stack = tw_process_join(fd, identity.stack);
	if (!stack) {
		note_not_ours(fd, error);
		return handle;
	}
	handle = (struct tw_handle){ tw_sock_at(stack, identity.socket), identity.generation };
	tw_fd_set_socket(fd, handle);
	return handle;
}
