// SPDX-License-Identifier: MIT
/* Reads a capture. libpcap gets a stream of ours, which knows its offset even in a pipe. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../text.h"
#include "mirror.h"
#include "pcapng.h"

#define IDLE_MS	  20
#define SIGNAL_MS 200

struct source {
	struct mirror_job *job;
	const char *name;
	int fd;
	off64_t offset;
	unsigned char magic[2];
	bool ended;
	struct pcapng_editor editor;
};

static bool is_ready(int fd, int milliseconds)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, milliseconds) > 0;
}

static bool is_stopped(const struct source *source)
{
	return mirror_stopping || source->job->failed;
}

static ssize_t read_source(void *cookie, char *buffer, size_t size)
{
	struct source *source = cookie;
	struct mirror_job *job = source->job;
	ssize_t bytes;

	if (source->editor.mixed)
		return 0;
	if (job->output)
		job->failed |= !output_flush(job->output);
	for (int wait = IDLE_MS; !is_stopped(source) && !is_ready(source->fd, wait);
	     wait = SIGNAL_MS)
		if (job->streams)
			mirror_flush(job);
	if (is_stopped(source))
		return 0;
	bytes = read(source->fd, buffer, size);
	if (!source->offset && bytes >= (ssize_t)sizeof(source->magic))
		memcpy(source->magic, buffer, sizeof(source->magic));
	if (bytes > 0) {
		bytes = pcapng_edit(&source->editor, (uint8_t *)buffer, bytes);
		source->offset += bytes;
	}
	source->ended = !bytes;
	return bytes;
}

/* Only ftello() seeks. */
static int tell_source(void *cookie, off64_t *offset, int whence)
{
	if (whence != SEEK_CUR || *offset) {
		errno = ESPIPE;
		return -1;
	}
	*offset = ((const struct source *)cookie)->offset;
	return 0;
}

static bool refuse(const struct source *source, const char *error)
{
	if (source->ended && !source->offset)
		return mirror_say("%s: offset 0: it is empty, and so no capture",
				  TEXT(source->name));
	if (source->magic[0] == 0x1f && source->magic[1] == 0x8b)
		return mirror_say(
			"%s: offset 0: it is compressed: pipe it through zcat to --pcap -",
			TEXT(source->name));
	return mirror_say("%s: offset 0: cannot read it as pcap or pcapng: %s", TEXT(source->name),
			  TEXT(error));
}

static bool open_capture(struct source *source, struct capture *capture)
{
	static char buffer[1 << 17];
	const cookie_io_functions_t functions = { .read = read_source, .seek = tell_source };
	char error[PCAP_ERRBUF_SIZE];
	FILE *stream = fopencookie(source, "r", functions);

	if (!stream)
		return mirror_say("%s", strerror(errno));
	setvbuf(stream, buffer, _IOFBF, sizeof(buffer));
	__fsetlocking(stream, FSETLOCKING_BYCALLER);
	capture->pcap =
		pcap_fopen_offline_with_tstamp_precision(stream, PCAP_TSTAMP_PRECISION_NANO, error);
	if (capture->pcap)
		return true;
	fclose(stream);
	return refuse(source, error);
}

/*
 * The filter is applied here and not by libpcap, which would pass over records unseen.
 * Returns libpcap's last result, and the offset that it had reached before.
 */
static int pump(struct capture *capture, off_t *offset)
{
	FILE *stream = pcap_file(capture->pcap);

	for (;;) {
		struct pcap_pkthdr *header;
		const u_char *frame;
		int result;

		*offset = ftello(stream);
		result = pcap_next_ex(capture->pcap, &header, &frame);
		if (result != 1)
			return result;
		if (!capture->filter.bf_insns ||
		    pcap_offline_filter(&capture->filter, header, frame))
			capture_frame(capture, frame, header->caplen,
				      header->ts.tv_sec * SECOND + header->ts.tv_usec);
	}
}

/* A signal is how a pipe from tcpdump usually ends, but a file has then not been read. */
static bool explain_stop(const struct source *source, off_t offset)
{
	struct stat status;

	if (source->job->failed)
		return false;
	if (!fstat(source->fd, &status) && !S_ISREG(status.st_mode))
		return true;
	return mirror_say("%s: offset %jd: stopped by a signal", TEXT(source->name),
			  (intmax_t)offset);
}

static bool explain_damage(const struct source *source, off_t offset, const char *error)
{
	/* The editor may be ahead of libpcap, so it is the cause only if all its bytes were used.
	 */
	bool edited_out = source->editor.mixed &&
			  offset + (off_t)sizeof(source->editor.head) == source->offset;
	bool mixed = edited_out || strstr(error, "different from the");

	if (edited_out)
		error = "this packet's link type is not that of the first interface";
	return mirror_say(
		"%s: offset %jd: %s%s", TEXT(source->name), (intmax_t)offset, TEXT(error),
		mixed ? ". libpcap needs interfaces that are alike: split the file, as with "
			"tshark -Y 'frame.interface_id == 0' -F pcap -w FILE"
		      : ". The capture is cut short or damaged there; all before it was used");
}

static bool read_capture(struct source *source)
{
	struct capture capture = { .job = source->job };
	char error[PCAP_ERRBUF_SIZE];
	off_t offset;
	int result;

	if (!open_capture(source, &capture))
		return false;
	if (!capture_begin(&capture, source->name)) {
		capture_end(&capture);
		return false;
	}
	result = pump(&capture, &offset);
	snprintf(error, sizeof(error), "%s", pcap_geterr(capture.pcap));
	capture_end(&capture);
	if (!source->ended && is_stopped(source))
		return explain_stop(source, offset);
	return result == PCAP_ERROR_BREAK || explain_damage(source, offset, error);
}

bool mirror_from_file(struct mirror_job *job)
{
	struct source source = { .job = job, .name = "standard input", .fd = STDIN_FILENO };
	bool good;

	if (!strcmp(job->plan->path, "-"))
		return read_capture(&source);
	source.name = job->plan->path;
	source.fd = open(source.name, O_RDONLY | O_CLOEXEC);
	if (source.fd < 0)
		return mirror_say("%s: %s", TEXT(source.name), strerror(errno));
	good = read_capture(&source);
	close(source.fd);
	return good;
}
