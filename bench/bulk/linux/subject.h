/* SPDX-License-Identifier: MIT */
/* The host's own stack, on loopback in a network namespace that ends with the process. */
#ifndef BENCH_BULK_LINUX_SUBJECT_H
#define BENCH_BULK_LINUX_SUBJECT_H

#include <errno.h>
#include <netinet/in.h>

#include "../harness.h"

extern const struct work connections_work, echo_work, receive_work, send_work;

/* A non-blocking socket on a free port of loopback, whose address it writes. */
int bound_socket(int type, struct sockaddr_in *address);

static inline long must(long result, const char *call)
{
	if (result < 0)
		err(1, "%s", call);
	return result;
}

/* Whether a call has to be made again. */
static inline bool again(long result, const char *call, unsigned int *turns)
{
	if (result >= 0)
		return false;
	if (errno != EAGAIN)
		err(1, "%s", call);
	harness_spin(turns);
	return true;
}

#endif
