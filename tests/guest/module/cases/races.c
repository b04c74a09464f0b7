// SPDX-License-Identifier: MIT
/* Another thread changes the arguments, or makes a rival call, while the module is at work. */
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "kit.h"

#define TRIES 2000

static atomic_bool over;

struct flipper {
	volatile uint8_t *byte;
	uint8_t good, bad;
};

static void *flip(void *argument)
{
	const struct flipper *flipper = argument;

	for (unsigned int i = 0; !over; i++)
		*flipper->byte = i & 64 ? flipper->good : flipper->bad;
	return NULL;
}

static pthread_t start(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, run, argument));
	return thread;
}

CASE(a_request_is_read_once)
{
	static struct tw_raw_port_facts facts = { .port = PORT };
	static struct flipper flipper = { (uint8_t *)&facts.port + 3, 0, 0x7f };
	int card, good = 0, bad = 0;

	become(OWNER, OWNER);
	card = open_card();
	start(flip, &flipper);
	while (good + bad < TRIES || !good || !bad) {
		if (ioctl(card, TW_RAW_IOC_PORT, &facts))
			CHECK(errno == ECHRNG && ++bad);
		else
			CHECK(!strcmp(facts.interface, "tw1") && ++good);
	}
}

struct datagram {
	struct ethhdr link;
	struct iphdr ip;
	struct udphdr udp;
	char payload[20];
} __attribute__((packed));

static struct datagram datagram_for(const struct tw_board_port *port)
{
	struct iphdr ip = { .version = 4,
			    .ihl = 5,
			    .tot_len = htons(sizeof(struct datagram) - ETH_HLEN),
			    .ttl = 9,
			    .protocol = IPPROTO_UDP,
			    .saddr = inet_addr(PEER),
			    .daddr = inet_addr(OURS) };
	struct datagram frame = { .link.h_proto = htons(ETH_P_IP),
				  .udp = { .dest = htons(own_port), .len = htons(28) } };
	uint16_t words[sizeof(ip) / 2];
	uint32_t sum = 0;

	memcpy(words, &ip, sizeof(ip));
	for (size_t i = 0; i < COUNT(words); i++)
		sum += words[i];
	ip.check = ~(sum % 0xffff);
	frame.ip = ip;
	memcpy(frame.link.h_dest, port->mac, ETH_ALEN);
	return frame;
}

/* A stack may pass Linux only TCP, so a frame that is sometimes UDP must never arrive as that. */
CASE(a_stray_frame_is_read_once)
{
	static struct flipper flipper = { .good = IPPROTO_TCP, .bad = IPPROTO_UDP };
	const struct tw_board *board;
	struct datagram frame;
	struct stack stack;
	int fd, good = 0, bad = 0;

	become(OWNER, OWNER);
	stack = new_stack();
	board = (struct tw_board *)(stack.base + TW_MAP_BOARD);
	fd = bound(SOCK_DGRAM, own_port);
	frame = datagram_for(&board->port[PORT]);
	memcpy(stack.arena->scratch, &frame, sizeof(frame));
	flipper.byte = stack.arena->scratch + offsetof(struct datagram, ip.protocol);
	start(flip, &flipper);
	while (good + bad < TRIES || !good || !bad) {
		if (CALL(&stack, STRAY, .port = PORT, .bytes = sizeof(frame)))
			CHECK(errno == EINVAL && ++bad);
		else
			good++;
	}
	FAILS(read(fd, &frame, sizeof(frame)), EAGAIN);
}

static void *create_on(void *device)
{
	if (!ioctl(*(int *)device, TW_IOC_CREATE, &(struct tw_open){ .abi = TW_ABI }))
		return device;
	CHECK(errno == EBUSY);
	return NULL;
}

CASE(one_of_two_creators_wins)
{
	pthread_t rival;
	void *own, *rivals;
	int device;

	become(OWNER, OWNER);
	device = open(TW_DEVICE, O_RDWR);
	rival = start(create_on, &device);
	own = create_on(&device);
	CHECK(!pthread_join(rival, &rivals) && !own != !rivals && !close(device));
	await_no_users();
}

static pthread_barrier_t barrier;
static int contested;

static void *disconnect(void *unused)
{
	const struct sockaddr nowhere = { .sa_family = AF_UNSPEC };

	for (unsigned int round = 0;; round++) {
		pthread_barrier_wait(&barrier);
		for (volatile unsigned int delay = round % 64 * 500; delay; delay--)
			;
		(void)connect(contested, &nowhere, sizeof(nowhere));
		pthread_barrier_wait(&barrier);
	}
	return unused;
}

/*
 * A call that is already on its way to Linux must not undo the connection behind the module's back.
 * listen() would then enter the sock in a second of Linux's tables, by the same link.
 */
CASE(a_disconnect_races_the_adoption)
{
	struct tw_identity identity;
	struct stack stack;
	int adopted = 0;

	become(OWNER, OWNER);
	stack = new_stack();
	CHECK(!pthread_barrier_init(&barrier, NULL, 2));
	start(disconnect, NULL);
	for (int round = 0; round < TRIES / 8; round++) {
		contested = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
		if (round % 2)
			CHECK(!adopt(&stack, contested, TW_ADOPT_OPTIONS, 0, own_port));
		pthread_barrier_wait(&barrier);
		adopted += !adopt(&stack, contested, TW_ADOPT_CONNECT, 1, own_port);
		pthread_barrier_wait(&barrier);
		if (!getsockopt(contested, SOL_IP, TW_SO_IDENTIFY, &identity,
				&(socklen_t){ sizeof(identity) }))
			FAILS(listen(contested, 1), EINVAL);
		CHECK(!close(contested) && !CALL(&stack, FINISH, .socket = 1));
	}
	CHECK(adopted);
}
