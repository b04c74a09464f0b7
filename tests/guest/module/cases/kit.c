// SPDX-License-Identifier: MIT
#include "kit.h"

#include "card/formats.h"
#include "card/registers.h"

static struct {
	const char *name;
	void (*run)(void);
} cases[64];
static size_t case_count;

int own_port;

void enrol(const char *name, void (*run)(void))
{
	CHECK(case_count < COUNT(cases));
	cases[case_count].name = name;
	cases[case_count++].run = run;
}

long number_in(const char *path)
{
	char text[32] = "";
	int fd = open(path, O_RDONLY);

	CHECK(read(fd, text, sizeof(text) - 1) > 0 && !close(fd));
	return strtol(text, NULL, 10);
}

int bound_by(int fd, int port)
{
	struct sockaddr_in name = name_of(OURS, port);

	CHECK(!setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)));
	return bind(fd, (struct sockaddr *)&name, sizeof(name));
}

int bound(int type, int port)
{
	int fd = socket(AF_INET, type | SOCK_NONBLOCK, 0);

	CHECK(!bound_by(fd, port));
	return fd;
}

int take_ring(int card, int ring)
{
	return ioctl(card, TW_RAW_IOC_RING, &(struct tw_raw_ring_request){ PORT, ring });
}

int take_loan(int card, uint32_t bytes)
{
	return ioctl(card, TW_RAW_IOC_LOAN,
		     &(struct tw_raw_loan_request){ .port = PORT, .bytes = bytes });
}

int take_lease(int card, bool main_only)
{
	return ioctl(card, TW_RAW_IOC_LEASE,
		     &(struct tw_raw_lease_request){ .port = PORT, .main_only = main_only });
}

int add_rule(int card, int ring, uint8_t protocol)
{
	struct tw_raw_rule_request rule = { .port = PORT, .class = TW_RULE_IP, .number = ring };

	rule.key[offsetof(struct tw_ip_key, protocol)] = protocol;
	rule.mask[offsetof(struct tw_ip_key, protocol)] = UINT8_MAX;
	return ioctl(card, TW_RAW_IOC_ADD_RULE, &rule);
}

int claim(int lease, int port)
{
	return ioctl(lease, TW_RAW_IOC_CLAIM,
		     &(struct tw_raw_claim){ .address = inet_addr(OURS),
					     .port = htons(port),
					     .protocol = IPPROTO_TCP });
}

struct tw_raw_port_facts port_facts(int card)
{
	struct tw_raw_port_facts facts = { .port = PORT };

	CHECK(!ioctl(card, TW_RAW_IOC_PORT, &facts));
	return facts;
}

void await_no_users(void)
{
	for (int ms = 0; number_in("/sys/module/tickwire/refcnt"); ms += 10) {
		CHECK(ms < PATIENCE_MS);
		usleep(10000);
	}
}

/* Hashing starts only if there is no rule. Stacks' rings and rules go back a little late. */
static void await_no_rules(int card)
{
	struct tw_raw_hash_request hash = { .port = PORT, .rings = 1 };

	for (int ms = 0; ioctl(card, TW_RAW_IOC_START_HASHING, &hash) != 1; ms += 10) {
		CHECK(errno == EBUSY && ms < PATIENCE_MS);
		usleep(10000);
	}
	CHECK(!ioctl(card, TW_RAW_IOC_STOP_HASHING, &hash));
}

void check_all_free(void)
{
	int card = open_card(), rings[64], loan;
	struct tw_raw_port_facts facts = port_facts(card);

	await_no_rules(card);
	CHECK((loan = take_loan(card, facts.tx_lendable)) >= 0 && !close(loan));
	CHECK(facts.extra_rings && facts.extra_rings <= COUNT(rings));
	for (uint32_t i = 0; i < facts.extra_rings; i++)
		CHECK((rings[i] = take_ring(card, -1)) >= 0);
	FAILS(take_ring(card, -1), ENOSPC);
	for (uint32_t i = 0; i < facts.extra_rings; i++)
		close(rings[i]);
	close(card);
}

int main(int argc, char **argv)
{
	if (argc == 1)
		return keep();
	for (size_t i = 0; argc == 3 && i < case_count; i++) {
		if (!strcmp(argv[1], cases[i].name)) {
			own_port = (int)strtol(argv[2], NULL, 10);
			cases[i].run();
			return 0;
		}
	}
	fputs("usage: module-cases NAME PORT\n", stderr);
	return 2;
}
