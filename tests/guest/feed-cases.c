// SPDX-License-Identifier: MIT
/* The card's side of <tickwire/feed.h>, as a program meets it. Exits with 1 at the first fault. */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <exasock/socket.h>
#include <tickwire/feed.h>
#include <tickwire/raw.h>

#define CHANNELS 8
#define CHECK(condition) \
	((condition) ? (void)0 : errx(1, "line %d: %s (%s)", __LINE__, #condition, tw_raw_error()))

static const struct tw_feed_subscription for_bytes = { .to_host = TW_FEED_FOR_BYTES };
static const struct tw_feed_settings plain;
static struct tw_raw_card *card;

static void refused(struct tw_feed_subscription subscription, struct tw_feed_settings settings,
		    int error, const char *cause)
{
	struct tw_feed_channel *channel;

	CHECK(tw_feed_subscribe(card, &subscription, &settings, &channel) == -error);
	CHECK(strstr(tw_raw_error(), cause));
}

static void templates_over_the_limit(void)
{
	const char *start = "<templates><template name='T' id='1'/></templates>";
	const int bytes = 1 << 20;
	struct tw_fast_templates *templates;
	struct tw_fast_error error;
	char *xml;

	CHECK(asprintf(&xml, "%-*s", bytes, start) == bytes);
	CHECK(!tw_fast_templates_parse(xml, bytes, &templates, &error));
	refused(for_bytes, (struct tw_feed_settings){ .templates = templates }, E2BIG, "1 MiB");
	tw_fast_templates_free(templates);
	free(xml);
}

static void take_every_channel(void)
{
	struct tw_feed_channel *channel;

	for (int number = 0; number < CHANNELS; number++)
		CHECK(tw_feed_subscribe(card, &for_bytes, &plain, &channel) == number);
	refused(for_bytes, plain, EBUSY, "in use");
}

static void guards(void)
{
	struct tw_feed_subscription rule = for_bytes;
	int status;

	refused((struct tw_feed_subscription){ 0 }, plain, EINVAL, "to_host");
	refused((struct tw_feed_subscription){ .to_host = TW_FEED_FOR_MESSAGES }, plain, EINVAL,
		"templates");
	refused((struct tw_feed_subscription){ .to_logic = TW_FEED_ALL }, plain, ENXIO, "`feed`");
	refused(for_bytes, (struct tw_feed_settings){ .limits.connections = 65537 }, EINVAL,
		"65,536");
	refused(for_bytes, (struct tw_feed_settings){ .reserved[3] = 1 }, EINVAL, "reserved");
	refused(for_bytes, (struct tw_feed_settings){ .framing.reserved[8] = 1 }, EINVAL,
		"reserved");
	templates_over_the_limit();
	CHECK(tw_feed_match_socket(&rule, socket(AF_INET, SOCK_STREAM, 0)) == -ENOTCONN);
	rule.port = 7;
	refused(rule, plain, EINVAL, "port");
	/* A process that dies gives its channels back. */
	if (!fork()) {
		take_every_channel();
		raise(SIGKILL);
	}
	CHECK(wait(&status) > 0 && WIFSIGNALED(status));
	take_every_channel();
}

/* Reads nothing until its input ends, and then writes out the one stream. */
static void read_late(void)
{
	struct tw_feed_channel *channel;
	struct tw_feed_event event = { 0 };
	uint64_t offset = 0;

	CHECK(tw_feed_subscribe(card, &for_bytes, &plain, &channel) >= 0);
	fputs("ready\n", stderr);
	while (getchar() != EOF)
		;
	while (event.kind != TW_FEED_CLOSE) {
		int got = tw_feed_next(channel, &event);

		CHECK(got >= 0 && event.kind != TW_FEED_GAP);
		if (!got || event.kind != TW_FEED_BYTES || event.flow.protocol != IPPROTO_TCP)
			continue;
		CHECK(event.offset == offset);
		offset += fwrite(event.data, 1, event.bytes, stdout);
	}
}

/* At each line of its input, flushes and describes what has come of TCP. */
static void flush_at_each_line(void)
{
	const struct tw_feed_subscription rule = { .protocol = IPPROTO_TCP,
						   .to_host = TW_FEED_FOR_BYTES };
	const struct tw_feed_settings patient = { .limits.hole_ns = 3600 * 1000000000ULL };
	struct tw_feed_channel *channel;
	struct tw_feed_event event;

	CHECK(tw_feed_subscribe(card, &rule, &patient, &channel) >= 0);
	fputs("ready\n", stderr);
	while (getchar() == '\n') {
		CHECK(!tw_feed_flush(channel));
		while (tw_feed_next(channel, &event) == 1) {
			if (event.kind == TW_FEED_BYTES)
				printf("%.*s ", (int)event.bytes, (const char *)event.data);
			else if (event.kind == TW_FEED_GAP && event.cause == TW_MIRROR_END)
				printf("[%" PRIu64 "] ", event.bytes);
			else if (event.kind == TW_FEED_CLOSE && event.cause == TW_MIRROR_END)
				printf("closed");
		}
		putchar('\n');
		fflush(stdout);
	}
}

/* Gives the logic both directions of a connection, and counts what this program gets as well. */
static void follow(const char *address, const char *port)
{
	struct sockaddr_in peer = {
		AF_INET, htons(strtoul(port, NULL, 10)), { inet_addr(address) }, { 0 }
	};
	struct tw_feed_subscription rule = { .port = 1, .to_logic = TW_FEED_FOR_BYTES };
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	struct tw_feed_channel *channel;
	size_t total = 0;
	char bytes[4096];

	CHECK(!setsockopt(fd, SOL_EXASOCK, SO_EXA_ATE, &(int){ 0 }, sizeof(int)));
	CHECK(!connect(fd, (struct sockaddr *)&peer, sizeof(peer)));
	CHECK(!tw_feed_match_socket(&rule, fd));
	CHECK(tw_feed_subscribe(card, &rule, &plain, &channel) >= 0);
	fputs("ready\n", stderr);
	for (ssize_t got; (got = read(fd, bytes, sizeof(bytes))) > 0;)
		total += got;
	printf("%zu\n", total);
}

int main(int argc, char **argv)
{
	CHECK(tw_raw_open("tw0", &card) == 0);
	if (argc == 2 && strcmp(argv[1], "guards") == 0)
		guards();
	else if (argc == 2 && strcmp(argv[1], "late") == 0)
		read_late();
	else if (argc == 2 && strcmp(argv[1], "flush") == 0)
		flush_at_each_line();
	else if (argc == 4 && strcmp(argv[1], "follow") == 0)
		follow(argv[2], argv[3]);
	else
		errx(2, "usage: feed-cases guards | late | flush | follow ADDRESS PORT");
	return 0;
}
