// SPDX-License-Identifier: MIT
/* tickwire stat: the sockets, ATE connections and counters of all stacks. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "../commands.h"
#include "../module.h"
#include "../moment.h"
#include "../options.h"
#include "filter.h"
#include "report.h"

#define COMMAND	      "tickwire stat"
#define EXIT_NO_MATCH 3

static const char usage[] =
	"Usage: tickwire stat [OPTIONS]\n"
	"\n"
	"Shows each stack with its sockets and ATE connections, and the counters of stacks and\n"
	"ports that are not zero. For each socket of a process that runs under tickwire, it says\n"
	"whether it is accelerated and, if not, why. For each native context on the card, it shows\n"
	"its ring and the ports that it has claimed.\n"
	"\n"
	"Filters. A socket must pass each line that is used:\n"
	"  -t, --tcp, -u, --udp\n"
	"  -l, --listening, -c, --connected\n"
	"  --state STATE[,STATE]      such as established, close-wait, listen or bound\n"
	"  --port PORT                at either end\n"
	"  --sport PORT               at the local end\n"
	"  --dport PORT               at the peer's\n"
	"  --address ADDRESS[/BITS]   at either end\n"
	"  --src ADDRESS[/BITS]       at the local end\n"
	"  --dst ADDRESS[/BITS]       at the peer's\n"
	"  -p, --pid PID              held by that process\n"
	"  --ate                      it uses the card's TCP engine\n"
	"\n"
	"Output:\n"
	"  -i, --info                 add each connection's TCP figures\n"
	"  -j, --json                 print everything, as one JSON object\n"
	"  -w, --watch[=SECONDS]      repeat every second, or as given; JSON takes a line each time\n"
	"  --count N                  stop watching after N reports\n"
	"  -q, --quiet                print nothing, and answer by the exit status\n"
	"\n"
	"The exit status is 0; 1 if the module cannot be asked; 2 for a wrong option; and with\n"
	"--quiet 3 if no socket passes.\n";

enum {
	OPTION_STATE = 256,
	OPTION_PORT,
	OPTION_SPORT,
	OPTION_DPORT,
	OPTION_ADDRESS,
	OPTION_SRC,
	OPTION_DST,
	OPTION_ATE,
	OPTION_COUNT,
};

struct plan {
	struct filter filter;
	bool help, info, json, quiet;
	uint64_t interval; /* nanoseconds; 0 for a single report */
	uint32_t count;	   /* 0 for no end */
};

struct survey {
	json_object *stacks;
	int error;
};

static void add_stack(const struct stack_entry *entry, void *context)
{
	struct survey *survey = context;
	const struct tw_stack *stack;
	int error = tw_stack_inspect(entry->id, &stack);

	if (!error) {
		json_object_array_add(survey->stacks, report_stack(entry, stack));
		tw_stack_unmap(stack);
	} else if (error != -ENOENT && error != -ESRCH) { /* or else it has just ended */
		survey->error = error;
	}
}

static int try_device(void)
{
	if (!faccessat(AT_FDCWD, TW_DEVICE, R_OK | W_OK, AT_EACCESS))
		return 0;
	return errno == ENOENT ? -ENXIO : -errno;
}

static int gather(json_object *all, bool with_ports)
{
	struct survey survey = { put_part(all, "stacks", json_object_new_array()), 0 };
	json_object *leases = put_part(all, "leases", json_object_new_array());
	/* In the order of a socket's life, so that a new one is not taken for Linux's. */
	struct process *processes = find_processes();
	struct table table = processes ? read_tables() : (struct table){ 0 };
	int error = visit_stacks(add_stack, &survey) ?: try_device();

	error = error ?: survey.error ?: report_leases(leases);
	put_part(all, "processes", report_processes(processes, &table, survey.stacks));
	free_processes(processes);
	free(table.rows);
	put_part(all, "ports", with_ports ? report_ports() : json_object_new_array());
	return error;
}

static void print(const struct plan *plan, json_object *all, bool any)
{
	if (plan->interval)
		put_word(all, "time", time_in_words(nanoseconds_of(CLOCK_REALTIME)).chars);
	if (plan->json) {
		print_json(all, plan->interval);
		return;
	}
	if (plan->interval)
		printf("--- %s\n", field(all, "time"));
	if (plan->filter.given && !any)
		puts("No socket passes the filters.");
	else
		print_reports(all, plan->info);
}

static int show(const struct plan *plan)
{
	json_object *all = json_object_new_object();
	int error = gather(all, !plan->filter.given);
	bool any = filter_report(&plan->filter, all);

	if (!error && !plan->quiet)
		print(plan, all, any);
	json_object_put(all);
	if (error)
		return module_failure(COMMAND, error);
	return plan->quiet && !any ? EXIT_NO_MATCH : finish_output(COMMAND);
}

