// SPDX-License-Identifier: MIT
#include "stream_files.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>

#include "mirror.h"
#include "stream_directory.h"

#define CHUNK_BYTES	4096
#define POOL_CHUNKS	2048
#define POOL_BYTES	((size_t)POOL_CHUNKS * CHUNK_BYTES)
#define HUGE_PAGE_BYTES (2 << 20)
/* The rest of the pool is for what the thread has yet to write. */
#define MOST_GATHERED (POOL_CHUNKS * 3 / 4)
#define ORDER_CHUNKS  32
#define ORDERS	      512
/* A wake-up costs more than a small write. */
#define WAKE_CHUNKS 64

struct chunk {
	struct chunk *next;
	char *bytes;
};

/* Bytes for one write. */
struct order {
	struct stream_file *file;
	struct chunk *first, *last;
	size_t bytes;
	bool closes;
};

struct stream_file {
	struct order gathered;
	TAILQ_ENTRY(stream_file) link; /* while it has gathered something */
	struct stream_entry entry;     /* the thread's */
};

struct stream_files {
	struct stream_directory directory;
	char *memory;
	struct chunk pool[POOL_CHUNKS];
	pthread_t thread;
	atomic_bool failed;

	/* The caller's */
	TAILQ_HEAD(, stream_file) gathering; /* the longest waiting first */
	struct chunk *spare;
	size_t gathered, unannounced; /* chunks */

	pthread_mutex_t lock; /* of the rest */
	pthread_cond_t ordered, done;
	struct order orders[ORDERS];
	size_t head, tail;
	struct chunk *returned;
	bool ending;
};

static void carry_out(struct stream_files *files, const struct order *order)
{
	struct iovec parts[ORDER_CHUNKS];
	const struct chunk *chunk = order->first;
	int count = 0;

	for (size_t left = order->bytes; left; left -= parts[count++].iov_len) {
		parts[count] =
			(struct iovec){ chunk->bytes, left < CHUNK_BYTES ? left : CHUNK_BYTES };
		chunk = chunk->next;
	}
	/* After a failure, more bytes could land where others are missing. */
	if (!files->failed && (count || !order->file->entry.created) &&
	    !stream_directory_append(&files->directory, &order->file->entry, parts, count))
		files->failed = true;
	if (order->closes)
		free(order->file);
}

static void *work(void *context)
{
	struct stream_files *files = context;

	pthread_mutex_lock(&files->lock);
	while (files->head != files->tail || !files->ending) {
		struct order order = files->orders[files->head % ORDERS];

		if (files->head == files->tail) {
			pthread_cond_wait(&files->ordered, &files->lock);
			continue;
		}
		pthread_mutex_unlock(&files->lock);
		carry_out(files, &order);
		pthread_mutex_lock(&files->lock);
		if (order.bytes) {
			order.last->next = files->returned;
			files->returned = order.first;
		}
		if (++files->head == files->tail || files->head % 16 == 0)
			pthread_cond_signal(&files->done);
	}
	pthread_mutex_unlock(&files->lock);
	return NULL;
}

static void announce(struct stream_files *files)
{
	files->unannounced = 0;
	pthread_cond_signal(&files->ordered);
}

static void await_progress(struct stream_files *files)
{
	announce(files);
	pthread_cond_wait(&files->done, &files->lock);
}

static void hand_over(struct stream_files *files, struct stream_file *file)
{
	struct order order = file->gathered;
	size_t chunks = (order.bytes + CHUNK_BYTES - 1) / CHUNK_BYTES;

	if (chunks)
		TAILQ_REMOVE(&files->gathering, file, link);
	file->gathered.bytes = 0;
	files->gathered -= chunks;
	pthread_mutex_lock(&files->lock);
	while (files->tail - files->head == ORDERS)
		await_progress(files);
	files->orders[files->tail++ % ORDERS] = order;
	pthread_mutex_unlock(&files->lock);
	files->unannounced += chunks ?: 1;
	if (files->unannounced >= WAKE_CHUNKS)
		announce(files);
}

static struct chunk *take_chunk(struct stream_files *files)
{
	struct chunk *chunk;

