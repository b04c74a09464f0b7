// SPDX-License-Identifier: MIT
#include "options.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "text.h"

#define LEAST_SECONDS 0.01
#define MOST_SECONDS  1e8

int next_option(const char *command, int argc, char **argv, const char *letters,
		const struct option *options)
{
	int before = optind, option;
	const char *word;
	bool is_long;

	opterr = false;
	option = getopt_long(argc, argv, letters, options, NULL);
	if (option != ':' && option != '?')
		return option;
	/* Within a group of letters, optind has not yet passed the word. */
	is_long = optind > before && !strncmp(argv[optind - 1], "--", 2);
	word = is_long ? argv[optind - 1] : NULL;
	usage_error(command, option == ':' ? "'%s' needs a value" : "there is no option '%s'",
		    TEXT(word ?: ((char[]){ '-', (char)optopt, 0 })));
	return OPTION_MISTAKE;
}

int take_number(const char *command, const char *option, const char *word, uint32_t least,
		uint32_t most, uint32_t *number)
{
	unsigned long long value = strtoull(word, NULL, 10);

	if (!*word || word[strspn(word, "0123456789")] || value < least || value > most)
		return usage_error(command, "%s takes a whole number from %u to %u, not '%s'",
				   option, least, most, TEXT(word));
	*number = value;
	return 0;
}

int take_seconds(const char *command, const char *option, const char *word, uint64_t *nanoseconds)
{
	char *end;
	double seconds = strtod(word, &end);

	if (*end || word[strspn(word, "0123456789.")] || seconds < LEAST_SECONDS ||
	    seconds > MOST_SECONDS)
		return usage_error(command, "%s takes seconds, from %g to %.0f, not '%s'", option,
				   LEAST_SECONDS, MOST_SECONDS, TEXT(word));
	*nanoseconds = (uint64_t)(seconds * 1e9);
	return 0;
}

bool join_words(const char *command, char **words, char **joined)
{
	for (*joined = NULL; *words; words++) {
		char *before = *joined;
		int length = asprintf(joined, "%s%s%s", before ?: "", before ? " " : "", *words);

		free(before);
		if (length < 0) {
			*joined = NULL;
			fprintf(stderr, "%s: %s\n", command, strerror(ENOMEM));
			return false;
		}
	}
	return true;
}

int finish_output(const char *command)
{
	if (!fflush(stdout) && !ferror(stdout))
		return EXIT_SUCCESS;
	fprintf(stderr, "%s: cannot write: %s\n", command, strerror(errno));
	return EXIT_FAILURE;
}

int print_help(const char *command, const char *usage)
{
	fputs(usage, stdout);
	return finish_output(command);
}
