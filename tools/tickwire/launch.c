// SPDX-License-Identifier: MIT
#include "launch.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/compiler.h"
#include "text.h"
#include "trace/output.h"

/* The trace's descriptor lies below this, since a higher one would enlarge every process's table.
 */
#define TRACE_FD_LIMIT 1024L

int set_variable(const char *name, const char *format, ...)
{
	va_list values;
	char *value;
	int result;

	va_start(values, format);
	result = vasprintf(&value, format, values);
	va_end(values);
	if (result >= 0) {
		result = setenv(name, value, true);
		free(value);
	}
	if (result < 0)
		fprintf(stderr, "tickwire: cannot set %s: %s\n", name, strerror(errno));
	return result;
}

/* Libraries lie in $EXASOCK_PATH, or else in ../lib, seen from this program. */
bool place_of_library(const char *name, char place[LIBRARY_PATH_BYTES])
{
	const char *chosen = getenv("EXASOCK_PATH");
	char self[PATH_MAX] = "";

	if (chosen && *chosen) {
		snprintf(place, LIBRARY_PATH_BYTES, "%s/%s", chosen, name);
	} else if (readlink("/proc/self/exe", self, sizeof(self) - 1) >= 0) {
		snprintf(place, LIBRARY_PATH_BYTES, "%s/lib/%s", dirname(dirname(self)), name);
	} else {
		snprintf(place, LIBRARY_PATH_BYTES, "%s", name);
		return false;
	}
	return true;
}

int find_library(const char *name, char *path)
{
	const char *chosen = getenv("EXASOCK_PATH") ?: "";
	char wanted[LIBRARY_PATH_BYTES];

	if (!place_of_library(name, wanted)) {
		perror("tickwire: cannot find the library without /proc; mount it");
		return -1;
	}
	if (!realpath(wanted, path)) {
		fprintf(stderr, "tickwire: %s: %s. %s.\n", TEXT(wanted), strerror(errno),
			!*chosen
				? "Run `make` to build it, or install tickwire again"
				: "Unset EXASOCK_PATH, or name the directory of tickwire's libraries");
		return -1;
	}
	if (strpbrk(path, " :")) {
		fprintf(stderr,
			"tickwire: LD_PRELOAD cannot name '%s', which has a space or a colon in it. "
			"Move tickwire to a directory that has neither.\n",
			TEXT(path));
		return -1;
	}
	return 0;
}

/* After the others, since a sanitizer's runtime insists on coming first, but before the stack. */
int preload(const char *path)
{
	const char *list = getenv("LD_PRELOAD") ?: "", *stack = strstr(list, STACK_LIBRARY);

	if (strstr(list, strrchr(path, '/') + 1))
		return 0;
	if (!stack)
		return set_variable("LD_PRELOAD", "%s%s%s", list, *list ? ":" : "", path);
	while (stack > list && !strchr(" :", stack[-1]))
		stack--;
	return set_variable("LD_PRELOAD", "%.*s%s:%s", (int)(stack - list), list, path, stack);
}

int offer_vendor_libraries(const char *library)
{
	const char *list = getenv("LD_LIBRARY_PATH") ?: "";
	char directory[PATH_MAX + sizeof("/exasock")];

	snprintf(directory, sizeof(directory), "%.*s/exasock",
		 (int)(strrchr(library, '/') - library), library);
	if (strstr(list, directory) || access(directory, X_OK))
		return 0;
	return set_variable("LD_LIBRARY_PATH", "%s%s%s", list, *list ? ":" : "", directory);
}

/* Far from the numbers that the program expects to get. */
static int copy_high(int fd)
{
	long number = tw_min(sysconf(_SC_OPEN_MAX), TRACE_FD_LIMIT) - 1;

	while (number > STDERR_FILENO + 1 && fcntl((int)number, F_GETFD) >= 0)
		number--;
	return fcntl(fd, F_DUPFD, number);
}

int direct_trace(const char *file)
{
	int fd = file ? open(file, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_NOCTTY, 0600)
		      : STDERR_FILENO;
	int high = fd < 0 ? -1 : copy_high(fd);
	char path[PATH_MAX] = "";
	struct stat identity;

	if (high < 0 || fstat(high, &identity)) {
		fprintf(stderr, "tickwire: cannot write the trace to '%s': %s\n",
			TEXT(file ?: "stderr"), strerror(errno));
		return -1;
	}
	if (file) {
		close(fd);
		if (!realpath(file, path))
			*path = 0;
	}
	return set_variable(TW_TRACE_VARIABLE, "%d:%lu:%lu:%s", high, identity.st_dev,
			    identity.st_ino, path);
}
