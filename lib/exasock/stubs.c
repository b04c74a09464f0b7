// SPDX-License-Identifier: MIT
/* libexasock_ext: what a program gets of <exasock/extensions.h> without the preloaded library. */
#include <errno.h>

#pragma GCC visibility push(default)
#include "exasock/extensions.h"
#pragma GCC visibility pop

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter) */

static int unsupported(void)
{
	errno = EOPNOTSUPP;
	return -1;
}

int exasock_loaded(void)
{
	return 0;
}

uint32_t exasock_version_code(void)
{
	return 0;
}

const char *exasock_version_text(void)
{
	return NULL;
}

int exasock_tcp_get_device(int fd, char *dev, size_t dev_len, int *port_num)
{
	return unsupported();
}

ssize_t exasock_tcp_build_header(int fd, void *buf, size_t len, size_t offset, int flags)
{
	return unsupported();
}

int exasock_tcp_set_length(void *hdr, size_t hdr_len, size_t data_len)
{
	return unsupported();
}

int exasock_tcp_calc_checksum(void *hdr, size_t hdr_len, const void *data, size_t data_len)
{
	return unsupported();
}

int exasock_tcp_send_advance(int fd, const void *buf, size_t len)
{
	return unsupported();
}

void print_exasock_latencies(void)
{
	unsupported();
}

void clear_latencies(void)
{
	unsupported();
}

/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */
