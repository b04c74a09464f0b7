// SPDX-License-Identifier: MIT
/* Listens on an interface through the kernel. */
#include <poll.h>

#include "../text.h"
#include "mirror.h"

/* The kernel hands over a block of frames when it is full, or this old. */
#define BLOCK_MS 10
#define IDLE_MS	 50
#define FLUSH_NS (100 * MILLISECOND)
#define BATCH	 1024

struct listening {
	struct capture capture;
	uint64_t boot;	 /* the wall clock less the monotonic one, which is never set back */
	uint64_t latest; /* frame's time */
	uint64_t flushed;
};

static bool refuse(const char *port, pcap_t *pcap, int status)
{
	const char *cause = *pcap_geterr(pcap) ? pcap_geterr(pcap) : pcap_statustostr(status);
	const char *cure = "";

	if (status == PCAP_ERROR_PERM_DENIED || status == PCAP_ERROR_PROMISC_PERM_DENIED)
		cure = ". Run as root, or with CAP_NET_RAW";
	else if (status == PCAP_ERROR_NO_SUCH_DEVICE)
		cure = ". `ip link` lists the interfaces";
	else if (status == PCAP_ERROR_IFACE_NOT_UP)
		cure = ". Bring it up with `ip link set`";
	return mirror_say("cannot listen on %s: %s%s", TEXT(port), TEXT(cause), cure);
}

static bool activate(pcap_t *pcap, const struct mirror_plan *plan)
{
	char error[PCAP_ERRBUF_SIZE];
	int status;

	pcap_set_promisc(pcap, 1);
	pcap_set_timeout(pcap, BLOCK_MS);
	pcap_set_buffer_size(pcap, plan->buffer_bytes);
	status = pcap_activate(pcap);
	if (status < 0)
		return refuse(plan->port, pcap, status);
	if (status)
		mirror_say("%s: %s", TEXT(plan->port), pcap_statustostr(status));
	return !pcap_setnonblock(pcap, 1, error) || mirror_say("%s: %s", TEXT(plan->port), error);
}

/* By the frames' own times, a hole does not age while its filling waits in the buffer. */
static void take_frame(u_char *context, const struct pcap_pkthdr *header, const u_char *frame)
{
	struct listening *listening = (struct listening *)context;
	uint64_t time = header->ts.tv_sec * SECOND + header->ts.tv_usec * 1000 - listening->boot;
	uint64_t now = nanoseconds_of(CLOCK_MONOTONIC);

	listening->latest = time < now ? time : now;
	capture_frame(&listening->capture, frame, header->caplen, listening->latest);
}

/* Returns the number of frames, or less than 0. */
static int take_batch(struct listening *listening, int wait_ms)
{
	struct capture *capture = &listening->capture;
	uint64_t now = nanoseconds_of(CLOCK_MONOTONIC);
	int frames;

	listening->boot = nanoseconds_of(CLOCK_REALTIME) - now;
	frames = pcap_dispatch(capture->pcap, BATCH, take_frame, (u_char *)listening);
	if (!frames)
		tw_mirror_advance(tw_feed_mirror(capture->feed), now - 2 * BLOCK_MS * MILLISECOND);
	if (now - listening->flushed >= FLUSH_NS) {
		mirror_flush(capture->job);
		listening->flushed = now;
	}
	if (!frames) {
		if (capture->job->output)
			output_flush(capture->job->output);
		poll(&(struct pollfd){ pcap_get_selectable_fd(capture->pcap), POLLIN, 0 }, 1,
		     wait_ms);
	}
	return frames;
}

/* Takes the frames that came before the signal, however many follow it. */
static int take_rest(struct listening *listening)
{
	uint64_t stopped = nanoseconds_of(CLOCK_MONOTONIC);
	int frames;

	do
		frames = take_batch(listening, BLOCK_MS);
	while (frames > 0 ? listening->latest < stopped
			  : !frames && nanoseconds_of(CLOCK_MONOTONIC) <
					       stopped + 2 * IDLE_MS * MILLISECOND);
	return frames;
}

static bool listen_until_stopped(struct listening *listening, const char *port)
{
	struct capture *capture = &listening->capture;
	struct pcap_stat counts;
	int frames = 0;

	mirror_say("listening on %s", TEXT(port));
	while (frames >= 0 && !mirror_stopping && !capture->job->failed)
		frames = take_batch(listening, IDLE_MS);
	if (frames >= 0)
		frames = take_rest(listening);
	if (frames < 0)
		mirror_say("%s: %s", TEXT(port), TEXT(pcap_geterr(capture->pcap)));
	if (!pcap_stats(capture->pcap, &counts))
		mirror_say("frames dropped by the kernel: %u%s, by the interface: %u",
			   counts.ps_drop, counts.ps_drop ? " (raise --buffer)" : "",
			   counts.ps_ifdrop);
	return frames >= 0;
}

bool mirror_from_port(struct mirror_job *job)
{
	const char *port = job->plan->port;
	char error[PCAP_ERRBUF_SIZE];
	struct listening listening = { .capture = { .job = job,
						    .pcap = pcap_create(port, error) } };
	bool good;

	if (!listening.capture.pcap)
		return mirror_say("cannot listen on %s: %s", TEXT(port), TEXT(error));
	good = activate(listening.capture.pcap, job->plan) &&
	       capture_begin(&listening.capture, port) && listen_until_stopped(&listening, port);
	capture_end(&listening.capture);
	return good;
}
