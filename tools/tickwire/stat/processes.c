// SPDX-License-Identifier: MIT
#include "processes.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "../launch.h"
#include "uapi/control.h"

struct proc_path proc_path(pid_t pid, const char *name)
{
	struct proc_path path;

	snprintf(path.chars, sizeof(path.chars), "/proc/%d/%s", pid, name);
	return path;
}

static struct proc_path fd_path(pid_t pid, int fd)
{
	struct proc_path path;

	snprintf(path.chars, sizeof(path.chars), "/proc/%d/fd/%d", pid, fd);
	return path;
}

/* What follows `prefix`, or NULL. */
static const char *after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static void each_record(pid_t pid, const char *name, char separator,
			void (*take)(const char *record, void *context), void *context)
{
	FILE *file = fopen(proc_path(pid, name).chars, "re");
	char *record = NULL;
	size_t room = 0;

	if (!file)
		return;
	while (getdelim(&record, &room, separator, file) > 0)
		take(record, context);
	free(record);
	fclose(file);
}

/* 0 unless it is a socket. */
static ino_t socket_inode(pid_t pid, int fd)
{
	char link[40] = "";
	const char *number;

	if (readlink(fd_path(pid, fd).chars, link, sizeof(link) - 1) < 0)
		return 0;
	number = after(link, "socket:[");
	return number ? strtoul(number, NULL, 10) : 0;
}

bool still_open(const struct process *process, const struct descriptor *socket)
{
	return socket_inode(process->pid, socket->fd) == socket->inode;
}

static bool read_descriptor(pid_t pid, int fd, struct descriptor *socket)
{
	char name[32] = "";
	const char *version;

	*socket = (struct descriptor){ .fd = fd, .inode = socket_inode(pid, fd) };
	if (!socket->inode ||
	    getxattr(fd_path(pid, fd).chars, "system.sockprotoname", name, sizeof(name) - 1) < 0)
		return false;
	version = after(name, "TCP") ?: after(name, "UDP");
	socket->udp = *name == 'U';
	socket->inet6 = version && !strcmp(version, "v6");
	return version && (!*version || socket->inet6);
}

/* -1 at the end. */
static int next_number(DIR *directory)
{
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
			return (int)strtol(entry->d_name, NULL, 10);
	return -1;
}

static void read_sockets(struct process *process)
{
	DIR *directory = opendir(proc_path(process->pid, "fd").chars);
	struct descriptor socket;
	size_t room = 0;

	if (!directory)
		return;
	for (int fd; (fd = next_number(directory)) >= 0;) {
		if (!read_descriptor(process->pid, fd, &socket))
			continue;
		if (process->count == room) {
			void *larger;

			room = 2 * room + 8;
			larger = reallocarray(process->sockets, room, sizeof(socket));
			if (!larger)
				break;
			process->sockets = larger;
		}
		process->sockets[process->count++] = socket;
	}
	closedir(directory);
}

static void take_mapping(const char *line, void *context)
{
	struct process *process = context;

	process->has_library |= strstr(line, "/" STACK_LIBRARY) != NULL;
	process->has_stack |= strstr(line, " " TW_DEVICE) != NULL;
}

struct environment {
	bool preloads;
	bool opt_in;
	int refusal;
};

static void take_variable(const char *variable, void *context)
{
	const char *refusal = after(variable, NO_STACK_VARIABLE "=");
	struct environment *environment = context;

	if (refusal)
		environment->refusal = (unsigned char)strtoul(refusal, NULL, 10);
	environment->opt_in |= after(variable, OPT_IN_VARIABLE "=") != NULL;
	environment->preloads |= after(variable, "LD_PRELOAD=") && strstr(variable, STACK_LIBRARY);
}

/* Where the library is absent, the environment shows that it was meant to be there. */
static bool runs_under_tickwire(struct process *process)
{
	struct environment environment = { 0 };

	each_record(process->pid, "maps", '\n', take_mapping, process);
	each_record(process->pid, "environ", '\0', take_variable, &environment);
	process->opt_in = environment.opt_in;
	if (process->has_library)
		return true;
	process->refusal = environment.refusal;
	return environment.preloads || environment.refusal;
}

