// SPDX-License-Identifier: MIT
/*
 * An NVMe/TCP initiator on liburing, which copies a range of a namespace to a file, or back. The
 * card places the data and makes the digests if it can: stream.c shows how to ask it to.
 *
 *	nvme-read --digests 10.10.0.100 nqn.2026-01.org.example:tickwire disk.img
 */
#include <arpa/inet.h>
#include <ctype.h>
#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tickwire/nvme.h>
#include <unistd.h>

#include "controller.h"

enum {
	FLUSH,
	WRITE,
	READ
};

static const char usage[] =
	"usage: nvme-read [OPTION...] ADDRESS NQN [FILE]\n"
	"  --digests      use header and data digests\n"
	"  --offset N     start at this byte (0)\n"
	"  --bytes N      stop after so many (at the end)\n"
	"  --size N       bytes a command (128k)\n"
	"  --depth N      commands in flight (8)\n"
	"  --namespace N  (1)\n"
	"  --port N       (4420)\n"
	"  --write        overwrite the namespace with FILE instead\n"
	"FILE is standard output or input by default. A number may end in k, m or g.";

static struct controller controller = { .namespace = 1, .depth = 8 };
static uint64_t offset, total, command_bytes = 128 << 10;
static bool writing;
static const char *path;

static uint64_t number(const char *option, uint64_t least, uint64_t most)
{
	static const char units[] = "kmg";
	char *end;
	uint64_t value = strtoull(optarg, &end, 10);
	const char *unit = *end ? strchr(units, tolower(*end)) : NULL;
	int shift = unit ? 10 * (unit - units + 1) : 0;

	if (!isdigit(*optarg) || end[!!unit] || value > most >> shift || value << shift < least)
		errx(2, "--%s takes a number from %" PRIu64 " to %" PRIu64, option, least, most);
	return value << shift;
}

static void parse(int argc, char **argv)
{
	static const struct option options[] = {
		{ "digests", 0, NULL, 'g' },
		{ "offset", 1, NULL, 'o' },
		{ "bytes", 1, NULL, 'b' },
		{ "size", 1, NULL, 's' },
		{ "depth", 1, NULL, 'd' },
		{ "port", 1, NULL, 'p' },
		{ "namespace", 1, NULL, 'n' },
		{ "write", 0, NULL, 'w' },
		{ 0 },
	};

	controller.address = (struct sockaddr_in){ AF_INET, .sin_port = htons(4420) };
	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 'g')
			controller.digests = TW_NVME_HEADER_DIGEST | TW_NVME_DATA_DIGEST;
		else if (option == 'o')
			offset = number("offset", 0, INT64_MAX);
		else if (option == 'b')
			total = number("bytes", 1, INT64_MAX);
		else if (option == 's')
			command_bytes = number("size", 512, TW_NVME_MAX_BUFFER_BYTES);
		else if (option == 'd')
			controller.depth = number("depth", 1, MAX_DEPTH);
		else if (option == 'p')
			controller.address.sin_port = htons(number("port", 1, UINT16_MAX));
		else if (option == 'n')
			controller.namespace = number("namespace", 1, UINT32_MAX - 1);
		else if (option == 'w')
			writing = true;
		else
			errx(2, "%s", usage);
	}
	if (argc - optind != 2 && argc - optind != 3)
		errx(2, "%s", usage);
	if (!inet_pton(AF_INET, argv[optind], &controller.address.sin_addr))
		errx(2, "'%s' is not an IPv4 address", argv[optind]);
	controller.nqn = argv[optind + 1];
	if (strlen(controller.nqn) > MAX_NQN_BYTES)
		errx(2, "an NQN has at most %d bytes", MAX_NQN_BYTES);
	path = argv[optind + 2];
	if (!path && isatty(writing ? STDIN_FILENO : STDOUT_FILENO))
		errx(2, "a terminal is no place for a disk's contents: name a FILE");
}

