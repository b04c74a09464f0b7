/* SPDX-License-Identifier: MIT */
/* Which sockets `tickwire stat` shows. One must pass every kind of test that was given. */
#ifndef TW_TOOLS_FILTER_H
#define TW_TOOLS_FILTER_H

#include <netinet/in.h>

#include "../json.h"

enum side {
	SIDE_EITHER,
	SIDE_LOCAL,
	SIDE_PEER,
	SIDES
};

struct prefix {
	bool given;
	struct in6_addr address; /* IPv4 in its mapped form */
	unsigned int bits;
};

/* All zeros lets everything pass. */
struct filter {
	bool given;
	bool tcp, udp;
	bool listening, connected;
	bool ate;
	unsigned int states; /* a bit for each, if any was named */
	uint32_t pid;
	uint32_t port[SIDES];
	struct prefix prefix[SIDES];
};

/* Both return 0, or EXIT_USAGE after saying why. */
int filter_states(struct filter *filter, const char *command, const char *list);
int filter_address(struct prefix *prefix, const char *command, const char *option,
		   const char *word);

/* Takes all that does not pass out of a whole report, and returns whether any socket is left. */
bool filter_report(const struct filter *filter, json_object *all);

#endif
