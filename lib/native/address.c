// SPDX-License-Identifier: MIT
#include "native/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct tw_address_text tw_address_text(struct tw_addr addr, __be16 port)
{
	struct tw_address_text result;
	char ip[INET_ADDRSTRLEN];

	inet_ntop(AF_INET, &addr, ip, sizeof(ip));
	snprintf(result.text, sizeof(result.text), port ? "%s:%u" : "%s", ip, ntohs(port));
	return result;
}

int tw_address_check(const struct tickwire_address *address)
{
	if (!address)
		return tw_fail_null("address");
	if (address->kind)
		return tw_raw_fail(EAFNOSUPPORT, "an address is of kind %u. Use 0, which is IPv4",
				   address->kind);
	return 0;
}

static bool parse_ip(const char *text, size_t length, uint32_t *ip)
{
	char copy[INET_ADDRSTRLEN] = { 0 };

	if (length >= sizeof(copy))
		return false;
	memcpy(copy, text, length);
	return !length || inet_pton(AF_INET, copy, ip) == 1;
}

static bool parse_port(const char *text, uint16_t *port)
{
	unsigned long number = strtoul(text, NULL, 10);

	*port = htons(number);
	return *text && !text[strspn(text, "0123456789")] && number <= UINT16_MAX;
}

TW_EXPORT int tickwire_parse_address(const char *text, struct tickwire_address *address)
{
	struct tickwire_address parsed = { 0 };
	const char *colon;

	if (!text || !address)
		return tw_fail_null(text ? "place for the address" : "text");
	colon = strchrnul(text, ':');
	if (!*text || !parse_ip(text, colon - text, &parsed.ip))
		return tw_raw_fail(EINVAL, "\"%.64s\" is no IPv4 address. Write one as 10.0.0.1:80",
				   text);
	if (*colon && !parse_port(colon + 1, &parsed.port))
		return tw_raw_fail(EINVAL, "\"%.64s\" has no valid port. Give one from 0 to 65535",
				   text);
	*address = parsed;
	return 0;
}

TW_EXPORT int tickwire_format_address(const struct tickwire_address *address,
				      char text[TICKWIRE_ADDRESS_TEXT])
{
	int error = text ? tw_address_check(address) : -EINVAL;

	if (error)
		return error;
	return snprintf(text, TICKWIRE_ADDRESS_TEXT, "%s",
			tw_address_text(tw_addr_of(address), address->port).text);
}
