// SPDX-License-Identifier: MIT
/* The preloaded library's own objects, through recv() and send(). */
#include <err.h>

#include "memory_port.h"
#include "preload/fd.h"
#include "subject.h"

/* Only the library's table knows this number, so a call that it left to Linux would fail. */
#define DESCRIPTOR 900

static bool connected;

void subject_start(void)
{
	memory_port_start();
}

void subject_expect(const uint8_t *frame, size_t bytes)
{
	memory_port_write(frame, bytes);
}

static void echo(void)
{
	static uint8_t buffer[PROBE_MSS];
	ssize_t bytes = recv(DESCRIPTOR, buffer, sizeof(buffer), 0);

	if (bytes <= 0 || send(DESCRIPTOR, buffer, bytes, 0) != bytes)
		err(1, "cannot echo");
}

static TW_COLD void try_to_accept(void)
{
	struct tw_handle handle = memory_port_accept();

	connected = handle.sock;
	if (connected)
		tw_fd_set_socket(DESCRIPTOR, handle);
}

void subject_receive(const uint8_t *frame, size_t bytes)
{
	(void)frame;
	(void)bytes;
	memory_port_receive();
	if (connected)
		echo();
	else
		try_to_accept();
	memory_port_transmit();
}
