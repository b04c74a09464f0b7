// SPDX-License-Identifier: MIT
#include "program.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static atomic_bool stopped;

void misuse(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (format)
		vwarnx(format, arguments);
	va_end(arguments);
	fprintf(stderr, "Try '%s --help'.\n", program_invocation_short_name);
	exit(2);
}

void fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vwarnx(format, arguments);
	va_end(arguments);
	exit(1);
}

int checked(int result)
{
	if (result < 0)
		fail("%s", tickwire_error());
	return result;
}

unsigned int parse_number(const char *option, const char *text, unsigned int least,
			  unsigned int most)
{
	char *end;
	unsigned long number = strtoul(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || number < least || number > most)
		misuse("%s takes a number from %u to %u, not \"%s\"", option, least, most, text);
	return number;
}

unsigned int parse_choice(const char *option, const char *text, const char *names)
{
	const char *name = names;

	for (unsigned int place = 0; *name; place++) {
		size_t length = strcspn(name, "|");

		if (length == strlen(text) && strncmp(name, text, length) == 0)
			return place;
		name += length + (name[length] == '|');
	}
	misuse("%s takes %s, not \"%s\"", option, names, text);
}

struct tickwire_address parse_address(const char *option, const char *text)
{
	struct tickwire_address address = { 0 };

	if (tickwire_parse_address(text, &address))
		misuse("%s: %s", option, tickwire_error());
	return address;
}

struct tickwire_address parse_endpoint(const char *option, const char *text, bool wildcard)
{
	struct tickwire_address address = parse_address(option, text);

	if (!address.port || (!address.ip && !wildcard))
		misuse("%s takes an address and a port, as in 10.0.0.1:80, not \"%s\"", option,
		       text);
	return address;
}

struct address_text show(const struct tickwire_address *address)
{
	struct address_text shown;

	tickwire_format_address(address, shown.text);
	return shown;
}

bool same_endpoint(const struct tickwire_address *a, const struct tickwire_address *b)
{
	return a->ip == b->ip && a->port == b->port;
}

static void stop(int number)
{
	stopped = number;
}

void start_running(const struct tickwire_address *listening)
{
	const struct sigaction action = { .sa_handler = stop };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	/* A log that nobody reads any more is no reason to drop the connections. */
	signal(SIGPIPE, SIG_IGN);
	setlinebuf(stdout);
	printf("listening on %s\n", show(listening).text);
}

bool running(void)
{
	return !stopped;
}

uint64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000ULL + now.tv_nsec / 1000;
}
