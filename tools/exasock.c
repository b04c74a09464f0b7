// SPDX-License-Identifier: MIT
/* `tickwire run` under the vendor's name, and with its exit status of 1 for a failure of its own.
 */
#include <stdarg.h>
#include <stdlib.h>

#include "tickwire/commands.h"
#include "tickwire/run/run.h"

int usage_error(const char *command, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	fprintf(stderr, "%s: ", command);
	vfprintf(stderr, format, values);
	fputs("\n\n", stderr);
	va_end(values);
	print_run_usage(command, stderr);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	int status = run_program("exasock", argc, argv);

	return status == EXIT_USAGE || status == EXIT_OWN_FAILURE ? EXIT_FAILURE : status;
}
