/* SPDX-License-Identifier: MIT */
/* What any of these programs needs: arguments, errors, signals and the time. */
#ifndef PROGRAM_H
#define PROGRAM_H

#include <stdbool.h>
#include <tickwire/tickwire.h>

/* The items in one call of the library. */
#define BATCH 64

/* Both end the program: with 2 for bad arguments (NULL if getopt has explained), and with 1. */
_Noreturn void misuse(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Passes on the result of a call that explains, or ends the program with the explanation. */
int checked(int result);

unsigned int parse_number(const char *option, const char *text, unsigned int least,
			  unsigned int most);
/* Returns the place of `text` among `names`, which are separated by '|'. */
unsigned int parse_choice(const char *option, const char *text, const char *names);
struct tickwire_address parse_address(const char *option, const char *text);
/* It must have a port, and unless `wildcard`, an address too. */
struct tickwire_address parse_endpoint(const char *option, const char *text, bool wildcard);

struct address_text {
	char text[TICKWIRE_ADDRESS_TEXT];
};

struct address_text show(const struct tickwire_address *address);
bool same_endpoint(const struct tickwire_address *a, const struct tickwire_address *b);

/* Says that the program is ready. From then on SIGINT and SIGTERM make running() false. */
void start_running(const struct tickwire_address *listening);
bool running(void);

uint64_t now_us(void);

#endif
