// SPDX-License-Identifier: MIT
/*
 * guarded-reads DEVICE: each line of input has pairs "OFFSET BYTES", which are read at once with
 * O_DIRECT. For each it prints the result and, in hex, the buffer with a margin on either side.
 * Buffer and margins start out as FILL.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_READS 64
#define PAGE	   4096
/* So that a buffer shares its first page with the margin, and most share their last. */
#define MARGIN 512
#define FILL   0xa5

struct guarded {
	struct iocb request;
	uint8_t *memory;
	size_t bytes;
	long long result;
};

static int prepare(char *line, int device, struct guarded *reads)
{
	int count;

	for (count = 0; count < MOST_READS; count++) {
		struct guarded *one = &reads[count];
		long long offset = strtoll(line, &line, 10);
		size_t bytes = strtoul(line, &line, 10);

		if (!bytes)
			break;
		one->bytes = MARGIN + bytes + MARGIN;
		if (posix_memalign((void **)&one->memory, PAGE, one->bytes))
			errx(1, "no memory for %zu bytes", bytes);
		memset(one->memory, FILL, one->bytes);
		one->request = (struct iocb){
			.aio_data = count,
			.aio_lio_opcode = IOCB_CMD_PREAD,
			.aio_fildes = device,
			.aio_buf = (uintptr_t)one->memory + MARGIN,
			.aio_nbytes = bytes,
			.aio_offset = offset,
		};
	}
	return count;
}

static void perform(aio_context_t context, struct guarded *reads, long count)
{
	struct iocb *requests[MOST_READS];
	struct io_event events[MOST_READS];

	for (int i = 0; i < count; i++)
		requests[i] = &reads[i].request;
	if (syscall(SYS_io_submit, context, count, requests) != count)
		err(1, "io_submit");
	if (syscall(SYS_io_getevents, context, count, count, events, NULL) != count)
		err(1, "io_getevents");
	for (int i = 0; i < count; i++)
		reads[events[i].data].result = events[i].res;
}

static void report(const struct guarded *one)
{
	static const char digits[] = "0123456789abcdef";

	printf("%lld ", one->result);
	for (size_t i = 0; i < one->bytes; i++) {
		putchar_unlocked(digits[one->memory[i] >> 4]);
		putchar_unlocked(digits[one->memory[i] & 15]);
	}
	putchar('\n');
}

int main(int argc, char **argv)
{
	static char line[4096], output[1 << 16];
	struct guarded reads[MOST_READS];
	aio_context_t context = 0;
	int device;

	if (argc != 2)
		errx(2, "usage: guarded-reads DEVICE");
	device = open(argv[1], O_RDONLY | O_DIRECT);
	if (device < 0 || syscall(SYS_io_setup, MOST_READS, &context))
		err(1, "%s", argv[1]);
	setvbuf(stdout, output, _IOFBF, sizeof(output));
	while (fgets(line, sizeof(line), stdin)) {
		int count = prepare(line, device, reads);

		perform(context, reads, count);
		for (int i = 0; i < count; i++) {
			report(&reads[i]);
			free(reads[i].memory);
		}
		fflush(stdout);
	}
	return 0;
}
