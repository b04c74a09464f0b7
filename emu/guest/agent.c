// SPDX-License-Identifier: MIT
/*
 * Runs several commands at once for the host, over one byte stream. It has no timer: while the
 * commands are silent it stays asleep, and so adds nothing to the probe's counts.
 */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "process.h"

enum {
	WATCH_CHANNEL,
	WATCH_CHILDREN,
	WATCH_SIDE,
	WATCH_STREAMS
};

struct watch_list {
	struct pollfd fds[WATCH_STREAMS + 3 * MAX_PROCESSES];
	struct process *owners[WATCH_STREAMS + 3 * MAX_PROCESSES];
	nfds_t count;
};

static int channel;

void agent_send(enum message_type type, uint32_t id, uint32_t value, const void *data, size_t size)
{
	struct message message = { type, id, value, size };

	if (!write_all(channel, &message, sizeof(message)) || !write_all(channel, data, size))
		_exit(0);
}

static void receive(void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = read(channel, (char *)data + done, size - done);

		if (got <= 0)
			_exit(0);
		done += got;
	}
}

static void resize(const struct process *process, uint32_t value)
{
	struct winsize size = { .ws_row = value >> 16, .ws_col = value & 0xffff };

	ioctl(process->fds[STDOUT_FILENO], TIOCSWINSZ, &size);
}

static void send_signal(const struct process *process, int number)
{
	/* A process that has only just been forked has no group of its own yet. */
	if (kill(-process->group, number) && process->running)
		kill(process->group, number);
}

static void serve_message(const struct place *place)
{
	struct message message;
	struct process *process;
	char *data;

	receive(&message, sizeof(message));
	data = calloc(1, (size_t)message.size + 1);
	if (!data)
		die("agent: cannot take a message of %u bytes", message.size);
	receive(data, message.size);
	process = process_find(message.id);

	switch (message.type) {
	case MSG_SPAWN:
	case MSG_SPAWN_TERMINAL:
	case MSG_SPAWN_FIXED:
		process_spawn(&message, data, place);
		break;
	case MSG_INPUT:
		if (process) {
			process_give_input(process, data, message.size);
			return;
		}
		agent_send(MSG_INPUT_TAKEN, message.id, EPIPE, NULL, 0);
		break;
	case MSG_SIGNAL:
		if (process)
			send_signal(process, (int)message.value);
		break;
	case MSG_RESIZE:
		if (process)
			resize(process, message.value);
		break;
	case MSG_SWEEP:
		place->sweep();
		process_reap();
		agent_send(MSG_READY, 0, 0, NULL, 0);
		break;
	default:
		errno = 0;
		die("agent: unknown message %u: run make to rebuild the agent", message.type);
	}
	free(data);
}

static void watch(struct watch_list *list, int fd, short events, struct process *owner)
{
	list->fds[list->count] = (struct pollfd){ .fd = fd, .events = events };
	list->owners[list->count++] = owner;
}

/* Adds three entries a process, in the order of its streams. poll() skips those that are -1. */
static void watch_streams(struct watch_list *list)
{
	for (struct process *process = processes; process < processes + MAX_PROCESSES; process++) {
		if (!process->used)
			continue;
		watch(list, process->input ? process->fds[0] : -1, POLLOUT, process);
		watch(list, process->fds[1], POLLIN, process);
		watch(list, process->fds[2], POLLIN, process);
	}
}

static void serve_streams(const struct watch_list *list)
{
	for (nfds_t i = WATCH_STREAMS; i < list->count; i++) {
		int stream = (int)(i - WATCH_STREAMS) % 3;

		if (!list->fds[i].revents)
			continue;
		if (stream == STDIN_FILENO)
			process_write_input(list->owners[i]);
		else
			process_forward_output(list->owners[i], stream);
	}
}

static int watch_children(void)
{
	sigset_t set;
	int fd;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signal(SIGCHLD, SIG_DFL);
	fd = signalfd(-1, &set, SFD_CLOEXEC);
	if (fd < 0)
		die("agent: cannot watch for SIGCHLD");
	return fd;
}

void agent_serve(int channel_fd, const struct place *place)
{
	static struct watch_list list;
	int children = watch_children();
	struct signalfd_siginfo ended;

	channel = channel_fd;
	signal(SIGPIPE, SIG_IGN);
	agent_send(MSG_READY, 0, 0, NULL, 0);
	for (;;) {
		list.count = 0;
		watch(&list, channel, POLLIN, NULL);
		watch(&list, children, POLLIN, NULL);
		watch(&list, place->side_fd, POLLIN, NULL);
		watch_streams(&list);
		if (poll(list.fds, list.count, -1) < 0)
			continue;
		serve_streams(&list);
		if (list.fds[WATCH_CHILDREN].revents && read(children, &ended, sizeof(ended)) > 0)
			process_reap();
		if (list.fds[WATCH_SIDE].revents)
			place->serve_side(place->side_fd);
		if (list.fds[WATCH_CHANNEL].revents)
			serve_message(place);
	}
}
