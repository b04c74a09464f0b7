// SPDX-License-Identifier: MIT
/*
 * Holds a lease with no stack above it, so that tests can see just what the module gives it. Each
 * line of input is a command, and gets one line in answer. A failure is "error ERRNO TEXT".
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "native/lease.h"

static struct tw_lease lease;

static const char *word(void)
{
	return strtok(NULL, " \n") ?: "";
}

static int number(void)
{
	return (int)strtol(word(), NULL, 0);
}

static const char *address_text(struct tw_addr address)
{
	return inet_ntoa((struct in_addr){ address.v4 });
}

/* open INTERFACE [main]. An earlier lease stays held. */
static int do_open(void)
{
	const char *interface = word();
	int error = tw_lease_open(interface, *word(), &lease);

	if (!error)
		printf("%d %d %u %u %s/%u", lease.own ? lease.own->ring : 0, lease.on_main,
		       lease.mtu, lease.tx->records.bytes, address_text(lease.address),
		       lease.prefix);
	return error;
}

static int do_close(void)
{
	tw_lease_close(&lease);
	return 0;
}

/* claim KIND PROTOCOL ADDRESS PORT SHARE SHARES */
static int do_claim(void)
{
	struct tw_lease_claim claim = { .kind = number() };
	int place, result;

	claim.protocol = number();
	claim.addr.v4 = inet_addr(word());
	claim.port = htons(number());
	place = number();
	claim.share = TW_SHARE(place, number() - 1);
	result = tw_lease_claim(&lease, &claim);
	if (result >= 0)
		printf("%d %u %d", result, ntohs(claim.port), lease.on_main);
	return result;
}

static int do_unclaim(void)
{
	tw_lease_unclaim(&lease, number());
	return printf("%d", lease.on_main);
}

static void print_frame(const uint8_t *frame, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++)
		printf("%02x", frame[i]);
	putchar(' ');
}

/* frames own|main: those that have come since the last time. */
static int do_frames(void)
{
	struct tw_raw_rx *rx = strcmp(word(), "own") ? lease.main : lease.own;
	uint8_t frame[2048];
	ssize_t bytes;

	while ((bytes = tw_raw_receive(rx, frame, sizeof(frame), NULL)) > 0 || bytes == -EOVERFLOW)
		if (bytes > 0)
			print_frame(frame, bytes - TW_RAW_FCS_BYTES);
	return (int)bytes;
}

static int do_mail(void)
{
	uint8_t frame[TW_LEASE_MAIL_BYTES];
	uint32_t bytes;

	while ((bytes = tw_lease_mail(&lease, frame)))
		print_frame(frame, bytes);
	return 0;
}

static int do_routes(void)
{
	for (uint32_t i = 0; i < lease.route_count; i++) {
		printf("%s/%u>", address_text(lease.routes[i].network), lease.routes[i].prefix);
		printf("%s ", address_text(lease.routes[i].gateway));
	}
	return 0;
}

static int do_publish(void)
{
	tw_lease_publish(&lease, &(struct tw_lease_figures){ 1, 2, 3, 4, 5, 6, 7 });
	return 0;
}

/* hog rings|rules|hashing: uses up what tw1 has, through the raw library. Answers how many. */
static int do_hog(void)
{
	const char *what = word();
	struct tw_raw_card *card;
	struct tw_raw_rx *rx;
	int port = tw_raw_open("tw1", &card), count = 0;

	if (port < 0)
		return port;
	if (!strcmp(what, "hashing"))
		count = tw_raw_start_hashing(card, port, 2, TW_RAW_HASH_BOTH);
	else if (!strcmp(what, "rings"))
		while (tw_raw_rx_open(card, port, TW_RAW_UNUSED_RING, &rx) > 0)
			count++;
	else if (tw_raw_rx_open(card, port, TW_RAW_UNUSED_RING, &rx) > 0)
		while (tw_raw_add_ip_rule(rx, &(struct tw_raw_ip_rule){ .protocol = 253 }) >= 0)
			count++;
	return count < 0 ? count : printf("%d", count);
}

/* Leaves a child that holds what it has inherited, and answers its pid. */
static int do_fork(void)
{
	pid_t child = fork();

	if (!child)
		pause();
	return child < 0 ? -errno : printf("%d", child);
}

/* Answers from another program, which stays. */
static int do_exec(void)
{
	execlp("sh", "sh", "-c", "echo; read line", NULL);
	return -errno;
}

static int do_become(void)
{
	return setuid(number()) ? -errno : 0;
}

static int do_rename(void)
{
	return prctl(PR_SET_NAME, word()) ? -errno : 0;
}

int main(void)
{
	static const struct {
		const char *name;
		int (*run)(void);
	} commands[] = {
		{ "open", do_open },	   { "close", do_close },     { "claim", do_claim },
		{ "unclaim", do_unclaim }, { "frames", do_frames },   { "mail", do_mail },
		{ "routes", do_routes },   { "publish", do_publish }, { "hog", do_hog },
		{ "fork", do_fork },	   { "become", do_become },   { "rename", do_rename },
		{ "exec", do_exec },
	};
	char line[256];

	while (fgets(line, sizeof(line), stdin)) {
		const char *name = strtok(line, " \n") ?: "";
		size_t i = 0;
		int result;

		while (i < TW_COUNT(commands) && strcmp(name, commands[i].name) != 0)
			i++;
		if (i == TW_COUNT(commands))
			errx(2, "there is no command '%s'", name);
		result = commands[i].run();
		if (result < 0)
			printf("error %d %s", -result, tw_raw_error());
		putchar('\n');
		fflush(stdout);
	}
	return 0;
}
