// SPDX-License-Identifier: MIT
/*
 * block-load DEVICE BACKING READERS WRITERS BYTES: direct I/O whose every byte is checked.
 *
 * BACKING is the disk that the target serves as DEVICE, so reads and writes are judged apart. A
 * buffer is poisoned once its read has ended, and rests before its next use: a late write by the
 * card spoils the poison. Each thread has one I/O in flight, and stops at its first error.
 *
 * For each number on standard input, it waits for so many more I/Os and prints "READS WRITES
 * ERRORS". At the end of the input it stops, checks the poison, and prints that once more.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition)
#define SECTOR		 512
#define READ_AREA	 (2 << 20)
#define MOST_THREADS	 128
#define BUFFERS		 3
#define POISON		 0xA5

struct worker {
	pthread_t thread;
	unsigned int number, seed;
	unsigned char *buffers;
};

static int device, backing;
static size_t bytes;
static unsigned char *contents, *poison;
static atomic_ulong reads, writes, errors;
static atomic_bool stopping;

static void check(bool holds, const char *what)
{
	if (!holds)
		err(1, "not so: %s", what);
}

/* Without huge pages, so that a buffer is scattered. */
static unsigned char *allocate(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED && !madvise(memory, size, MADV_NOHUGEPAGE));
	return memory;
}

static void compare(const unsigned char *got, const unsigned char *wanted, const char *fault)
{
	size_t at = 0;

	if (memcmp(got, wanted, bytes) == 0)
		return;
	while (at < bytes - 1 && got[at] == wanted[at])
		at++;
	errx(1, "%s: byte %zu of %zu is %#x, not %#x", fault, at, bytes, got[at], wanted[at]);
}

/* New on each run, so that nothing left by an earlier one can pass. */
static void fill_read_area(void)
{
	uint64_t x, *words = (uint64_t *)(contents = allocate(READ_AREA));

	CHECK(getrandom(&x, sizeof(x), 0) == sizeof(x));
	for (size_t i = 0; i < READ_AREA / sizeof(x); i++)
		words[i] = x = x * 6364136223846793005u + 1442695040888963407u;
	CHECK(pwrite(backing, contents, READ_AREA, 0) == READ_AREA);
}

static off_t random_offset(struct worker *worker)
{
	return (off_t)(rand_r(&worker->seed) % ((READ_AREA - bytes) / SECTOR + 1) * SECTOR);
}

static bool read_once(struct worker *worker, unsigned char *buffer)
{
	off_t offset = random_offset(worker);
	bool done;

	compare(buffer, poison, "written after its read had ended");
	done = pread(device, buffer, bytes, offset) == (ssize_t)bytes;
	if (done)
		compare(buffer, contents + offset, "read wrongly");
	memset(buffer, POISON, bytes);
	reads += done;
	return done;
}

static bool write_once(struct worker *worker, unsigned char *buffer)
{
	const unsigned char *data = contents + random_offset(worker);
	off_t own = (off_t)(READ_AREA + worker->number * bytes);

	memcpy(buffer, data, bytes);
	if (pwrite(device, buffer, bytes, own) != (ssize_t)bytes)
		return false;
	/* This also spoils what a needless retransmission would send. */
	memset(buffer, POISON, bytes);
	CHECK(pread(backing, worker->buffers + bytes, bytes, own) == (ssize_t)bytes);
	compare(worker->buffers + bytes, data, "written wrongly");
	writes++;
	return true;
}

/* The processor decides the queue. */
static void pin(const struct worker *worker)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(worker->number % sysconf(_SC_NPROCESSORS_ONLN), &set);
	CHECK(!sched_setaffinity(0, sizeof(set), &set));
}

static void *reader(void *argument)
{
	struct worker *worker = argument;
	bool sound = true;

	pin(worker);
	memset(worker->buffers, POISON, BUFFERS * bytes);
	for (size_t turn = 0; sound && !stopping; turn++)
		sound = read_once(worker, worker->buffers + turn % BUFFERS * bytes);
	errors += !sound;
	return NULL;
}

static void *writer(void *argument)
{
	struct worker *worker = argument;
	bool sound = true;

	pin(worker);
	while (sound && !stopping)
		sound = write_once(worker, worker->buffers);
	errors += !sound;
	return NULL;
}

static void report(void)
{
	printf("%lu %lu %lu\n", reads, writes, errors);
	fflush(stdout);
}

static void follow_input(size_t threads)
{
	char line[32];

	while (fgets(line, sizeof(line), stdin)) {
		unsigned long goal = reads + writes + strtoul(line, NULL, 10);

		while (reads + writes < goal && errors < threads)
			usleep(10000);
		report();
	}
}

static void run(size_t readers, size_t threads)
{
	static struct worker workers[MOST_THREADS];

	for (size_t i = 0; i < threads; i++) {
		workers[i].number = workers[i].seed = i;
		workers[i].buffers = allocate(BUFFERS * bytes);
		CHECK(!pthread_create(&workers[i].thread, NULL, i < readers ? reader : writer,
				      &workers[i]));
	}
	follow_input(threads);
	stopping = true;
	for (size_t i = 0; i < threads; i++)
		CHECK(!pthread_join(workers[i].thread, NULL));
	for (size_t i = 0; i < readers * BUFFERS; i++)
		compare(workers[i / BUFFERS].buffers + i % BUFFERS * bytes, poison,
			"written after its read had ended");
	report();
}

int main(int argc, char **argv)
{
	size_t readers, threads;

	if (argc != 6)
		errx(2, "usage: block-load DEVICE BACKING READERS WRITERS BYTES");
	readers = strtoul(argv[3], NULL, 10);
	threads = readers + strtoul(argv[4], NULL, 10);
	bytes = strtoul(argv[5], NULL, 10);
	if (threads > MOST_THREADS || !bytes || bytes % SECTOR || bytes > READ_AREA / 2)
		errx(2, "give at most 128 threads, and whole sectors up to 1 MiB");
	device = open(argv[1], O_RDWR | O_DIRECT);
	backing = open(argv[2], O_RDWR | O_DIRECT);
	CHECK(device >= 0 && backing >= 0);
	/* The stock nvme-tcp may send from our thread, on a broken socket, without MSG_NOSIGNAL. */
	signal(SIGPIPE, SIG_IGN);
	poison = memset(allocate(bytes), POISON, bytes);
	fill_read_area();
	run(readers, threads);
	return 0;
}
