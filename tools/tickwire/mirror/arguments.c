// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "../commands.h"
#include "../options.h"
#include "../text.h"
#include "mirror.h"

#define DEFAULT_BUFFER_BYTES (64 << 20)
/* Nobody is kept waiting by a file, so a hole may last for TCP's longest retransmission timeout. */
#define FILE_HOLE_NS (125 * SECOND)
/* Enough for the segments that a capture has merely put in the wrong order. */
#define FILE_JOIN_NS (10 * MILLISECOND)
#define MOST_MS	     (UINT64_MAX / MILLISECOND)

static const char usage[] =
	"Usage: tickwire mirror --pcap FILE | -i PORT [OPTIONS] [FILTER]\n"
	"\n"
	"Rebuilds the TCP streams in a capture or on a port. It saves them, decodes FAST from them\n"
	"and from UDP, or both; with neither, it lists them. Missing bytes are left out, and their\n"
	"offset and length go to standard error. FILTER is as for tcpdump. docs/mirror.md has more.\n"
	"\n"
	"  -r, --pcap FILE   pcap or pcapng, or - for standard input\n"
	"  -i, --interface PORT  listens until SIGINT or SIGTERM\n"
	"  --buffer BYTES    for the kernel's capture ring (64M)\n"
	"  --card            the card's engine does the work for PORT. In place of a FILTER:\n"
	"    --from ADDRESS[:PORT], --to ADDRESS[:PORT], --both-ways\n"
	"\n"
	"  -o, --out DIR     a file for each direction, named SOURCE.PORT-DESTINATION.PORT\n"
	"  --overwrite       first removes the files with such names from DIR\n"
	"\n" DECODING_USAGE "  --label           gives each message's flow as well\n"
	"\n"
	"  --bad-checksums keep|drop        (from a file keep, on a port drop)\n"
	"  --unfinished-checksums good|bad  as GRO and offload leave them (on a port good)\n"
	"  --connections N       that are followed at once (262144)\n"
	"  --slots N             separate pieces that may wait in a direction (16384)\n"
	"  --stream-bytes BYTES  how far beyond a hole a direction keeps bytes (64M)\n"
	"  --total-bytes BYTES   memory for all that waits (256M)\n"
	"  --hole-ms MS          how long a hole may last (from a file 125000, on a port 5000)\n"
	"  --idle-ms MS          how long a silent connection is remembered (3 hours)\n"
	"  --join-ms MS          how long a stream without a SYN waits for earlier bytes\n"
	"                        (from a file 10, on a port 0)\n"
	"  --preset paper        64 connections, 32K and 5 slots, where no option says otherwise\n"
	"\n"
	"The exit status is 0; 1 for a damaged capture, a failure or, with --templates, bytes that\n"
	"were not decoded; and 2 for a wrong option.\n";

enum {
	BUFFER = 0x100,
	CONNECTIONS,
	SLOTS,
	STREAM_BYTES,
	TOTAL_BYTES,
	HOLE_MS,
	IDLE_MS,
	JOIN_MS,
	CARD,
	FROM,
	TO,
	BOTH_WAYS,
	OVERWRITE,
	LABEL,
	BAD_CHECKSUMS,
	UNFINISHED_CHECKSUMS,
	PRESET,
};

static const struct option options[] = {
	{ "pcap", required_argument, NULL, 'r' },
	{ "interface", required_argument, NULL, 'i' },
	{ "out", required_argument, NULL, 'o' },
	{ "help", no_argument, NULL, 'h' },
	{ "buffer", required_argument, NULL, BUFFER },
	{ "connections", required_argument, NULL, CONNECTIONS },
	{ "slots", required_argument, NULL, SLOTS },
	{ "stream-bytes", required_argument, NULL, STREAM_BYTES },
	{ "total-bytes", required_argument, NULL, TOTAL_BYTES },
	{ "hole-ms", required_argument, NULL, HOLE_MS },
	{ "idle-ms", required_argument, NULL, IDLE_MS },
	{ "join-ms", required_argument, NULL, JOIN_MS },
	{ "card", no_argument, NULL, CARD },
	{ "from", required_argument, NULL, FROM },
	{ "to", required_argument, NULL, TO },
	{ "both-ways", no_argument, NULL, BOTH_WAYS },
	{ "overwrite", no_argument, NULL, OVERWRITE },
	{ "label", no_argument, NULL, LABEL },
	{ "bad-checksums", required_argument, NULL, BAD_CHECKSUMS },
	{ "unfinished-checksums", required_argument, NULL, UNFINISHED_CHECKSUMS },
	{ "preset", required_argument, NULL, PRESET },
	DECODING_OPTIONS,
	{ 0 },
};

