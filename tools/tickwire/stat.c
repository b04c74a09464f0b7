// SPDX-License-Identifier: MIT
/* tickwire stat: the sockets, ATE connections and counters of all stacks. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "report.h"

static const char usage[] =
	"Usage: tickwire stat [--json]\n"
	"\n"
	"Shows each stack with its sockets and ATE connections, and the counters of stacks and\n"
	"ports that are not zero. For each socket of a process that runs under tickwire, it says\n"
	"whether it is accelerated and, if not, why. For each native context on the card, it shows\n"
	"its ring and the ports that it has claimed.\n"
	"\n"
	"  --json  print everything, as one JSON object\n";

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

static int explain(int error)
{
	const char *cause = strerror(-error);

	if (error == -ENOENT)
		cause = "the kernel module is not loaded";
	else if (error == -EACCES || error == -EPERM)
		cause = "this user may not open " TW_DEVICE;
	else if (error == -EPROTO)
		cause = "this command and the loaded module are of different versions";
	fprintf(stderr, "tickwire stat: %s. %s.\n", cause, tw_stack_diagnose(error).cure);
	return EXIT_FAILURE;
}

static int show(bool as_json)
{
	struct survey survey = { json_object_new_array(), 0 };
	json_object *all = json_object_new_object(), *leases = json_object_new_array();
	/* In the order of a socket's life, so that a new one is not taken for Linux's. */
	struct process *processes = find_processes();
	struct table table = processes ? read_tables() : (struct table){ 0 };
	int error = faccessat(AT_FDCWD, TW_DEVICE, R_OK | W_OK, AT_EACCESS)
			    ? -errno
			    : visit_stacks(add_stack, &survey);

	error = error ?: survey.error ?: report_leases(leases);
	json_object_object_add(all, "stacks", survey.stacks);
	json_object_object_add(all, "leases", leases);
	json_object_object_add(all, "processes",
			       report_processes(processes, &table, survey.stacks));
	free_processes(processes);
	free(table.rows);
	json_object_object_add(all, "ports", report_ports());
	if (!error && as_json)
		puts(json_object_to_json_string_ext(all, JSON_C_TO_STRING_PRETTY |
								 JSON_C_TO_STRING_SPACED |
								 JSON_C_TO_STRING_NOSLASHESCAPE));
	else if (!error)
		print_reports(all);
	json_object_put(all);
	if (error)
		return explain(error);
	if (!fflush(stdout))
		return EXIT_SUCCESS;
	perror("tickwire stat: cannot write");
	return EXIT_FAILURE;
}

int command_stat(int argc, char **argv)
{
	bool as_json = false;

	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h"))
			return fputs(usage, stdout) < 0;
		if (strcmp(argv[i], "--json") != 0)
			return usage_error("tickwire stat", "there is no option '%s'", argv[i]);
		as_json = true;
	}
	return show(as_json);
}