static void check_range(void)
{
	if ((offset | total | command_bytes) & (controller.block_bytes - 1))
		errx(2, "--offset, --bytes and --size must be multiples of the block size, %u",
		     controller.block_bytes);
	if (offset + total > controller.namespace_bytes)
		errx(2, "the namespace ends at byte %" PRIu64 ": lower --offset or --bytes",
		     controller.namespace_bytes);
}

/* Returns the bytes that the command will move, or 0 if the input has ended. */
static uint32_t submit(FILE *file, uint16_t id, char *buffer, uint64_t from, uint32_t bytes)
{
	uint64_t block = from >> controller.block_shift;
	struct command command = {
		.name = writing ? "write" : "read",
		.entry = { writing ? WRITE : READ, .namespace = controller.namespace,
			   .dword10 = block, .dword11 = block >> 32 },
		.direction = writing ? TO_TARGET : TO_HOST,
		.data = buffer,
		.bytes = writing ? fread(buffer, 1, bytes, file) : bytes,
	};

	if (ferror(file))
		err(1, "cannot read the input");
	if (command.bytes & (controller.block_bytes - 1))
		errx(1, "the input ends inside a block: pad it to a multiple of %u bytes",
		     controller.block_bytes);
	command.entry.dword12 = (command.bytes >> controller.block_shift) - 1;
	if (command.bytes)
		queue_submit(&controller.io, id, command);
	return command.bytes;
}

static void retire(FILE *file, uint16_t id)
{
	const struct command *command = &controller.io.commands[id];

	queue_wait(&controller.io, id);
	if (!writing && !fwrite(command->data, command->bytes, 1, file))
		err(1, "cannot write the output");
}

/* Commands take their ids and buffers in turn, and retire in order. Returns the bytes moved. */
static uint64_t transfer(FILE *file)
{
	uint64_t wanted = total ? total : controller.namespace_bytes - offset;
	uint64_t moved = 0, submitted = 0, retired = 0;
	char *buffers;

	if (posix_memalign((void **)&buffers, 4096, controller.depth * command_bytes))
		errx(1, "out of memory: lower --size or --depth");
	for (uint32_t bytes; moved < wanted; moved += bytes, submitted++) {
		uint16_t id = submitted % controller.depth;

		if (submitted - retired == controller.depth)
			retire(file, retired++ % controller.depth);
		bytes = wanted - moved < command_bytes ? wanted - moved : command_bytes;
		bytes = submit(file, id, buffers + id * command_bytes, offset + moved, bytes);
		if (!bytes)
			break;
	}
	while (retired < submitted)
		retire(file, retired++ % controller.depth);
	free(buffers);
	return moved;
}

static void finish_writing(FILE *file)
{
	struct entry flush = { FLUSH, .namespace = controller.namespace };

	queue_submit(&controller.io, 0, (struct command){ "flush", .entry = flush });
	queue_wait(&controller.io, 0);
	if (!total && getc(file) != EOF)
		errx(1, "the input is longer than the namespace, and only what fits was written");
}

static void report(uint64_t moved, const struct tally *tally)
{
	fprintf(stderr, "%s %" PRIu64 " bytes: ", writing ? "wrote" : "read", moved);
	if (!writing)
		fprintf(stderr, "%" PRIu64 " placed, %" PRIu64 " copied, ", tally->placed,
			tally->copied);
	fprintf(stderr, "%" PRIu64 " hashed; digests: %" PRIu64 " card, %" PRIu64 " software\n",
		tally->hashed, tally->card_digests, tally->software_digests);
}

int main(int argc, char **argv)
{
	uint64_t moved;
	FILE *file;

	parse(argc, argv);
	controller_connect(&controller);
	check_range();
	file = writing ? stdin : stdout;
	if (path && !freopen(path, writing ? "r" : "w", file))
		err(1, "cannot open %s", path);
	stream_offload(&controller.io.stream);
	moved = transfer(file);
	if (writing)
		finish_writing(file);
	if (fclose(file))
		err(1, "cannot write the output");
	report(moved, &controller.io.stream.tally);
	return 0;
}