static const struct range {
	uint64_t least, most;
	bool is_size;
} ranges[] = {
	[0] = { 1 << 20, 1 << 30, true },
	[CONNECTIONS - BUFFER] = { 1, UINT32_MAX, false },
	[SLOTS - BUFFER] = { 1, UINT32_MAX, false },
	[STREAM_BYTES - BUFFER] = { 1, TW_MIRROR_MAX_STREAM_BYTES, true },
	[TOTAL_BYTES - BUFFER] = { 1, 1ull << 40, true },
	[HOLE_MS - BUFFER] = { 1, MOST_MS, false },
	[IDLE_MS - BUFFER] = { 1, MOST_MS, false },
	[JOIN_MS - BUFFER] = { 0, MOST_MS, false },
};

enum choice {
	UNCHOSEN,
	CHOSE_NO,
	CHOSE_YES
};

/* What can be settled only when all the options are known. */
struct choices {
	enum choice keep_bad, accept_unfinished;
	bool paper, rule, join;
};

static const char *name_of(int option)
{
	const struct option *entry = options;

	while (entry->val != option)
		entry++;
	return entry->name;
}

static bool read_number(const char *text, struct range range, uint64_t *value)
{
	static const char units[] = "KMG";
	const char *unit;
	char *end;
	int shift;

	errno = 0;
	*value = strtoull(text, &end, 10);
	unit = range.is_size && *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
	shift = unit ? 10 * (unit - units + 1) : 0;
	if (!isdigit((unsigned char)*text) || errno || end[unit != NULL] ||
	    *value > range.most >> shift)
		return false;
	*value <<= shift;
	return *value >= range.least;
}

static int take_limit(struct mirror_plan *plan, int option, const char *text)
{
	struct tw_mirror_limits *limits = &plan->settings.limits;
	struct range range = ranges[option - BUFFER];
	uint64_t value;

	if (!read_number(text, range, &value))
		return usage_error(MIRROR_COMMAND,
				   "--%s takes a number from %" PRIu64 " to %" PRIu64
				   "%s, not '%s'",
				   name_of(option), range.least, range.most,
				   range.is_size ? ", which may end in K, M or G" : "", TEXT(text));
	if (option == BUFFER)
		plan->buffer_bytes = value;
	else if (option == CONNECTIONS)
		limits->connections = value;
	else if (option == SLOTS)
		limits->slots = value;
	else if (option == STREAM_BYTES)
		limits->stream_bytes = value;
	else if (option == TOTAL_BYTES)
		limits->total_bytes = value;
	else if (option == HOLE_MS)
		limits->hole_ns = value * MILLISECOND;
	else if (option == IDLE_MS)
		limits->idle_ns = value * MILLISECOND;
	else
		limits->join_ns = value * MILLISECOND;
	return 0;
}

static int take_choice(int option, const char *text, const char *yes, const char *no,
		       enum choice *choice)
{
	if (strcmp(text, yes) && strcmp(text, no))
		return usage_error(MIRROR_COMMAND, "--%s takes %s or %s, not '%s'", name_of(option),
				   yes, no, TEXT(text));
	*choice = strcmp(text, yes) ? CHOSE_NO : CHOSE_YES;
	return 0;
}

static int take_end(int option, const char *text, uint32_t *address, uint16_t *port)
{
	const char *colon = strchrnul(text, ':');
	char dotted[INET_ADDRSTRLEN + 1];
	uint64_t number = 0;

	snprintf(dotted, sizeof(dotted), "%.*s", (int)(colon - text), text);
	if ((*colon && !read_number(colon + 1, (struct range){ 1, UINT16_MAX, false }, &number)) ||
	    (*text != ':' && inet_pton(AF_INET, dotted, address) != 1))
		return usage_error(MIRROR_COMMAND,
				   "--%s takes an IPv4 ADDRESS, ADDRESS:PORT or :PORT, not '%s'",
				   name_of(option), TEXT(text));
	*port = htons(number);
	return 0;
}

static int take_rule(struct tw_feed_subscription *rule, int option, const char *text)
{
	if (option == FROM)
		return take_end(option, text, &rule->source, &rule->source_port);
	if (option == TO)
		return take_end(option, text, &rule->destination, &rule->destination_port);
	rule->flags |= TW_FEED_BOTH_WAYS;
	return 0;
}

