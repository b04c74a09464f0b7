/* SPDX-License-Identifier: MIT */
/* The environment that `tickwire run` gives a program, and by which `tickwire stat` knows it. */
#ifndef TW_TOOLS_LAUNCH_H
#define TW_TOOLS_LAUNCH_H

#include <limits.h>
#include <stdbool.h>

#define STACK_LIBRARY "libtickwire-preload.so"
#define TRACE_LIBRARY "libtickwire-trace.so"
/* Set in place of the preload, to the errno with which no stack could be made. */
#define NO_STACK_VARIABLE "TICKWIRE_NO_STACK"
#define QUIET_VARIABLE	  "EXASOCK_NOWARN"
#define OPT_IN_VARIABLE	  "EXASOCK_DEFAULT_DISABLE"

#define LIBRARY_PATH_BYTES (2UL * PATH_MAX)

/* Where a library should be. False, with only its name in `place`, if /proc is not there to say. */
bool place_of_library(const char *name, char place[LIBRARY_PATH_BYTES]);

/* All the rest return 0, or -1 after saying what went wrong. */

/* `path` has room for PATH_MAX bytes. */
int find_library(const char *name, char *path);
/* Adds to LD_PRELOAD, unless it is there. */
int preload(const char *path);
/* Lets the loader find libexasock_ext, if nothing else has it. `library` is the stack's. */
int offer_vendor_libraries(const char *library);
/* Opens the trace's file, or with NULL copies stderr, and leaves it for the trace library. */
int direct_trace(const char *file);
int set_variable(const char *name, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
