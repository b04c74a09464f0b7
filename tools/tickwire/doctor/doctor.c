// SPDX-License-Identifier: MIT
/* tickwire doctor: its arguments, and the list of findings. */
#include "doctor.h"

#include <arpa/inet.h>
#include <stdarg.h>
#include <stdlib.h>

#include "../commands.h"
#include "../options.h"

#define COMMAND	      "tickwire doctor"
#define MOST_PEERS    64
#define OPTION_STRICT 256

static const char usage[] =
	"Usage: tickwire doctor [OPTIONS] [ADDRESS...]\n"
	"\n"
	"Checks the module, cards, versions, permissions, keeper, IOMMU, links and routes, and\n"
	"names the cure for each fault. Run it as the user whose programs are to be accelerated.\n"
	"For each IPv4 ADDRESS it checks that the route there leaves by the card. It changes\n"
	"nothing, and sends nothing.\n"
	"\n"
	"  -j, --json   print one JSON object\n"
	"  -q, --quiet  leave out what is in order\n"
	"  --strict     count warnings as faults\n"
	"\n"
	"The exit status is 0 if there is no fault; 1 if there is; and 2 for a wrong option.\n";

static const char *const health_names[] = { "ok", "warning", "fault" };

static void put_formatted(json_object *finding, const char *name, const char *format,
			  va_list values)
{
	char text[2 * sizeof(struct text)];

	vsnprintf(text, sizeof(text), format, values);
	put_word(finding, name, text);
}

static void add_finding(struct examination *exam, enum health health, const char *code,
			const char *format, va_list values)
{
	json_object *finding = json_object_new_object();

	put_word(finding, "check", exam->check);
	put_word(finding, "status", health_names[health]);
	put_word(finding, "code", code);
	put_formatted(finding, "detail", format, values);
	put_word(finding, "cure", NULL);
	json_object_array_add(exam->findings, finding);
	if (health > exam->worst)
		exam->worst = health;
}

void note_ok(struct examination *exam, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	add_finding(exam, HEALTH_OK, NULL, format, values);
	va_end(values);
}

void note(struct examination *exam, enum health health, const char *code, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	add_finding(exam, health, code, format, values);
	va_end(values);
}

void prescribe(struct examination *exam, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	put_formatted(item_of(exam->findings, length_of(exam->findings) - 1), "cure", format,
		      values);
	va_end(values);
}

struct plan {
	bool json, quiet, strict;
	size_t peer_count;
	struct in_addr peers[MOST_PEERS];
};

static void print_finding(json_object *finding)
{
	printf("%-7s %-11s %s\n", field(finding, "status"), field(finding, "check"),
	       field(finding, "detail"));
	if (field(finding, "cure"))
		printf("%19s %s\n", "cure:", field(finding, "cure"));
}

static int examine(const struct plan *plan)
{
	struct examination exam = { .findings = json_object_new_array() };
	json_object *all = json_object_new_object(), *shown;
	bool healthy;

	examine_host(&exam);
	examine_network(&exam, plan->peers, plan->peer_count);
	healthy = exam.worst < (plan->strict ? HEALTH_WARNING : HEALTH_FAULT);
	put_flag(all, "healthy", healthy);
	shown = put_part(all, "findings", json_object_new_array());
	for (size_t i = 0; i < length_of(exam.findings); i++)
		if (!plan->quiet || field(item_of(exam.findings, i), "code"))
			json_object_array_add(shown, json_object_get(item_of(exam.findings, i)));
	if (plan->json)
		print_json(all, false);
	for (size_t i = 0; !plan->json && i < length_of(shown); i++)
		print_finding(item_of(shown, i));
	json_object_put(exam.findings);
	json_object_put(all);
	return finish_output(COMMAND) ?: healthy ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_doctor(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "quiet", no_argument, NULL, 'q' },
		{ "strict", no_argument, NULL, OPTION_STRICT },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct plan plan = { 0 };
	int option;

	while ((option = next_option(COMMAND, argc, argv, ":jqh", options)) != -1) {
		if (option == OPTION_MISTAKE)
			return EXIT_USAGE;
		if (option == 'h')
			return print_help(COMMAND, usage);
		plan.json |= option == 'j';
		plan.quiet |= option == 'q';
		plan.strict |= option == OPTION_STRICT;
	}
	if (argc - optind > MOST_PEERS)
		return usage_error(COMMAND, "give at most %d addresses", MOST_PEERS);
	for (; optind < argc; optind++)
		if (inet_pton(AF_INET, argv[optind], &plan.peers[plan.peer_count++]) != 1)
			return usage_error(COMMAND,
					   "'%s' is not an IPv4 address such as 10.10.1.101",
					   TEXT(argv[optind]));
	return examine(&plan);
}
