// SPDX-License-Identifier: MIT
#include "dump.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../text.h"

#define RECORD_HEADER_BYTES 16

static int cannot_write(const struct dump *dump, int error)
{
	fprintf(stderr, CAPTURE_COMMAND ": cannot write to '%s': %s\n",
		TEXT(dump->path ?: "standard output"), strerror(error));
	return EXIT_FAILURE;
}

/* Traffic is private, so a new file is its owner's alone. */
static FILE *open_output(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0600);

	return fd < 0 ? NULL : fdopen(fd, "w");
}

int dump_open(struct dump *dump, const char *path, pcap_t *pcap)
{
	FILE *stream = path ? open_output(path) : stdout;
	struct stat file;

	*dump = (struct dump){ .path = path };
	dump->dumper = stream ? pcap_dump_fopen(pcap, stream) : NULL;
	if (!dump->dumper)
		return cannot_write(dump, errno);
	dump->is_file = !fstat(dump_fd(dump), &file) && S_ISREG(file.st_mode);
	return dump_flush(dump);
}

bool dump_frame(struct dump *dump, struct tap *tap)
{
	pcap_dump((u_char *)dump->dumper, tap->header, tap->frame);
	dump->batch[dump->count].tap = tap;
	dump->batch[dump->count].bytes = RECORD_HEADER_BYTES + tap->header->caplen;
	tap->header = NULL;
	tap->written++;
	return ++dump->count < DUMP_BATCH && !ferror(pcap_dump_file(dump->dumper));
}

/* Takes the frames that did not fit out of the counts, and a part of one out of the file. */
static void keep_whole_frames(struct dump *dump)
{
	off_t reached = lseek(dump_fd(dump), 0, SEEK_CUR), whole = dump->flushed;
	size_t i = 0;

	for (; i < dump->count && whole + dump->batch[i].bytes <= reached; i++)
		whole += dump->batch[i].bytes;
	for (; i < dump->count; i++)
		dump->batch[i].tap->written--;
	if (whole < reached && ftruncate(dump_fd(dump), whole))
		fputs(CAPTURE_COMMAND ": the file ends with a part of a frame\n", stderr);
}

int dump_flush(struct dump *dump)
{
	FILE *stream = pcap_dump_file(dump->dumper);
	int error = ferror(stream) || fflush(stream) ? errno : 0;

	if (error) {
		dump->ended = true;
		__fpurge(stream);
	}
	if (error && dump->is_file && dump->count)
		keep_whole_frames(dump);
	else if (dump->is_file)
		dump->flushed = lseek(dump_fd(dump), 0, SEEK_CUR);
	dump->count = 0;
	return error && error != EPIPE ? cannot_write(dump, error) : 0;
}

int dump_fd(const struct dump *dump)
{
	return fileno(pcap_dump_file(dump->dumper));
}

void dump_close(struct dump *dump)
{
	if (dump->dumper)
		pcap_dump_close(dump->dumper);
}
