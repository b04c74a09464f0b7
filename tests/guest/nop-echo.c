/* SPDX-License-Identifier: MIT */
/*
 * A TCP echo server that checks the probe. Its two modes differ only in the function that they
 * call between recv and send, and those differ only by 1,000 nops.
 */
#include <err.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static void plain(void)
{
	__asm__ volatile("");
}

static void padded(void)
{
	__asm__ volatile(".rept 1000\nnop\n.endr");
}

static int accept_one(int port)
{
	struct sockaddr_in name = { .sin_family = AF_INET, .sin_port = htons(port) };
	int listener = socket(AF_INET, SOCK_STREAM, 0), fd;

	if (listener < 0 || bind(listener, (struct sockaddr *)&name, sizeof(name)) ||
	    listen(listener, 1))
		err(1, "cannot listen");
	fd = accept(listener, NULL, NULL);
	if (fd < 0)
		err(1, "accept");
	return fd;
}

int main(int argc, char **argv)
{
	static char buffer[65536];
	void (*volatile between)(void);
	ssize_t count;
	int fd;

	if (argc != 3)
		errx(2, "usage: nop-echo plain|padded PORT");
	between = strcmp(argv[1], "padded") ? plain : padded;
	fd = accept_one(strtol(argv[2], NULL, 10));
	while ((count = recv(fd, buffer, sizeof(buffer), 0)) > 0) {
		between();
		if (send(fd, buffer, count, MSG_NOSIGNAL) != count)
			err(1, "send");
	}
	return count < 0;
}
