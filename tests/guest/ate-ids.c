// SPDX-License-Identifier: MIT
/* ate-ids COUNT ADDRESS PORT: connects ATE ids 0 to COUNT - 1, in that order, and sleeps. */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <exasock/socket.h>

int main(int argc, char **argv)
{
	struct sockaddr_in peer = { .sin_family = AF_INET };

	if (argc != 4 || inet_pton(AF_INET, argv[2], &peer.sin_addr) != 1)
		errx(2, "usage: ate-ids COUNT ADDRESS PORT");
	peer.sin_port = htons(strtol(argv[3], NULL, 10));
	for (int id = 0; id < strtol(argv[1], NULL, 10); id++)
		if (exasock_ate_connect(socket(AF_INET, SOCK_STREAM, 0), id,
					(struct sockaddr *)&peer, sizeof(peer)))
			err(1, "id %d", id);
	puts("connected");
	fflush(stdout);
	return pause();
}
