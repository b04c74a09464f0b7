// SPDX-License-Identifier: MIT
#include "reach.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "../binary.h"
#include "../text.h"

#define DEFAULT_PATH "/bin:/usr/bin"
/* The kernel reads no more of a `#!` line, and follows fewer. */
#define SCRIPT_LINE_BYTES 256
#define MOST_INTERPRETERS 8

static const struct {
	const char *cause;
	const char *cure;
} words[] = {
	[OBSTACLE_STATIC] = { "is statically linked", "Use a dynamically linked build of it" },
	[OBSTACLE_GO] = { "is a Go program, which makes its system calls without libc",
			  "Only sockets that it opens and uses in C, through cgo, can be accelerated" },
	[OBSTACLE_FOREIGN] = { "is not an x86-64 program", "Use an x86-64 build of it" },
	[OBSTACLE_SETUID] = { "is setuid, which turns LD_PRELOAD off",
			      "Run it as its owner, or run a copy without the setuid bit" },
	[OBSTACLE_SETGID] = { "is setgid, which turns LD_PRELOAD off",
			      "Run it with its group as yours, or run a copy without the setgid bit" },
	[OBSTACLE_CAPABILITIES] = { "has file capabilities, which turn LD_PRELOAD off",
				    "Run it as root, or give a plain copy ambient capabilities" },
};

static bool is_program(const char *path)
{
	struct stat file;

	return !stat(path, &file) && S_ISREG(file.st_mode) &&
	       !faccessat(AT_FDCWD, path, X_OK, AT_EACCESS);
}

static bool take_path(const char *name, char *path)
{
	return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX && is_program(path);
}

static bool search(const char *name, char *path)
{
	const char *directory = getenv("PATH") ?: DEFAULT_PATH;

	if (strchr(name, '/'))
		return take_path(name, path);
	for (;;) {
		int length = (int)strcspn(directory, ":");

		if (snprintf(path, PATH_MAX, "%.*s%s%s", length, directory, length ? "/" : "",
			     name) < PATH_MAX &&
		    is_program(path))
			return true;
		if (!directory[length])
			return false;
		directory += length + 1;
	}
}

static bool read_script_line(const char *path, char *line)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	ssize_t bytes = fd < 0 ? -1 : read(fd, line, SCRIPT_LINE_BYTES - 1);

	if (fd >= 0)
		close(fd);
	if (bytes < 2 || line[0] != '#' || line[1] != '!')
		return false;
	line[bytes] = 0;
	line[strcspn(line, "\n")] = 0;
	return true;
}

/* Sees through `#!/usr/bin/env [-S] [NAME=VALUE]... PROGRAM`. */
static bool find_interpreter(char *line, char *path)
{
	char *rest, *word = strtok_r(line + 2, " \t", &rest);

	if (!word || !take_path(word, path))
		return false;
	if (strcmp(basename(word), "env") != 0)
		return true;
	do
		word = strtok_r(NULL, " \t", &rest);
	while (word && (!strcmp(word, "-S") || strchr(word, '=')));
	return word && search(word, path);
}

static bool grants_capabilities(const char *path)
{
	struct vfs_ns_cap_data granted = { 0 };

	return getxattr(path, "security.capability", &granted, sizeof(granted)) > 0 &&
	       ((granted.magic_etc & VFS_CAP_FLAGS_EFFECTIVE) || granted.data[0].permitted ||
		granted.data[1].permitted);
}

/* The loader ignores LD_PRELOAD only if the exec really gains something. */
static enum obstacle privilege_obstacle(const char *path)
{
	const mode_t setgid = S_ISGID | S_IXGRP;
	bool may_change_ids = prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1;
	struct statvfs mount;
	struct stat file;

	if (stat(path, &file) || statvfs(path, &mount) || (mount.f_flag & ST_NOSUID))
		return OBSTACLE_NONE;
	if (may_change_ids && (file.st_mode & S_ISUID) && file.st_uid != getuid())
		return OBSTACLE_SETUID;
	if (may_change_ids && (file.st_mode & setgid) == setgid && file.st_gid != getgid())
		return OBSTACLE_SETGID;
	return getuid() && grants_capabilities(path) ? OBSTACLE_CAPABILITIES : OBSTACLE_NONE;
}

void warn_if_unreachable(const char *command)
{
	char path[PATH_MAX], line[SCRIPT_LINE_BYTES];
	enum obstacle obstacle;
	int depth = 0;

	if (!search(command, path))
		return;
	while (read_script_line(path, line))
		if (++depth > MOST_INTERPRETERS || !find_interpreter(line, path))
			return;
	obstacle = binary_obstacle(path) ?: privilege_obstacle(path);
	if (obstacle)
		fprintf(stderr,
			"tickwire: %s'%s' %s, so its sockets stay on Linux's own stack. %s.\n",
			depth ? "the interpreter " : "", TEXT(path), words[obstacle].cause,
			words[obstacle].cure);
}
