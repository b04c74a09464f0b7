// SPDX-License-Identifier: MIT
#include "stream_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "flow_names.h"
#include "mirror.h"
#include "text.h"

#define CHUNK_BYTES 4096
#define POOL_CHUNKS 4096
#define FILE_CHUNKS 32 /* for one write */

struct chunk {
	struct chunk *next;
	char bytes[CHUNK_BYTES];
};

struct stream_files {
	const char *name;
	DIR *directory;
	bool failed;
	TAILQ_HEAD(, stream_file) buffered; /* the longest waiting first */
	struct chunk *spare;
	size_t touched; /* chunks beyond these take no memory yet */
	struct chunk pool[POOL_CHUNKS];
};

static bool fail(struct stream_files *files, const char *action, const char *name)
{
	if (!files->failed)
		mirror_say("cannot %s %s/%s: %s", action, TEXT(files->name), name, strerror(errno));
	files->failed = true;
	return false;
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

static bool open_directory(struct stream_files *files)
{
	make_parents(files->name);
	if (!mkdir(files->name, 0777) || errno == EEXIST)
		files->directory = opendir(files->name);
	if (!files->directory || faccessat(dirfd(files->directory), ".", W_OK, AT_EACCESS))
		return mirror_say("cannot use %s as the directory for --out: %s", TEXT(files->name),
				  strerror(errno));
	if (flock(dirfd(files->directory), LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return mirror_say("another run is writing to %s: choose another directory",
				  TEXT(files->name));
	return true;
}

/* From then on, a name that is taken was taken by this run. */
static bool clear_directory(struct stream_files *files, bool overwrite)
{
	for (const struct dirent *entry; (entry = readdir(files->directory));) {
		if (!is_flow_file_name(entry->d_name))
			continue;
		if (!overwrite)
			return mirror_say("%s already holds streams, such as %s: choose another "
					  "directory, or add --overwrite to remove them",
					  TEXT(files->name), entry->d_name);
		if (unlinkat(dirfd(files->directory), entry->d_name, 0))
			return fail(files, "remove", entry->d_name);
	}
	return true;
}

struct stream_files *stream_files_open(const char *directory, bool overwrite)
{
	struct stream_files *files = calloc(1, sizeof(*files));

	if (!files) {
		mirror_say("%s", strerror(ENOMEM));
		return NULL;
	}
	files->name = directory;
	TAILQ_INIT(&files->buffered);
	if (open_directory(files) && clear_directory(files, overwrite))
		return files;
	stream_files_free(files);
	return NULL;
}

void stream_files_free(struct stream_files *files)
{
	if (files->directory)
		closedir(files->directory);
	free(files);
}

static struct flow_name name_of(const struct stream_file *file)
{
	return flow_file_name(&file->flow, file->numbered ? file->connection : 0);
}

static int open_file(const struct stream_files *files, struct stream_file *file)
{
	int flags =
		O_WRONLY | O_CLOEXEC | O_NOFOLLOW | (file->created ? O_APPEND : O_CREAT | O_EXCL);
	int fd = openat(dirfd(files->directory), name_of(file).chars, flags, 0666);

	if (fd < 0 && errno == EEXIST) {
		file->numbered = true;
		fd = openat(dirfd(files->directory), name_of(file).chars, flags, 0666);
	}
	file->created = true;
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

static void save(struct stream_files *files, struct stream_file *file)
{
	struct iovec parts[FILE_CHUNKS];
	size_t left = file->buffered;
	int count = 0, fd = open_file(files, file);

	if (fd < 0) {
		fail(files, "open", name_of(file).chars);
		return;
	}
	for (struct chunk *chunk = file->first; left; chunk = chunk->next) {
		parts[count] =
			(struct iovec){ chunk->bytes, left < CHUNK_BYTES ? left : CHUNK_BYTES };
		left -= parts[count++].iov_len;
	}
	if (!write_all(fd, parts, count))
		fail(files, "write", name_of(file).chars);
	if (close(fd))
		fail(files, "write", name_of(file).chars);
}

static void flush(struct stream_files *files, struct stream_file *file)
{
	/* After a failure, more bytes could land where others are missing. */
	if (!files->failed)
		save(files, file);
	if (!file->buffered)
		return;
	file->last->next = files->spare;
	files->spare = file->first;
	file->buffered = 0;
	TAILQ_REMOVE(&files->buffered, file, link);
}

static void add_chunk(struct stream_files *files, struct stream_file *file)
{
	struct chunk *chunk;

	if (!files->spare && files->touched == POOL_CHUNKS)
		flush(files, TAILQ_FIRST(&files->buffered));
	if (files->spare) {
		chunk = files->spare;
		files->spare = chunk->next;
	} else {
		chunk = &files->pool[files->touched++];
	}
	if (file->buffered) {
		file->last->next = chunk;
	} else {
		file->first = chunk;
		TAILQ_INSERT_TAIL(&files->buffered, file, link);
	}
	file->last = chunk;
}

bool stream_file_write(struct stream_files *files, struct stream_file *file, const void *data,
		       size_t bytes)
{
	for (const char *from = data; bytes;) {
		size_t at = file->buffered % CHUNK_BYTES;
		size_t part = bytes < CHUNK_BYTES - at ? bytes : CHUNK_BYTES - at;

		if (!at)
			add_chunk(files, file);
		memcpy(file->last->bytes + at, from, part);
		file->buffered += part;
		from += part;
		bytes -= part;
		if (file->buffered == FILE_CHUNKS * CHUNK_BYTES)
			flush(files, file);
	}
	return !files->failed;
}

bool stream_file_close(struct stream_files *files, struct stream_file *file)
{
	if (file->buffered || !file->created)
		flush(files, file);
	return !files->failed;
}

bool stream_files_flush(struct stream_files *files)
{
	while (!TAILQ_EMPTY(&files->buffered))
		flush(files, TAILQ_FIRST(&files->buffered));
	return !files->failed;
}
