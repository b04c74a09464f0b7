// SPDX-License-Identifier: MIT
#include "tap.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "../commands.h"
#include "../text.h"

#define RECALL_PATIENCE (2 * SECOND)
/* Longer than a frame takes to get from the card's count to the driver's, or the other way. */
#define SETTLE (5 * MILLISECOND)

/* Returns EXIT_FAILURE, for those callers that have failed. */
__attribute__((format(printf, 2, 3))) static int say(const struct tap *tap, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	fprintf(stderr, CAPTURE_COMMAND ": %s: ", TEXT(tap->port->interface));
	vfprintf(stderr, format, values);
	fputc('\n', stderr);
	va_end(values);
	return EXIT_FAILURE;
}

static int refuse_user(const struct tap *tap)
{
	return say(tap, "this user may not capture. Run as root, or with CAP_NET_ADMIN and "
			"CAP_NET_RAW.");
}

static int ask(const struct tap *tap, struct module *module, struct facts *counts)
{
	int error = module_capture(module, tap->port->number[TW_ATTR_IFINDEX], counts);

	if (error == -EACCES)
		return refuse_user(tap);
	if (error == -ENODEV || error == -ENOENT)
		return say(tap, "the port has gone");
	if (error)
		return module_failure(CAPTURE_COMMAND, error);
	return counts->number[TW_ATTR_VANISHED] ? say(tap, "the card has stopped answering") : 0;
}

int taps_recall(struct tap *taps, size_t count, struct module *module)
{
	uint64_t give_up = nanoseconds_of(CLOCK_MONOTONIC) + RECALL_PATIENCE;

	for (struct tap *tap = taps; tap < taps + count;) {
		uint64_t now = nanoseconds_of(CLOCK_MONOTONIC);
		uint32_t borrowers;

		if (ask(tap, module, &tap->counts))
			return EXIT_FAILURE;
		borrowers = tap->counts.number[TW_ATTR_BORROWERS];
		if (borrowers && now < give_up) {
			sleep_until(now + SETTLE);
			continue;
		}
		if (borrowers)
			say(tap, "stacks that do not answer: %u. They send unseen until they do.",
			    borrowers);
		tap++;
	}
	return 0;
}

static int set_filter(const struct tap *tap, const char *filter)
{
	struct bpf_program program;
	int failed;

	if (pcap_compile(tap->pcap, &program, filter, true, PCAP_NETMASK_UNKNOWN))
		return usage_error(CAPTURE_COMMAND, "the filter '%s' is wrong: %s", TEXT(filter),
				   TEXT(pcap_geterr(tap->pcap)));
	failed = pcap_setfilter(tap->pcap, &program);
	pcap_freecode(&program);
	return failed ? say(tap, "%s", TEXT(pcap_geterr(tap->pcap))) : 0;
}

int tap_open(struct tap *tap, const struct tap_settings *settings)
{
	char error[PCAP_ERRBUF_SIZE];
	int status;

	tap->pcap = pcap_create(tap->port->interface, error);
	if (!tap->pcap)
		return say(tap, "%s", TEXT(error));
	pcap_set_snaplen(tap->pcap, (int)settings->snaplen);
	pcap_set_timeout(tap->pcap, TAP_BLOCK_MS);
	pcap_set_buffer_size(tap->pcap, (int)(settings->buffer_mib << 20));
	status = pcap_activate(tap->pcap);
	if (status == PCAP_ERROR_PERM_DENIED)
		return refuse_user(tap);
	if (status == PCAP_ERROR_IFACE_NOT_UP)
		return say(tap, "the port is down. Run `tickwire config %s up`.",
			   SHELL_WORD(tap->port->interface));
	if (status < 0)
		return say(tap, "%s: %s", pcap_statustostr(status), TEXT(pcap_geterr(tap->pcap)));
	if (pcap_setnonblock(tap->pcap, true, error))
		return say(tap, "%s", TEXT(error));
	return settings->filter ? set_filter(tap, settings->filter) : 0;
}