	if (files->gathered == MOST_GATHERED)
		hand_over(files, TAILQ_FIRST(&files->gathering));
	if (!files->spare) {
		pthread_mutex_lock(&files->lock);
		while (!files->returned)
			await_progress(files);
		files->spare = files->returned;
		files->returned = NULL;
		pthread_mutex_unlock(&files->lock);
	}
	chunk = files->spare;
	files->spare = chunk->next;
	files->gathered++;
	return chunk;
}

static void add_chunk(struct stream_files *files, struct stream_file *file)
{
	struct chunk *chunk = take_chunk(files);

	if (file->gathered.bytes) {
		file->gathered.last->next = chunk;
	} else {
		file->gathered.first = chunk;
		TAILQ_INSERT_TAIL(&files->gathering, file, link);
	}
	file->gathered.last = chunk;
}

struct stream_file *stream_file_open(const struct tw_mirror_flow *flow, uint64_t connection)
{
	struct stream_file *file = malloc(sizeof(*file));

	if (file)
		*file = (struct stream_file){
			.gathered.file = file, .entry = { .flow = *flow, .connection = connection }
		};
	return file;
}

bool stream_file_write(struct stream_files *files, struct stream_file *file, const void *data,
		       size_t bytes)
{
	struct order *gathered = &file->gathered;

	for (const char *from = data; bytes;) {
		size_t at = gathered->bytes % CHUNK_BYTES;
		size_t part = bytes < CHUNK_BYTES - at ? bytes : CHUNK_BYTES - at;

		if (!at)
			add_chunk(files, file);
		/* For a memcpy() of bounded length, GCC makes code that is slower than libc's. */
		memmove(gathered->last->bytes + at, from, part);
		gathered->bytes += part;
		from += part;
		bytes -= part;
		if (gathered->bytes == ORDER_CHUNKS * CHUNK_BYTES)
			hand_over(files, file);
	}
	return !files->failed;
}

bool stream_file_close(struct stream_files *files, struct stream_file *file)
{
	file->gathered.closes = true;
	hand_over(files, file);
	return !files->failed;
}

bool stream_files_flush(struct stream_files *files)
{
	while (!TAILQ_EMPTY(&files->gathering))
		hand_over(files, TAILQ_FIRST(&files->gathering));
	announce(files);
	return !files->failed;
}

static bool start(struct stream_files *files)
{
	int error;

	files->memory = aligned_alloc(HUGE_PAGE_BYTES, POOL_BYTES);
	if (!files->memory)
		return mirror_say("%s", strerror(ENOMEM));
	/* Interleaved streams write all over it, which is hard on the TLB. */
	madvise(files->memory, POOL_BYTES, MADV_HUGEPAGE);
	for (size_t index = POOL_CHUNKS; index--; files->spare = &files->pool[index]) {
		files->pool[index] =
			(struct chunk){ files->spare, files->memory + index * CHUNK_BYTES };
		/* So that a burst of traffic meets no page faults. */
		*files->pool[index].bytes = 0;
	}
	TAILQ_INIT(&files->gathering);
	pthread_mutex_init(&files->lock, NULL);
	pthread_cond_init(&files->ordered, NULL);
	pthread_cond_init(&files->done, NULL);
	error = pthread_create(&files->thread, NULL, work, files);
	return !error || mirror_say("cannot start the thread that writes: %s", strerror(error));
}

static void release(struct stream_files *files)
{
	stream_directory_close(&files->directory);
	free(files->memory);
	free(files);
}

struct stream_files *stream_files_open(const char *directory, bool overwrite)
{
	struct stream_files *files = calloc(1, sizeof(*files));

	if (!files) {
		mirror_say("%s", strerror(ENOMEM));
		return NULL;
	}
	if (stream_directory_open(&files->directory, directory, overwrite) && start(files))
		return files;
	release(files);
	return NULL;
}

bool stream_files_close(struct stream_files *files)
{
	bool good;

	pthread_mutex_lock(&files->lock);
	files->ending = true;
	pthread_mutex_unlock(&files->lock);
	announce(files);
	pthread_join(files->thread, NULL);
	good = !files->failed;
	release(files);
	return good;
}
