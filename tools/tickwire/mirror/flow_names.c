// SPDX-License-Identifier: MIT
#include "flow_names.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <regex.h>
#include <stdio.h>

/* No leading zeros: names that have them are tcpflow's. */
#define NUMBER "(0|[1-9][0-9]*)"
#define END    "((" NUMBER "\\.){3}" NUMBER "|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)\\." NUMBER

struct address_text {
	char chars[INET6_ADDRSTRLEN];
};

static struct address_text spell(const struct tw_mirror_flow *flow, const uint8_t *address)
{
	struct address_text text;

	if (flow->version == 4)
		inet_ntop(AF_INET, address + 12, text.chars, sizeof(text.chars));
	else
		inet_ntop(AF_INET6, address, text.chars, sizeof(text.chars));
	return text;
}

struct flow_name flow_label(const struct tw_mirror_flow *flow)
{
	struct flow_name name;

	snprintf(name.chars, sizeof(name.chars),
		 flow->version == 4 ? "%s:%u>%s:%u" : "[%s]:%u>[%s]:%u",
		 spell(flow, flow->source).chars, flow->source_port,
		 spell(flow, flow->destination).chars, flow->destination_port);
	return name;
}

struct flow_name flow_file_name(const struct tw_mirror_flow *flow, uint64_t number)
{
	struct flow_name name;
	int length = snprintf(name.chars, sizeof(name.chars), "%s.%u-%s.%u",
			      spell(flow, flow->source).chars, flow->source_port,
			      spell(flow, flow->destination).chars, flow->destination_port);

	if (number)
		snprintf(name.chars + length, sizeof(name.chars) - length, ".%" PRIu64, number);
	return name;
}

bool is_flow_file_name(const char *name)
{
	static regex_t pattern;
	static bool compiled;

	if (!compiled)
		compiled = !regcomp(&pattern, "^" END "-" END "(\\." NUMBER ")?$",
				    REG_EXTENDED | REG_NOSUB);
	return compiled && !regexec(&pattern, name, 0, NULL, 0);
}