static int take_once(const char **value, int option, const char *text)
{
	if (*value || !*text)
		return usage_error(MIRROR_COMMAND, "--%s takes one name", name_of(option));
	*value = text;
	return 0;
}

static int take_option(struct mirror_plan *plan, struct choices *choices, int option,
		       const char *text)
{
	switch (option) {
	case 'r':
		return take_once(&plan->path, option, text);
	case 'i':
		return take_once(&plan->port, option, text);
	case 'o':
		return take_once(&plan->directory, option, text);
	case BUFFER ... JOIN_MS:
		choices->join |= option == JOIN_MS;
		return take_limit(plan, option, text);
	case FROM ... BOTH_WAYS:
		choices->rule = true;
		return take_rule(&plan->rule, option, text);
	case BAD_CHECKSUMS:
		return take_choice(option, text, "keep", "drop", &choices->keep_bad);
	case UNFINISHED_CHECKSUMS:
		return take_choice(option, text, "good", "bad", &choices->accept_unfinished);
	case PRESET:
		choices->paper = !strcmp(text, "paper");
		return choices->paper
			       ? 0
			       : usage_error(MIRROR_COMMAND, "the only preset is paper, not '%s'",
					     TEXT(text));
	case CARD:
	case OVERWRITE:
	case LABEL:
		plan->card |= option == CARD;
		plan->overwrite |= option == OVERWRITE;
		plan->labelled |= option == LABEL;
		return 0;
	default:
		return decoding_option(&plan->decoding, MIRROR_COMMAND, option, text);
	}
}

static const char *find_conflict(const struct mirror_plan *plan, const struct choices *choices)
{
	if (!plan->path == !plan->port)
		return "give one input: --pcap FILE or -i PORT";
	if (plan->card && !plan->port)
		return "--card listens on a port: give -i PORT in place of --pcap";
	if (plan->card && plan->filter)
		return "the card takes no FILTER: use --from and --to";
	if (choices->rule && !plan->card)
		return "--from, --to and --both-ways are for --card: give a FILTER, such as "
		       "'src host 10.0.0.1 and src port 9129'";
	if (plan->buffer_bytes && (plan->path || plan->card))
		return "--buffer is for -i PORT without --card";
	if (plan->overwrite && !plan->directory)
		return "--overwrite needs --out DIR";
	if (plan->labelled && !plan->decoding.asked)
		return "--label is for decoded messages: give --templates FILE";
	return NULL;
}

static bool chosen(enum choice choice, bool otherwise)
{
	return choice == UNCHOSEN ? otherwise : choice == CHOSE_YES;
}

static void fill_in_defaults(struct mirror_plan *plan, const struct choices *choices)
{
	static const struct tw_mirror_limits paper = TW_MIRROR_PAPER_LIMITS;
	struct tw_mirror_limits *limits = &plan->settings.limits;

	if (choices->paper) {
		limits->connections = limits->connections ?: paper.connections;
		limits->slots = limits->slots ?: paper.slots;
		limits->stream_bytes = limits->stream_bytes ?: paper.stream_bytes;
	}
	if (plan->path && !limits->hole_ns)
		limits->hole_ns = FILE_HOLE_NS;
	if (plan->path && !choices->join)
		limits->join_ns = FILE_JOIN_NS;
	limits->keep_bad = chosen(choices->keep_bad, plan->path);
	/* The card sees the wire, where every checksum is finished. */
	limits->accept_unfinished = chosen(choices->accept_unfinished, plan->port && !plan->card);
	plan->buffer_bytes = plan->buffer_bytes ?: DEFAULT_BUFFER_BYTES;
}

int mirror_read_options(int argc, char **argv, struct mirror_plan *plan)
{
	struct choices choices = { 0 };
	const char *conflict;
	int option;

	while ((option = next_option(MIRROR_COMMAND, argc, argv, ":r:i:o:h", options)) != -1) {
		if (option == OPTION_MISTAKE)
			return EXIT_USAGE;
		plan->help = option == 'h';
		if (plan->help)
			return print_help(MIRROR_COMMAND, usage);
		if (take_option(plan, &choices, option, optarg))
			return EXIT_USAGE;
	}
	if (!join_words(MIRROR_COMMAND, argv + optind, &plan->filter))
		return EXIT_FAILURE;
	conflict = find_conflict(plan, &choices);
	if (conflict)
		return usage_error(MIRROR_COMMAND, "%s", conflict);
	fill_in_defaults(plan, &choices);
	return 0;
}
