// SPDX-License-Identifier: MIT
/* The commands that the agent runs, and their standard streams. */
#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process.h"

struct process processes[MAX_PROCESSES];

struct process *process_find(uint32_t id)
{
	for (struct process *process = processes; process < processes + MAX_PROCESSES; process++)
		if (process->used && process->id == id)
			return process;
	return NULL;
}

static struct process *free_slot(void)
{
	for (struct process *process = processes; process < processes + MAX_PROCESSES; process++)
		if (!process->used)
			return process;
	errno = 0;
	die("agent: more than %d commands at once", MAX_PROCESSES);
}

static void open_pipes(int ours[3], int theirs[3])
{
	for (int stream = 0; stream < 3; stream++) {
		int ends[2];

		if (pipe2(ends, O_CLOEXEC))
			die("agent: cannot make a pipe");
		ours[stream] = ends[stream == STDIN_FILENO];
		theirs[stream] = ends[stream != STDIN_FILENO];
	}
}

static void open_terminal(int ours[3], int theirs[3])
{
	int master, slave;

	if (openpty(&master, &slave, NULL, NULL, NULL))
		die("agent: cannot make a terminal");
	for (int stream = 0; stream < 3; stream++) {
		ours[stream] = stream == STDERR_FILENO ? -1 : fcntl(master, F_DUPFD_CLOEXEC, 0);
		theirs[stream] = fcntl(slave, F_DUPFD_CLOEXEC, 0);
	}
	close(master);
	close(slave);
}

static void reset_signals(void)
{
	sigset_t none;

	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Fails with the statuses that a shell would give. */
static void __attribute__((noreturn)) execute(const struct message *message, char *data)
{
	char **words = calloc(message->size + 2, sizeof(*words));
	size_t count = 0;
	int error;

	if (!words)
		die("cannot run a command");
	for (char *word = data + strlen(data) + 1; word < data + message->size;
	     word += strlen(word) + 1) {
		count += count == message->value;
		words[count++] = word;
	}
	environ = words + message->value + 1;
	if (!words[0] || chdir(data))
		die("cannot run a command in %s", data);
	execvp(words[0], words);
	error = errno;
	dprintf(STDERR_FILENO, "%s: %s\n", words[0],
		error == ENOENT ? "command not found" : strerror(error));
	_exit(error == ENOENT ? 127 : 126);
}

void process_spawn(const struct message *message, char *data, const struct place *place)
{
	bool terminal = message->type == MSG_SPAWN_TERMINAL;
	struct process *process = free_slot();
	int theirs[3];

	*process = (struct process){ .id = message->id, .used = true, .running = true };
	(terminal ? open_terminal : open_pipes)(process->fds, theirs);
	process->group = fork();
	if (process->group < 0)
		die("agent: cannot fork");
	if (!process->group) {
		setsid();
		for (int stream = 0; stream < 3; stream++)
			dup2(theirs[stream], stream);
		if (terminal)
			ioctl(STDIN_FILENO, TIOCSCTTY, 0);
		if (place->enter)
			place->enter();
		if (message->type == MSG_SPAWN_FIXED)
			personality(ADDR_NO_RANDOMIZE);
		reset_signals();
		execute(message, data);
	}
	for (int stream = 0; stream < 3; stream++) {
		close(theirs[stream]);
		if (process->fds[stream] >= 0)
			fcntl(process->fds[stream], F_SETFL, O_NONBLOCK);
	}
	agent_send(MSG_STARTED, process->id, process->group, NULL, 0);
}

static void finish_input(struct process *process, int error)
{
	free(process->input);
	process->input = NULL;
	agent_send(MSG_INPUT_TAKEN, process->id, error, NULL, 0);
}

static void close_stream(struct process *process, int stream)
{
	if (process->fds[stream] >= 0)
		close(process->fds[stream]);
	process->fds[stream] = -1;
}

static void free_if_done(struct process *process)
{
	if (process->running || process->fds[1] >= 0 || process->fds[2] >= 0)
		return;
	if (process->input)
		finish_input(process, EPIPE);
	close_stream(process, STDIN_FILENO);
	process->used = false;
}

void process_give_input(struct process *process, char *data, size_t size)
{
	process->input = data;
	process->input_size = size;
	process->input_done = 0;
	if (size) {
		process_write_input(process);
		return;
	}
	close_stream(process, STDIN_FILENO);
	finish_input(process, 0);
}

void process_write_input(struct process *process)
{
	ssize_t written = write(process->fds[STDIN_FILENO], process->input + process->input_done,
				process->input_size - process->input_done);

	if (written < 0) {
		if (errno != EAGAIN)
			finish_input(process, EPIPE);
		return;
	}
	process->input_done += written;
	if (process->input_done == process->input_size)
		finish_input(process, 0);
}

/* Returns how many bytes it forwarded. */
size_t process_forward_output(struct process *process, int stream)
{
	static char buffer[65536];
	ssize_t size;

	if (process->fds[stream] < 0)
		return 0;
	size = read(process->fds[stream], buffer, sizeof(buffer));
	if (size < 0 && errno == EAGAIN)
		return 0;
	agent_send(MSG_OUTPUT, process->id, stream, buffer, size < 0 ? 0 : size);
	if (size > 0)
		return size;
	close_stream(process, stream);
	free_if_done(process);
	return 0;
}

/* Children that outlive the command may write for ever, so take no more than a pipe holds. */
static void drain(struct process *process, int stream)
{
	int capacity = fcntl(process->fds[stream], F_GETPIPE_SZ);
	size_t limit = capacity > 0 ? capacity : 65536;

	for (size_t done = 0, size = 1; size && done <= limit; done += size)
		size = process_forward_output(process, stream);
}

static void report_exit(struct process *process, int status)
{
	drain(process, STDOUT_FILENO);
	drain(process, STDERR_FILENO);
	agent_send(MSG_EXITED, process->id, status, NULL, 0);
	process->running = false;
	free_if_done(process);
}

/* As init, we also reap orphans that are none of ours. */
void process_reap(void)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
		for (size_t i = 0; i < MAX_PROCESSES; i++)
			if (processes[i].running && processes[i].group == pid)
				report_exit(&processes[i], status);
}
