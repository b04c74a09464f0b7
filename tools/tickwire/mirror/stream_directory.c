// SPDX-License-Identifier: MIT
#include "stream_directory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../text.h"
#include "flow_names.h"
#include "mirror.h"

static bool fail(const struct stream_directory *directory, const char *action, const char *name,
		 int error)
{
	return mirror_say("cannot %s %s/%s: %s", action, TEXT(directory->name), name,
			  strerror(error));
}

/* What goes wrong here shows again, and more plainly, at the directory itself. */
static void make_parents(const char *directory)
{
	char *path = strdup(directory);

	for (char *slash = path; slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0777);
		*slash = '/';
	}
	free(path);
}

static bool open_directory(struct stream_directory *directory)
{
	make_parents(directory->name);
	if (!mkdir(directory->name, 0777) || errno == EEXIST)
		directory->handle = opendir(directory->name);
	if (!directory->handle || faccessat(dirfd(directory->handle), ".", W_OK, AT_EACCESS))
		return mirror_say("cannot use %s as the directory for --out: %s",
				  TEXT(directory->name), strerror(errno));
	if (flock(dirfd(directory->handle), LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return mirror_say("another run is writing to %s: choose another directory",
				  TEXT(directory->name));
	return true;
}

/* From then on, a name that is taken was taken by this run. */
static bool clear_directory(struct stream_directory *directory, bool overwrite)
{
	for (const struct dirent *entry; (entry = readdir(directory->handle));) {
		if (!is_flow_file_name(entry->d_name))
			continue;
		if (!overwrite)
			return mirror_say("%s already holds streams, such as %s: choose another "
					  "directory, or add --overwrite to remove them",
					  TEXT(directory->name), entry->d_name);
		if (unlinkat(dirfd(directory->handle), entry->d_name, 0))
			return fail(directory, "remove", entry->d_name, errno);
	}
	return true;
}

bool stream_directory_open(struct stream_directory *directory, const char *name, bool overwrite)
{
	*directory = (struct stream_directory){ .name = name };
	return open_directory(directory) && clear_directory(directory, overwrite);
}

void stream_directory_close(struct stream_directory *directory)
{
	if (directory->handle)
		closedir(directory->handle);
}

static struct flow_name name_of(const struct stream_entry *entry)
{
	return flow_file_name(&entry->flow, entry->numbered ? entry->connection : 0);
}

static int open_file(const struct stream_directory *directory, struct stream_entry *entry)
{
	int flags =
		O_WRONLY | O_CLOEXEC | O_NOFOLLOW | (entry->created ? O_APPEND : O_CREAT | O_EXCL);
	int fd = openat(dirfd(directory->handle), name_of(entry).chars, flags, 0666);

	if (fd < 0 && errno == EEXIST) {
		entry->numbered = true;
		fd = openat(dirfd(directory->handle), name_of(entry).chars, flags, 0666);
	}
	entry->created = true;
	return fd;
}

static bool write_all(int fd, struct iovec *parts, int count)
{
	while (count) {
		ssize_t done = writev(fd, parts, count);

		if (done < 0)
			return false;
		for (; count && (size_t)done >= parts->iov_len; parts++, count--)
			done -= parts->iov_len;
		if (count)
			*parts = (struct iovec){ (char *)parts->iov_base + done,
						 parts->iov_len - done };
	}
	return true;
}

bool stream_directory_append(const struct stream_directory *directory, struct stream_entry *entry,
			     struct iovec *parts, int count)
{
	int fd = open_file(directory, entry), error = errno;

	if (fd < 0)
		return fail(directory, "open", name_of(entry).chars, error);
	error = write_all(fd, parts, count) ? 0 : errno;
	if (close(fd) && !error)
		error = errno;
	return !error || fail(directory, "write", name_of(entry).chars, error);
}