int tap_fill(struct tap *tap)
{
	int result = tap->header ? 1 : pcap_next_ex(tap->pcap, &tap->header, &tap->frame);

	if (result != 1)
		tap->header = NULL;
	tap->failed = result < 0;
	return tap->failed ? say(tap, "%s", TEXT(pcap_geterr(tap->pcap))) : 0;
}

void tap_close(struct tap *tap)
{
	if (tap->pcap)
		pcap_close(tap->pcap);
}

/* Whose counts are to be added to the totals. The others only move on. */
enum {
	OF_CARD = 1,
	OF_DRIVER = 2,
};

static void follow_socket(struct tap *tap)
{
	struct pcap_stat now;

	if (pcap_stats(tap->pcap, &now))
		return;
	/* What it has received includes what it has dropped. */
	tap->dropped += now.ps_drop - tap->socket_counts.ps_drop;
	tap->queued += (now.ps_recv - now.ps_drop) -
		       (tap->socket_counts.ps_recv - tap->socket_counts.ps_drop);
	tap->socket_counts = now;
}

void taps_follow_sockets(struct tap *taps, size_t count)
{
	for (struct tap *tap = taps; tap < taps + count; tap++)
		follow_socket(tap);
}

static int follow(struct tap *taps, size_t count, struct module *module, int whose)
{
	for (struct tap *tap = taps; tap < taps + count; tap++) {
		struct facts now;

		if (ask(tap, module, &now))
			return EXIT_FAILURE;
		for (int i = TW_ATTR_CARD_RECEIVED; i <= TW_ATTR_LAPS; i++)
			if (whose & (i <= TW_ATTR_CARD_SENT ? OF_CARD : OF_DRIVER))
				tap->total[i] += now.number[i] - tap->counts.number[i];
		tap->counts = now;
		follow_socket(tap);
	}
	return 0;
}

/*
 * The driver's counts start before the card's and end after them. So a frame that is on its way at
 * either moment is never taken for one that was missed.
 */
static int follow_driver_alone(struct tap *taps, size_t count, struct module *module)
{
	sleep_until(nanoseconds_of(CLOCK_MONOTONIC) + SETTLE);
	return follow(taps, count, module, OF_DRIVER);
}

int taps_start_counts(struct tap *taps, size_t count, struct module *module)
{
	return follow(taps, count, module, 0) ?: follow_driver_alone(taps, count, module);
}

int taps_follow_counts(struct tap *taps, size_t count, struct module *module)
{
	return follow(taps, count, module, OF_CARD | OF_DRIVER);
}

int taps_end_counts(struct tap *taps, size_t count, struct module *module)
{
	return taps_follow_counts(taps, count, module) ?: follow_driver_alone(taps, count, module);
}

static uint64_t excess(const struct tap *tap, int by_card, int by_driver)
{
	return tap->total[by_card] > tap->total[by_driver]
		       ? tap->total[by_card] - tap->total[by_driver]
		       : 0;
}

bool tap_report(const struct tap *tap)
{
	uint64_t received = excess(tap, TW_ATTR_CARD_RECEIVED, TW_ATTR_SEEN_RECEIVED);
	uint64_t sent = excess(tap, TW_ATTR_CARD_SENT, TW_ATTR_SEEN_SENT);
	uint64_t dropped = tap->dropped + tap->total[TW_ATTR_NO_MEMORY];
	uint64_t laps = tap->total[TW_ATTR_LAPS];

	say(tap, "written=%lu dropped=%lu unseen_in=%lu unseen_out=%lu laps=%lu", tap->written,
	    dropped, received, sent, laps);
	if (dropped)
		say(tap, "frames were dropped for want of room. Raise --buffer, lower --snaplen "
			 "or add a filter.");
	if (laps)
		say(tap, "the card overtook the driver, which could not copy frames fast enough.");
	if ((received || sent) && !laps)
		say(tap, "frames went by unseen, as do those that native contexts and raw programs "
			 "send, or take from rings of their own.");
	return dropped || received || sent || laps;
}
