// SPDX-License-Identifier: MIT
/*
 * Sets a price rule in the card's logic `price-rule`, gives it a connection to send orders on, and
 * has the card decode the trades that arrive on port 0. From then on this program does nothing
 * until its standard input ends.
 *
 *	tickwire run feed-order examples/shanghai.xml 10.10.1.101 7000 600000 10000 100
 */
#include <arpa/inet.h>
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <exasock/socket.h>
#include <tickwire/feed.h>
#include <tickwire/raw.h>

#define REG_APP_ID 0xac
#define PRICE_RULE 0x52554c45

/* The logic's registers, as words. */
enum {
	FIRED,
	REFUSED,
	SECURITY = 4,
	PRICE = 6,
	QUANTITY
};

static _Noreturn void usage(void)
{
	fputs("Usage: tickwire run feed-order TEMPLATES ADDRESS PORT SECURITY PRICE QUANTITY\n"
	      "Buys QUANTITY whenever SECURITY, of up to 8 characters, trades at PRICE or less.\n"
	      "PRICE is in thousandths. Orders go to ADDRESS and PORT, through port 1.\n",
	      stderr);
	exit(2);
}

static uint32_t number(const char *text, long most)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (end == text || *end || value < 1 || value > most)
		usage();
	return value;
}

static int connect_orders(const struct sockaddr_in *exchange)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0), id = 0;

	if (setsockopt(fd, SOL_EXASOCK, SO_EXA_ATE, &id, sizeof(id)))
		err(1, "start this program with `tickwire run`. SO_EXA_ATE");
	if (connect(fd, (const struct sockaddr *)exchange, sizeof(*exchange)))
		err(1, "cannot connect to the exchange");
	return fd;
}

static volatile uint32_t *open_logic(struct tw_raw_card **card)
{
	uint32_t logic;
	void *registers;

	if (tw_raw_open("exanic0", card) < 0 || tw_raw_read_register(*card, REG_APP_ID, &logic) ||
	    tw_raw_window(*card, TW_RAW_LOGIC_REGISTERS, &registers) < 0)
		errx(1, "%s", tw_raw_error());
	if (logic != PRICE_RULE)
		errx(1, "the card has other logic: give `--logic price-rule` to tickwire-vm "
			"(emu/vm in a checkout)");
	return registers;
}

static struct tw_feed_channel *subscribe(struct tw_raw_card *card, const char *path)
{
	const struct tw_feed_subscription everything = { .to_logic =
								 TW_FEED_KIND(TW_FEED_MESSAGE) };
	struct tw_feed_settings settings = { .framing.step = 1 };
	struct tw_fast_templates *templates;
	struct tw_feed_channel *channel;
	struct tw_fast_error error;

	if (tw_fast_templates_load(path, &templates, &error))
		errx(1, "%s:%" PRIu64 ": %s", path, error.at, error.text);
	settings.templates = templates;
	if (tw_feed_subscribe(card, &everything, &settings, &channel) < 0)
		errx(1, "%s", tw_raw_error());
	tw_fast_templates_free(templates);
	return channel;
}

int main(int argc, char **argv)
{
	struct sockaddr_in exchange = { .sin_family = AF_INET };
	uint32_t security[2] = { 0 }, price, quantity;
	struct tw_feed_counters counters;
	struct tw_feed_channel *channel;
	struct tw_raw_card *card;
	volatile uint32_t *logic;
	int fd;

	if (argc != 7 || inet_pton(AF_INET, argv[2], &exchange.sin_addr) != 1 ||
	    strlen(argv[4]) > sizeof(security))
		usage();
	exchange.sin_port = htons(number(argv[3], UINT16_MAX));
	memcpy(security, argv[4], strlen(argv[4]));
	price = number(argv[5], INT32_MAX);
	quantity = number(argv[6], INT32_MAX);

	logic = open_logic(&card);
	fd = connect_orders(&exchange);
	logic[SECURITY] = security[0];
	logic[SECURITY + 1] = security[1];
	logic[PRICE] = price;
	logic[QUANTITY] = quantity;
	channel = subscribe(card, argv[1]);
	fputs("the rule is set\n", stderr);

	while (getchar() != EOF)
		;

	logic[QUANTITY] = 0;
	if (tw_feed_read_counters(channel, &counters))
		errx(1, "%s", tw_raw_error());
	printf("%" PRIu64 " messages, %" PRIu64 " gaps, %" PRIu32 " orders, %" PRIu32 " refused\n",
	       counters.messages, counters.mirror.gaps, logic[FIRED], logic[REFUSED]);
	tw_feed_unsubscribe(channel);
	return close(fd) ? 1 : 0;
}
