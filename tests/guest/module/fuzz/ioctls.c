// SPDX-License-Identifier: MIT
/* The ioctls of the device, and of the files that it gives out. */
#include "card/market_formats.h"
#include "fuzz.h"

#define ASK(name, fd, command, request) tally(name, ioctl(fd, command, mostly_at(request)))

static int open_device(void)
{
	return (int)tally("open", open(TW_DEVICE, one_in(8) ? O_RDONLY : O_RDWR));
}

static uint32_t some_card_port(void)
{
	return mostly(one_in(8) ? 0 : PORT);
}

static void create(void)
{
	struct tw_open request = { .abi = mostly(TW_ABI) };

	ASK("create", pool(DEVICE, open_device()), TW_IOC_CREATE, &request);
}

static void inspect(void)
{
	struct tw_open request = { .abi = mostly(TW_ABI) };

	request.id = mostly(has_access ? some_stack()->arena->id : 1);
	ASK("inspect", pool(DEVICE, open_device()), TW_IOC_INSPECT, &request);
}

static void open_a_card(void)
{
	struct tw_raw_name name = { .interface = "tw1", .card = mostly(0) };

	if (one_in(4))
		memset(name.interface, ONE_OF(0, 0, 'x'), sizeof(name.interface));
	pool(CARD, ASK("card", pool(DEVICE, open_device()), TW_RAW_IOC_OPEN, &name));
}

static void ask_facts(void)
{
	struct tw_raw_port_facts port = { .port = some_card_port() };
	struct tw_raw_card_facts card;

	ASK("card-facts", some_fd(CARD), TW_RAW_IOC_CARD, &card);
	ASK("port-facts", some_fd(CARD), TW_RAW_IOC_PORT, &port);
}

static void take_ring(void)
{
	struct tw_raw_ring_request request = { some_card_port(), mostly(below(4) - 1) };

	pool(RING, ASK("ring", some_fd(CARD), TW_RAW_IOC_RING, &request));
}

static void take_loan(void)
{
	struct tw_raw_loan_request request = { .port = some_card_port(),
					       .bytes = mostly(1 + below(PAGE)) };

	pool(LOAN, ASK("loan", some_fd(CARD), TW_RAW_IOC_LOAN, &request));
}

static void change_rules(void)
{
	struct tw_raw_rule_request rule = { .port = some_card_port(),
					    .class = mostly(below(2)),
					    .number = mostly(1 + below(2)) };
	int card = some_fd(CARD), number;

	fill(rule.key, sizeof(rule.key));
	fill(rule.mask, one_in(4) ? 0 : sizeof(rule.mask));
	number = ASK("add-rule", card, TW_RAW_IOC_ADD_RULE, &rule);
	rule.number = one_in(2) ? mostly(number) : below(4);
	ASK("remove-rule", card, TW_RAW_IOC_REMOVE_RULE, &rule);
}

static void hash(void)
{
	struct tw_raw_hash_request request = { mostly(below(2)), mostly(1 << below(2)),
					       mostly(below(3)) };
	int card = some_fd(CARD);

	ASK("start-hashing", card, TW_RAW_IOC_START_HASHING, &request);
	if (!one_in(8))
		ASK("stop-hashing", card, TW_RAW_IOC_STOP_HASHING, &request);
}

/* The channel takes all of the port's frames, as a rule. Its ring may be anybody's. */
static void open_channel(void)
{
	struct tw_market_setup setup = {
		.subscription = { .to_host = mostly(TW_FEED_FOR_BYTES), .to_logic = mostly(0) },
		.limits = { .connections = 8, .slots = 8, .total_bytes = TW_MIB(1) },
	};
	struct tw_raw_feed_request request = { .port = some_card_port(),
					       .ring = mostly(1 + below(3)),
					       .setup = (uintptr_t)mostly_at(&setup),
					       .bytes = mostly(sizeof(setup)) };

	if (one_in(8))
		fill(&setup.subscription, sizeof(setup.subscription));
	if (one_in(8))
		fill(&setup.framing, sizeof(setup.framing));
	pool(CHANNEL, ASK("feed", some_fd(CARD), TW_RAW_IOC_FEED, &request));
}

