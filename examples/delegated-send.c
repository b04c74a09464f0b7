// SPDX-License-Identifier: MIT
/*
 * Sends each line of its input on a TCP connection, as a frame of its own making. The header is
 * built before the line is known, which is the point: user logic could be handed it just as well.
 * The stack still retransmits, and receives as usual.
 *
 *	cc -I include delegated-send.c -L build/lib -lexanic -lexasock_ext
 *	echo order | exasock delegated-send 10.10.1.101 7000
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <exanic/fifo_tx.h>
#include <exasock/extensions.h>

#define MOST_HEADER  64
#define MOST_PAYLOAD 512 /* nothing checks it against the peer's MSS */

static int dial(int argc, char **argv)
{
	char *end = NULL;
	long port = argc == 3 ? strtol(argv[2], &end, 10) : 0;
	struct sockaddr_in peer = { .sin_family = AF_INET, .sin_port = htons(port) };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (port < 1 || port > 65535 || *end || inet_pton(AF_INET, argv[1], &peer.sin_addr) != 1)
		errx(2, "usage: exasock delegated-send ADDRESS PORT");
	if (!exasock_loaded())
		errx(1, "start this program with `exasock` or `tickwire run`");
	if (connect(fd, (struct sockaddr *)&peer, sizeof(peer)))
		err(1, "connect");
	return fd;
}

static exanic_tx_t *sender_for(int fd)
{
	char device[16];
	exanic_t *card;
	exanic_tx_t *tx;
	int port;

	if (exasock_tcp_get_device(fd, device, sizeof(device), &port))
		err(1, "the peer must be reached through the card");
	card = exanic_acquire_handle(device);
	tx = card ? exanic_acquire_tx_buffer(card, port, 0) : NULL;
	if (!tx)
		errx(1, "%s", exanic_get_last_error());
	return tx;
}

static size_t build_header(int fd, char *frame)
{
	ssize_t bytes;

	while ((bytes = exasock_tcp_build_header(fd, frame, MOST_HEADER, 0, 0)) < 0)
		if (errno != EAGAIN)
			err(1, "exasock_tcp_build_header");
	return bytes;
}

int main(int argc, char **argv)
{
	char frame[MOST_HEADER + MOST_PAYLOAD];
	int fd = dial(argc, argv);
	exanic_tx_t *tx = sender_for(fd);

	for (;;) {
		size_t header = build_header(fd, frame), length;
		char *payload = frame + header;

		if (!fgets(payload, MOST_PAYLOAD, stdin))
			return close(fd) != 0;
		length = strlen(payload);
		exasock_tcp_set_length(frame, header, length);
		exasock_tcp_calc_checksum(frame, header, payload, length);
		if (exanic_transmit_frame(tx, frame, header + length))
			errx(1, "%s", exanic_get_last_error());
		if (exasock_tcp_send_advance(fd, payload, length))
			err(1, "exasock_tcp_send_advance");
	}
}
