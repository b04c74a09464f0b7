// SPDX-License-Identifier: MIT
/* tickwire measure: its options, and the connections on which the logic answers. */
#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <exasock/socket.h>
#include <tickwire/logic.h>

#include "../commands.h"
#include "../options.h"
#include "../text.h"
#include "measure.h"

#define COMMAND	  "tickwire measure"
#define MAX_COUNT 10000000

static const char usage[] =
	"Usage: tickwire measure stac-t0|trigger [OPTIONS]\n"
	"\n"
	"Sends messages that come back to the card through a looped port or a crossover, and\n"
	"times the logic's answers with the card's timestamps. The emulated card gives modelled\n"
	"cycles, which are not a real card's latency. docs/logic.md is the manual.\n"
	"\n"
	"  -p, --send PORT       sends the messages (stac-t0: port 1; trigger: port 0)\n"
	"  -P, --answers PORT    whose ring shows the answers (the other of those two)\n"
	"      --connect IP:PORT opens the ATE connections to there; needs `tickwire run`\n"
	"      --ids N[-M]       their ids, which STAC-T0 messages name in turn (0)\n"
	"  -c, --count N         messages (1000)\n"
	"  -O, --offset NS       is subtracted from each sample (0)\n"
	"      --timeout MS      gives an answer up (200)\n"
	"  -q, --quiet           leaves out the TX and RX records\n"
	"stac-t0:\n"
	"  -M, --type A|B        messages of 503 or 64 bytes (A)\n"
	"  -H, --fire-all        makes every index fire, instead of 1 in 1024\n"
	"      --seed N          chooses the indexes (1)\n"
	"trigger:\n"
	"  -s, --size BYTES      the frame with its FCS, 64 to 1518 (64)\n"
	"\n"
	"A PORT is an interface, or a name such as exanic0:1.\n"
	"\n"
	"The exit status is 0 if each firing message, and nothing else, was answered; 1 if not, or\n"
	"after a failure; and 2 for a wrong option.\n";

static const struct option options[] = {
	{ "send", required_argument, NULL, 'p' },
	{ "answers", required_argument, NULL, 'P' },
	{ "connect", required_argument, NULL, 'C' },
	{ "ids", required_argument, NULL, 'i' },
	{ "count", required_argument, NULL, 'c' },
	{ "offset", required_argument, NULL, 'O' },
	{ "timeout", required_argument, NULL, 't' },
	{ "quiet", no_argument, NULL, 'q' },
	{ "type", required_argument, NULL, 'M' },
	{ "fire-all", no_argument, NULL, 'H' },
	{ "seed", required_argument, NULL, 'S' },
	{ "size", required_argument, NULL, 's' },
	{ 0 },
};

bool measure_fail(const char *format, ...)
{
	va_list values;

	va_start(values, format);
	fputs(COMMAND ": ", stderr);
	vfprintf(stderr, format, values);
	fputc('\n', stderr);
	va_end(values);
	return false;
}

/* Returns what follows a decimal number in that range, or NULL. */
static const char *scan_number(const char *text, uint64_t least, uint64_t most, uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, 10);
	return isdigit((unsigned char)*text) && !errno && *value >= least && *value <= most ? end
											    : NULL;
}

static bool read_number(const char *text, uint64_t least, uint64_t most, uint64_t *value)
{
	const char *rest = scan_number(text, least, most, value);

	return rest && !*rest;
}

static bool read_ids(const char *text, struct measure_plan *plan)
{
	uint64_t id;
	const char *rest = scan_number(text, 0, TW_LOGIC_IDS - 1, &id);

	plan->first_id = id;
	if (!rest || (*rest && (*rest != '-' || !read_number(rest + 1, id, TW_LOGIC_IDS - 1, &id))))
		return false;
	plan->last_id = id;
	return true;
}

static bool read_peer(const char *text, struct sockaddr_in *peer)
{
	const char *colon = strchr(text, ':');
	char address[INET_ADDRSTRLEN + 1];
	uint64_t port;

	if (!colon || !read_number(colon + 1, 1, UINT16_MAX, &port))
		return false;
	snprintf(address, sizeof(address), "%.*s", (int)(colon - text), text);
	*peer = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons(port) };
	return inet_pton(AF_INET, address, &peer->sin_addr) == 1;
}

static bool read_offset(const char *text, double *offset)
{
	char *end;

	*offset = strtod(text, &end);
	return end != text && !*end && *offset > -1e9 && *offset < 1e9;
}

/* Both return NULL, or what is wrong. */

static const char *take_traffic_option(int option, const char *text, struct measure_plan *plan)
{
	uint64_t number;

	if (plan->stac == (option == 's'))
		return "--type, --fire-all and --seed are for stac-t0, and --size is for trigger";
	switch (option) {
	case 'M':
		plan->type = (char)toupper((unsigned char)*text);
		return !strcasecmp(text, "A") || !strcasecmp(text, "B") ? NULL
									: "--type must be A or B";
	case 'H':
		plan->fire_all = true;
		return NULL;
	case 'S':
		return read_number(text, 0, UINT64_MAX, &plan->seed)
			       ? NULL
			       : "--seed must be from 0 to 2^64 - 1";
	default:
		if (!read_number(text, 64, MEASURE_MAX_FRAME + 4, &number))
			return "--size must be from 64 to 1518";
		plan->trigger_bytes = number;
		return NULL;
	}
}

