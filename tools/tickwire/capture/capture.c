// SPDX-License-Identifier: MIT
/* tickwire capture: its arguments. kernel/capture.c says how the frames are got. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../commands.h"
#include "../link.h"
#include "../options.h"
#include "../text.h"
#include "recording.h"

#define EXIT_MISSED	3
#define WHOLE_FRAMES	262144 /* libpcap's limit */
#define USUAL_MIB	16
#define MOST_MIB	1024
#define OPTION_DURATION 256

static const char usage[] =
	"Usage: tickwire capture [OPTIONS] [FILTER]\n"
	"\n"
	"Writes a pcap of the card's traffic in both directions: that of accelerated sockets, of\n"
	"ATE and of Linux. FILTER is as for tcpdump. It ends at SIGINT or SIGTERM, or when the\n"
	"reader of its pipe has gone, and then says what it missed.\n"
	"\n"
	"Meanwhile each accelerated send on those ports costs a system call. It cannot see what\n"
	"native contexts and raw programs send, or take from rings of their own.\n"
	"\n"
	"  -i, --interface PORT  such as tw1 or exanic0:1; may be repeated (all that are up)\n"
	"  -w, --write FILE      in place of standard output, which is -; it is emptied first\n"
	"  -c, --count N         end after N frames\n"
	"  --duration SECONDS    end after so long\n"
	"  -s, --snaplen BYTES   keep only so much of each frame (0, which is all)\n"
	"  -B, --buffer MIB      for frames that wait to be written, on each port (16)\n"
	"\n"
	"The exit status is 0; 1 after a failure; 2 for a wrong option or filter; and 3 if the\n"
	"capture is sound but frames are missing from it.\n";

struct plan {
	struct recording recording;
	struct tap_settings settings;
	size_t name_count;
	const char *names[TW_MAX_PORTS];
};

static void add_tap(struct recording *recording, const struct facts *port)
{
	for (size_t i = 0; i < recording->count; i++)
		if (recording->taps[i].port == port)
			return;
	recording->taps[recording->count++].port = port;
}

static int choose_ports(struct plan *plan, const struct port_list *list)
{
	for (size_t i = 0; i < plan->name_count; i++) {
		const struct facts *port = find_port(list, plan->names[i], CAPTURE_COMMAND);

		if (!port)
			return EXIT_FAILURE;
		add_tap(&plan->recording, port);
	}
	for (size_t i = 0; !plan->name_count && i < list->count; i++) {
		const struct facts *port = &list->port[i];
		struct link link;

		if (!link_read(port->number[TW_ATTR_IFINDEX], port->interface, &link) &&
		    (link.flags & IFF_UP))
			add_tap(&plan->recording, port);
	}
	if (plan->recording.count)
		return 0;
	fputs(CAPTURE_COMMAND ": no port is up. Run `tickwire config PORT up`.\n", stderr);
	return EXIT_FAILURE;
}

static int capture_ports(struct recording *recording, const struct tap_settings *settings)
{
	struct tap *end = recording->taps + recording->count;
	int status = taps_recall(recording->taps, recording->count, &recording->module);
	bool missed = false;

	for (struct tap *tap = recording->taps; !status && tap < end; tap++)
		status = tap_open(tap, settings);
	status = status ?: record(recording);
	for (struct tap *tap = recording->taps; tap < end; tap++) {
		if (!status || tap->written)
			missed |= tap_report(tap);
		tap_close(tap);
	}
	return status ?: missed ? EXIT_MISSED : EXIT_SUCCESS;
}

static int capture(struct plan *plan)
{
	static struct port_list list;
	int error = list_ports(&list) ?: module_open(&plan->recording.module), status;

	if (error || !list.count)
		status = module_failure(CAPTURE_COMMAND, error ?: -ENODEV);
	else
		status = choose_ports(plan, &list)
				 ?: capture_ports(&plan->recording, &plan->settings);
	module_close(&plan->recording.module);
	return status;
}

static int take_option(struct plan *plan, int option, const char *word)
{
	switch (option) {
	case 'i':
		if (plan->name_count == TW_MAX_PORTS)
			return usage_error(CAPTURE_COMMAND, "name at most %d ports", TW_MAX_PORTS);
		plan->names[plan->name_count++] = word;
		return 0;
	case 'w':
		plan->recording.path = !strcmp(word, "-") ? NULL : word;
		return 0;
	case 'c':
		return take_number(CAPTURE_COMMAND, "--count", word, 1, UINT32_MAX,
				   &plan->recording.most);
	case OPTION_DURATION:
		return take_seconds(CAPTURE_COMMAND, "--duration", word, &plan->recording.duration);
	case 's':
		return take_number(CAPTURE_COMMAND, "--snaplen", word, 0, WHOLE_FRAMES,
				   &plan->settings.snaplen);
	case 'B':
		return take_number(CAPTURE_COMMAND, "--buffer", word, 1, MOST_MIB,
				   &plan->settings.buffer_mib);
	default:
		return EXIT_USAGE;
	}
}

int command_capture(int argc, char **argv)
{
	static const struct option options[] = {
		{ "interface", required_argument, NULL, 'i' },
		{ "write", required_argument, NULL, 'w' },
		{ "count", required_argument, NULL, 'c' },
		{ "duration", required_argument, NULL, OPTION_DURATION },
		{ "snaplen", required_argument, NULL, 's' },
		{ "buffer", required_argument, NULL, 'B' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct plan plan = { .settings.buffer_mib = USUAL_MIB };
	int option, status;

	/* Whole lines, since tcpdump may be writing to the same terminal. */
	setlinebuf(stderr);
	while ((option = next_option(CAPTURE_COMMAND, argc, argv, ":i:w:c:s:B:h", options)) != -1) {
		if (option == 'h')
			return print_help(CAPTURE_COMMAND, usage);
		if (take_option(&plan, option, optarg))
			return EXIT_USAGE;
	}
	if (!plan.recording.path && isatty(STDOUT_FILENO))
		return usage_error(CAPTURE_COMMAND, "a pcap is not for a terminal: give -w FILE, "
						    "or add `| tcpdump -nr -`");
	if (!join_words(CAPTURE_COMMAND, argv + optind, &plan.settings.filter))
		return EXIT_FAILURE;
	status = capture(&plan);
	free(plan.settings.filter);
	return status;
}
