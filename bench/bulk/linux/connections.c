// SPDX-License-Identifier: MIT
/*
 * Loopback delivers inside the sender's call, so each step finds the last one done. That spares
 * Linux the epoll that a real program would need, and leaves ten system calls for a connection.
 */
#include <unistd.h>

#include "../exchange.h"
#include "subject.h"

struct pair {
	struct sockaddr_in address;
	int listener;
	int clients[MAX_OPEN];
	uint8_t first_kind;
	unsigned int turns;
	uint8_t buffer[2 * EXCHANGE_BYTES];
};

static void *start(void)
{
	struct pair *pair = harness_allocate(sizeof(*pair));

	pair->listener = bound_socket(SOCK_STREAM, &pair->address);
	must(listen(pair->listener, 4 * MAX_OPEN), "listen");
	return pair;
}

static void put(struct pair *pair, int fd, const void *message, int flags)
{
	ssize_t bytes;

	do
		bytes = send(fd, message, EXCHANGE_BYTES, flags | MSG_NOSIGNAL);
	while (again(bytes, "send", &pair->turns));
	if (bytes != EXCHANGE_BYTES)
		errx(1, "a send was cut short");
}

static size_t get(struct pair *pair, int fd)
{
	ssize_t bytes;

	do
		bytes = recv(fd, pair->buffer, sizeof(pair->buffer), 0);
	while (again(bytes, "recv", &pair->turns));
	return bytes;
}

static int ask(struct pair *pair, uint8_t kind)
{
	int fd = must(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket");

	if (connect(fd, (struct sockaddr *)&pair->address, sizeof(pair->address)) &&
	    errno != EINPROGRESS)
		err(1, "connect");
	put(pair, fd, exchange_request(kind), 0);
	return fd;
}

/* With MSG_MORE, the answer and FIN share a segment. */
static void serve(struct pair *pair)
{
	int fd;

	do
		fd = accept4(pair->listener, NULL, NULL, SOCK_NONBLOCK);
	while (again(fd, "accept", &pair->turns));
	put(pair, fd, exchange_answer(pair->buffer, get(pair, fd)), MSG_MORE);
	close(fd);
}

static void finish(struct pair *pair, int fd, uint8_t kind)
{
	exchange_check(kind, pair->buffer, get(pair, fd));
	if (get(pair, fd))
		errx(1, "more came than the answer");
	close(fd);
}

static void wave(void *state)
{
	struct pair *pair = state;

	pair->turns = 0;
	pair->first_kind++;
	for (unsigned int i = 0; i < settings.open; i++)
		pair->clients[i] = ask(pair, pair->first_kind + i);
	for (unsigned int i = 0; i < settings.open; i++)
		serve(pair);
	for (unsigned int i = 0; i < settings.open; i++)
		finish(pair, pair->clients[i], pair->first_kind + i);
}

static unsigned int run(void *state)
{
	return exchange_round(wave, state);
}

const struct work connections_work = { "connections", start, .run = run };