static const char *take_option(int option, const char *text, struct measure_plan *plan)
{
	uint64_t number;

	switch (option) {
	case 'p':
		plan->send_port = text;
		return NULL;
	case 'P':
		plan->answer_port = text;
		return NULL;
	case 'q':
		plan->quiet = true;
		return NULL;
	case 'C':
		return read_peer(text, &plan->peer) ? NULL
						    : "--connect must be like 10.10.0.100:7000";
	case 'i':
		return read_ids(text, plan) ? NULL : "--ids must be N or FIRST-LAST, from 0 to 511";
	case 'O':
		return read_offset(text, &plan->offset_ns)
			       ? NULL
			       : "--offset must be in nanoseconds, under a second";
	case 'c':
		if (!read_number(text, 1, MAX_COUNT, &number))
			return "--count must be from 1 to 10000000";
		plan->count = number;
		return NULL;
	case 't':
		if (!read_number(text, 1, 10000, &number))
			return "--timeout must be from 1 to 10000 milliseconds";
		plan->timeout_ms = number;
		return NULL;
	default:
		return take_traffic_option(option, text, plan);
	}
}

/* argv[0] is the kind of traffic. Returns 0, or the exit status. */
static int read_plan(int argc, char **argv, struct measure_plan *plan)
{
	bool stac = !strcmp(argv[0], "stac-t0");
	int option, word = optind;

	*plan = (struct measure_plan){
		.stac = stac,
		.type = 'A',
		.count = 1000,
		.trigger_bytes = 64,
		.seed = 1,
		.timeout_ms = 200,
		.send_port = stac ? "exanic0:1" : "exanic0:0",
		.answer_port = stac ? "exanic0:0" : "exanic0:1",
	};
	while ((option = getopt_long(argc, argv, "+:p:P:c:O:qM:Hs:", options, NULL)) != -1) {
		const char *mistake;

		if (option == ':')
			return usage_error(COMMAND, "'%s' needs a value", TEXT(argv[word]));
		if (option == '?')
			return usage_error(COMMAND, "there is no option '%s'", TEXT(argv[word]));
		mistake = take_option(option, optarg, plan);
		if (mistake)
			return usage_error(COMMAND, "%s", mistake);
		word = optind;
	}
	return optind < argc ? usage_error(COMMAND, "'%s' is not an option", TEXT(argv[optind]))
			     : 0;
}

static const char *cure_for(int error)
{
	switch (error) {
	case ENOPROTOOPT:
		return "Start it as `tickwire run tickwire measure`";
	case EOPNOTSUPP:
		return "The peer must be reached through a port that has ATE";
	case EBUSY:
		return "Another socket has this id: close it, or drop --connect";
	case EMFILE:
		return "Raise `ulimit -n`";
	default:
		return "The peer must listen, and take a connection for each id";
	}
}

/* The sockets stay open until the process ends. Their stack's keeper looks after them. */
static bool open_connections(const struct measure_plan *plan)
{
	for (unsigned int id = plan->first_id; id <= plan->last_id; id++) {
		int fd = socket(AF_INET, SOCK_STREAM, 0);

		if (fd < 0 || exasock_ate_connect(fd, (int)id, (const struct sockaddr *)&plan->peer,
						  sizeof(plan->peer)))
			return measure_fail("cannot connect ATE id %u: %s. %s.", id,
					    strerror(errno), cure_for(errno));
	}
	return true;
}

static bool measure(const struct measure_plan *plan)
{
	struct measure_results results = {
		.messages = calloc(plan->count, sizeof(*results.messages)),
		.samples = calloc(plan->count, sizeof(*results.samples)),
	};
	bool good = (results.messages && results.samples) ||
		    measure_fail("out of memory: lower --count");

	good = good && measure_run(plan, &results) && measure_report(plan, &results);
	free(results.messages);
	free(results.answers);
	free(results.samples);
	return good;
}

int command_measure(int argc, char **argv)
{
	struct measure_plan plan;
	int status;

	for (int i = 1; i < argc; i++)
		if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h"))
			return print_help(COMMAND, usage);
	if (argc < 2 || (strcmp(argv[1], "stac-t0") != 0 && strcmp(argv[1], "trigger") != 0))
		return usage_error(COMMAND, "name the traffic first: stac-t0 or trigger");
	status = read_plan(argc - 1, argv + 1, &plan);
	if (status)
		return status;
	if (plan.peer.sin_family == AF_INET && !open_connections(&plan))
		return EXIT_FAILURE;
	return measure(&plan) ? EXIT_SUCCESS : EXIT_FAILURE;
}