static void use_channel(void)
{
	uint8_t counters[TW_RAW_FEED_COUNTER_BYTES];
	int channel = some_fd(CHANNEL);

	tally("feed-taken", ioctl(channel, TW_RAW_IOC_FEED_TAKEN, mostly(below(64))));
	tally("feed-flush", ioctl(channel, TW_RAW_IOC_FEED_FLUSH, one_in(8)));
	ASK("feed-counters", channel, TW_RAW_IOC_FEED_COUNTERS, counters);
}

static void take_lease(void)
{
	struct tw_raw_lease_request request = { .port = some_card_port(),
						.main_only = mostly(below(2)) };

	pool(LEASE, ASK("lease", some_fd(CARD), TW_RAW_IOC_LEASE, &request));
}

static void change_claims(void)
{
	struct tw_raw_claim claim = { .port = some_port(),
				      .protocol = mostly(ONE_OF(IPPROTO_TCP, IPPROTO_UDP)),
				      .share = mostly(one_in(2) ? 0 : TW_SHARE(below(2), 1)) };
	int lease = some_fd(LEASE), number;

	/* A block takes as long as a thousand other moves. */
	claim.kind = one_in(256)
			     ? TW_RAW_CLAIM_BLOCK
			     : ONE_OF(TW_RAW_CLAIM_PORT, TW_RAW_CLAIM_PORT, TW_RAW_CLAIM_TO_HOST,
				      TW_RAW_CLAIM_FROM_HOST, TW_RAW_CLAIM_FROM_HOST + 1);
	claim.address = one_in(8) ? some_address()
				  : inet_addr(claim.kind <= TW_RAW_CLAIM_BLOCK ? OURS : PEER);
	number = ASK("claim", lease, TW_RAW_IOC_CLAIM, &claim);
	tally("unclaim", ioctl(lease, TW_RAW_IOC_UNCLAIM, one_in(2) ? mostly(number) : below(4)));
}

/* Any command that makes no descriptor, on any file, with nonsense. */
static void ask_anything(void)
{
	unsigned long command =
		ONE_OF(TW_IOC_INSPECT, TW_IOC_KEEPER_HELLO, TW_IOC_KEEPER_WAIT, TW_RAW_IOC_CARD,
		       TW_RAW_IOC_PORT, TW_RAW_IOC_ADD_RULE, TW_RAW_IOC_REMOVE_RULE,
		       TW_RAW_IOC_FEED_TAKEN, TW_RAW_IOC_FEED_FLUSH, TW_RAW_IOC_FEED_COUNTERS,
		       TW_RAW_IOC_CLAIM, TW_RAW_IOC_UNCLAIM, TW_IOC_SLEEP);
	uint32_t words[TW_RAW_FEED_COUNTER_BYTES / sizeof(uint32_t)];

	for (size_t i = 0; i < COUNT(words); i++)
		words[i] = mostly(below(3));
	if (one_in(8))
		command ^= 1 << (_IOC_SIZESHIFT + below(_IOC_SIZEBITS));
	ASK("any-ioctl", some_fd(below(KINDS)), command, words);
}

static void close_any(void)
{
	close_one(below(KINDS));
}

const struct move ioctl_moves[] = {
	{ create, 1 },	      { inspect, 3 },	 { open_a_card, 4 },
	{ ask_facts, 3 },     { take_ring, 5 },	 { take_loan, 2 },
	{ change_rules, 5 },  { hash, 3 },	 { open_channel, 3 },
	{ use_channel, 4 },   { take_lease, 4 }, { change_claims, 8 },
	{ ask_anything, 10 }, { close_any, 15 }, { 0 },
};
