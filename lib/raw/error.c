// SPDX-License-Identifier: MIT
/* The text of each thread's latest failure. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "raw/internal.h"

static __thread char message[256];

const char *tw_raw_error(void)
{
	return message;
}

void tw_raw_explain(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
}

static const char *port_trouble(int error)
{
	switch (error) {
	case ENODEV:
		return "the card has been removed, or the port moved. Close it, and open it again "
		       "when it is back";
	case EXDEV:
		return "the port is in another network namespace. Run the program there";
	case ENETDOWN:
		return "the port is down. Bring its interface up with `ip link set NAME up`";
	case EOPNOTSUPP:
		return "the card's firmware has no steering. Use the main ring";
	case ENOMEM:
		return "out of memory. Free some, and try again";
	case EMFILE:
		return "the process has no free descriptor. Close some, or raise `ulimit -n`";
	default:
		return strerror(error);
	}
}

int tw_raw_fail_port(const struct tw_raw_card *card, unsigned int port, int error,
		     const char *doing)
{
	if (error == ECHRNG)
		return tw_raw_fail(EINVAL, "exanic%u has no port %d. Choose from 0 to %u",
				   card->facts.number, (int)port, card->facts.ports - 1);
	return tw_raw_fail(error, "cannot %s on exanic%u:%u: %s", doing, card->facts.number, port,
			   port_trouble(error));
}
