// SPDX-License-Identifier: GPL-2.0-only
/* TW_IOC_SLEEP. Unlike poll(), it keeps to its file when the descriptor is closed or used again. */
#include <linux/file.h>
#include <linux/hrtimer.h>

#include "socket.h"

/* The socket's own queue, and that of its sleepers. */
#define TW_SLEEP_QUEUES 2

struct tw_sleeper {
	poll_table table;
	struct task_struct *task;
	bool woken;
	unsigned int joined;
	wait_queue_head_t *queues[TW_SLEEP_QUEUES];
	wait_queue_entry_t entries[TW_SLEEP_QUEUES];
};

static int tw_sleeper_wake(wait_queue_entry_t *entry, unsigned int mode, int sync, void *key)
{
	struct tw_sleeper *sleeper = entry->private;

	if (key && !(key_to_poll(key) & sleeper->table._key))
		return 0;
	WRITE_ONCE(sleeper->woken, true);
	return wake_up_process(sleeper->task);
}

static void tw_sleeper_join(struct file *file, wait_queue_head_t *queue, poll_table *table)
{
	struct tw_sleeper *sleeper = container_of(table, struct tw_sleeper, table);
	wait_queue_entry_t *entry = &sleeper->entries[sleeper->joined];

	if (sleeper->joined == TW_SLEEP_QUEUES)
		return;
	sleeper->queues[sleeper->joined++] = queue;
	init_waitqueue_func_entry(entry, tw_sleeper_wake);
	entry->private = sleeper;
	add_wait_queue(queue, entry);
}

/* Returns 0 if the socket has any of `events`, and -EAGAIN if it was woken and may have. */
static int tw_sleep_once(struct socket *sock, __poll_t events, ktime_t *deadline)
{
	struct tw_sleeper sleeper = { .table = { tw_sleeper_join, events }, .task = current };
	int err = 0;

	if (!(tw_socket_poll(sock->file, sock, &sleeper.table) & events)) {
		err = -EAGAIN;
		set_current_state(TASK_INTERRUPTIBLE);
		if (!READ_ONCE(sleeper.woken) &&
		    !schedule_hrtimeout_range(deadline, current->timer_slack_ns, HRTIMER_MODE_ABS))
			err = -ETIME;
		__set_current_state(TASK_RUNNING);
	}
	while (sleeper.joined--)
		remove_wait_queue(sleeper.queues[sleeper.joined], &sleeper.entries[sleeper.joined]);
	if (err == -EAGAIN && signal_pending(current))
		return deadline ? -EINTR : -ERESTARTSYS;
	return err;
}

static bool tw_fd_names(int fd, const struct file *file)
{
	struct file *named = fget(fd);

	if (named)
		fput(named);
	return named == file;
}

static int tw_sleep_lend(struct file *file)
{
	int fd = get_unused_fd_flags(O_CLOEXEC);

	if (fd < 0)
		return -EBADF;
	fd_install(fd, get_file(file));
	return fd + 1;
}

static int tw_sleep_check(struct tw_socket *ts, const struct tw_sleep_request *request)
{
	struct tw_endpoint *ep = tw_socket_endpoint(ts);
	u32 signals;
	int err = 0;

	if (!ep)
		return -ESTALE;
	if (ep->stack->id != request->identity.stack || ep->slot != request->identity.socket ||
	    READ_ONCE(ep->shared->generation) != request->identity.generation)
		err = -ESTALE;
	else if (ts->sock->file->f_flags & O_NONBLOCK)
		err = -EAGAIN;
	else if (get_user(signals, (u32 __user *)u64_to_user_ptr(request->signals)))
		err = -EFAULT;
	else if (signals != request->signals_before)
		err = -EINTR;
	tw_endpoint_put(ep);
	return err;
}

int tw_socket_sleep(struct tw_socket *ts, const struct tw_sleep_request __user *argument)
{
	struct socket *sock = ts->sock;
	struct tw_sleep_request request;
	ktime_t when, *deadline = NULL;
	__poll_t events;
	int err;

	if (copy_from_user(&request, argument, sizeof(request)))
		return -EFAULT;
	err = tw_sleep_check(ts, &request);
	if (err)
		return err;
	if (request.timeout < KTIME_MAX / NSEC_PER_USEC / 2) {
		when = ktime_add_us(ktime_get(), request.timeout);
		deadline = &when;
	}
	events = ((__force __poll_t)request.events & (EPOLLIN | EPOLLOUT)) | EPOLLERR | EPOLLHUP;
	err = tw_sleep_once(sock, events | (__force __poll_t)TW_POLL_SLEEPER, deadline);
	if (err && err != -EAGAIN)
		return err;
	if (tw_fd_names(request.fd, sock->file))
		return 0;
	do
		err = tw_sleep_once(sock, events, deadline);
	while (err == -EAGAIN);
	return err ?: tw_sleep_lend(sock->file);
}