static int watch(const struct plan *plan)
{
	for (uint64_t shown = 1;; shown++) {
		uint64_t next = nanoseconds_of(CLOCK_MONOTONIC) + plan->interval;
		int status = show(plan);

		if (status || shown == plan->count)
			return status;
		sleep_until(next);
	}
}

static int refuse_repeat(const char *option)
{
	return usage_error(COMMAND, "give %s only once", option);
}

static int take_port(struct filter *filter, enum side side, const char *word)
{
	static const char *const names[] = { "--port", "--sport", "--dport" };

	if (filter->port[side])
		return refuse_repeat(names[side]);
	return take_number(COMMAND, names[side], word, 1, UINT16_MAX, &filter->port[side]);
}

static int take_address(struct filter *filter, enum side side, const char *word)
{
	static const char *const names[] = { "--address", "--src", "--dst" };

	if (filter->prefix[side].given)
		return refuse_repeat(names[side]);
	return filter_address(&filter->prefix[side], COMMAND, names[side], word);
}

static int take_filter(struct filter *filter, int option, const char *word)
{
	filter->given = true;
	filter->tcp |= option == 't';
	filter->udp |= option == 'u';
	filter->listening |= option == 'l';
	filter->connected |= option == 'c';
	filter->ate |= option == OPTION_ATE;
	switch (option) {
	case 'p':
		if (filter->pid)
			return refuse_repeat("--pid");
		return take_number(COMMAND, "--pid", word, 1, INT32_MAX, &filter->pid);
	case OPTION_STATE:
		return filter_states(filter, COMMAND, word);
	case OPTION_PORT ... OPTION_DPORT:
		return take_port(filter, option - OPTION_PORT, word);
	case OPTION_ADDRESS ... OPTION_DST:
		return take_address(filter, option - OPTION_ADDRESS, word);
	default:
		return 0;
	}
}

static int take_option(struct plan *plan, int option, const char *word)
{
	switch (option) {
	case OPTION_MISTAKE:
		return EXIT_USAGE;
	case 'h':
		plan->help = true;
		return 0;
	case 'i':
		plan->info = true;
		return 0;
	case 'j':
		plan->json = true;
		return 0;
	case 'q':
		plan->quiet = true;
		return 0;
	case 'w':
		return take_seconds(COMMAND, "--watch", word ?: "1", &plan->interval);
	case OPTION_COUNT:
		return take_number(COMMAND, "--count", word, 1, UINT32_MAX, &plan->count);
	default:
		return take_filter(&plan->filter, option, word);
	}
}

int command_stat(int argc, char **argv)
{
	static const struct option options[] = {
		{ "tcp", no_argument, NULL, 't' },
		{ "udp", no_argument, NULL, 'u' },
		{ "listening", no_argument, NULL, 'l' },
		{ "connected", no_argument, NULL, 'c' },
		{ "state", required_argument, NULL, OPTION_STATE },
		{ "port", required_argument, NULL, OPTION_PORT },
		{ "sport", required_argument, NULL, OPTION_SPORT },
		{ "dport", required_argument, NULL, OPTION_DPORT },
		{ "address", required_argument, NULL, OPTION_ADDRESS },
		{ "src", required_argument, NULL, OPTION_SRC },
		{ "dst", required_argument, NULL, OPTION_DST },
		{ "pid", required_argument, NULL, 'p' },
		{ "ate", no_argument, NULL, OPTION_ATE },
		{ "info", no_argument, NULL, 'i' },
		{ "json", no_argument, NULL, 'j' },
		{ "watch", optional_argument, NULL, 'w' },
		{ "count", required_argument, NULL, OPTION_COUNT },
		{ "quiet", no_argument, NULL, 'q' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct plan plan = { 0 };
	int option;

	while ((option = next_option(COMMAND, argc, argv, ":tulcp:ijwqh", options)) != -1) {
		/* `--watch 5` can mean nothing else, since there are no other arguments. */
		if (option == 'w' && !optarg && optind < argc && *argv[optind] != '-')
			optarg = argv[optind++];
		if (take_option(&plan, option, optarg))
			return EXIT_USAGE;
	}
	if (plan.help)
		return print_help(COMMAND, usage);
	if (optind < argc)
		return usage_error(COMMAND, "'%s' is not an option", TEXT(argv[optind]));
	if (plan.count && !plan.interval)
		return usage_error(COMMAND, "--count needs --watch");
	if (plan.quiet && plan.interval)
		return usage_error(COMMAND, "--quiet leaves nothing to --watch: give only one");
	return plan.interval ? watch(&plan) : show(&plan);
}