static void take_name(const char *text, void *context)
{
	struct process *process = context;

	snprintf(process->program, sizeof(process->program), "%.*s", (int)strlen(text) - 1, text);
}

static bool shares_our_network(pid_t pid)
{
	struct stat ours, theirs;

	return !stat("/proc/self/ns/net", &ours) &&
	       !stat(proc_path(pid, "ns/net").chars, &theirs) && ours.st_ino == theirs.st_ino;
}

static struct process *read_process(pid_t pid)
{
	struct process found = { .pid = pid }, *process = NULL;

	/* The first test is the cheapest way past the kernel's threads. */
	if (pid == getpid() || readlink(proc_path(pid, "exe").chars, &(char){ 0 }, 1) < 0)
		return NULL;
	read_sockets(&found);
	if (found.count && shares_our_network(pid) && runs_under_tickwire(&found))
		process = malloc(sizeof(*process));
	if (!process) {
		free(found.sockets);
		return NULL;
	}
	each_record(pid, "comm", '\0', take_name, &found);
	*process = found;
	return process;
}

struct process *find_processes(void)
{
	struct process *list = NULL, **end = &list;
	DIR *directory = opendir("/proc");

	if (!directory)
		return NULL;
	for (pid_t pid; (pid = next_number(directory)) >= 0;) {
		*end = read_process(pid);
		if (*end)
			end = &(*end)->next;
	}
	closedir(directory);
	return list;
}

void free_processes(struct process *list)
{
	for (struct process *next; list; list = next) {
		next = list->next;
		free(list->sockets);
		free(list);
	}
}

int borrow_socket(const struct process *process, const struct descriptor *socket)
{
	int owner = (int)syscall(SYS_pidfd_open, process->pid, 0), fd;
	struct stat file;

	if (owner < 0)
		return -1;
	fd = (int)syscall(SYS_pidfd_getfd, owner, socket->fd, 0);
	close(owner);
	if (fd < 0 || (!fstat(fd, &file) && file.st_ino == socket->inode))
		return fd;
	close(fd);
	return -1;
}

bool is_privileged(const struct process *process)
{
	FILE *file = fopen(proc_path(process->pid, "auxv").chars, "re");
	bool secure = false;
	Elf64_auxv_t entry;

	if (!file)
		return false;
	while (fread(&entry, sizeof(entry), 1, file))
		secure |= entry.a_type == AT_SECURE && entry.a_un.a_val;
	fclose(file);
	return secure;
}

struct access {
	struct stat device;
	bool owner, member, overrides;
};

/* The last of the four ids on such a line is the one for files. */
static bool ends_with_id(const char *line, unsigned long id)
{
	return strtoul(strrchr(line, '\t'), NULL, 10) == id;
}

static void take_credential(const char *line, void *context)
{
	struct access *access = context;
	char *end;

	if (after(line, "Uid:\t"))
		access->owner = ends_with_id(line, access->device.st_uid);
	if (after(line, "Gid:\t"))
		access->member |= ends_with_id(line, access->device.st_gid);
	if (after(line, "CapEff:\t"))
		access->overrides = strtoull(strchr(line, '\t'), NULL, 16) >> CAP_DAC_OVERRIDE & 1;
	for (const char *at = after(line, "Groups:"); at; at = end) {
		unsigned long group = strtoul(at, &end, 10);

		if (end == at)
			break;
		access->member |= group == access->device.st_gid;
	}
}

int device_refusal(const struct process *process)
{
	struct access access = { 0 };
	mode_t needed;

	if (stat(proc_path(process->pid, "root" TW_DEVICE).chars, &access.device))
		return errno == ENOENT ? ENOENT : 0;
	each_record(process->pid, "status", '\n', take_credential, &access);
	needed = (S_IROTH | S_IWOTH) << (access.owner ? 6 : access.member ? 3 : 0);
	return access.overrides || (access.device.st_mode & needed) == needed ? 0 : EACCES;
}
