// SPDX-License-Identifier: MIT
/*
 * A send on loopback also takes the datagram as far as the receiver's socket. So an echo is charged
 * for one whole way in and one out, but receiving alone for too little, and sending for too much.
 */
#include "../datagrams.h"
#include "subject.h"

struct end {
	int fd;
	struct sockaddr_in address;
	struct mmsghdr in[BURST], out[BURST];
	struct iovec in_vectors[BURST], out_vectors[BURST];
	struct sockaddr_in peers[BURST];
	uint8_t buffers[BURST][2 * DATAGRAM_BYTES];
};

struct pair {
	struct end subject, peer;
	struct datagrams traffic;
};

static struct msghdr message(struct sockaddr_in *peer, struct iovec *vector)
{
	return (struct msghdr){ peer, sizeof(*peer), .msg_iov = vector, .msg_iovlen = 1 };
}

/* It sends to wherever it last received from, which at first is `other`. */
static void aim(struct end *end, const struct end *other)
{
	for (size_t i = 0; i < BURST; i++) {
		end->peers[i] = other->address;
		end->in_vectors[i] = (struct iovec){ end->buffers[i], sizeof(end->buffers[i]) };
		end->in[i].msg_hdr = message(&end->peers[i], &end->in_vectors[i]);
		end->out[i].msg_hdr = message(&end->peers[i], &end->out_vectors[i]);
	}
}

static void *start(void)
{
	struct pair *pair = harness_allocate(sizeof(*pair));

	datagrams_start(&pair->traffic, (struct gateway){ 0 });
	pair->subject.fd = bound_socket(SOCK_DGRAM, &pair->subject.address);
	pair->peer.fd = bound_socket(SOCK_DGRAM, &pair->peer.address);
	aim(&pair->subject, &pair->peer);
	aim(&pair->peer, &pair->subject);
	return pair;
}

static unsigned int receive_burst(struct end *end)
{
	for (unsigned int done = 0, turns = 0; done < BURST;) {
		int count = recvmmsg(end->fd, end->in + done, BURST - done, 0, NULL);

		if (!again(count, "recvmmsg", &turns))
			done += count;
	}
	return BURST;
}

static unsigned int send_burst(struct end *end)
{
	if (must(sendmmsg(end->fd, end->out, BURST, 0), "sendmmsg") != BURST)
		errx(1, "sendmmsg took only part of a burst");
	return BURST;
}

static void load(struct pair *pair, struct end *end)
{
	datagrams_next(&pair->traffic);
	for (size_t i = 0; i < BURST; i++)
		end->out_vectors[i] =
			(struct iovec){ pair->traffic.burst[i].payload, DATAGRAM_BYTES };
}

static void check(const struct pair *pair, const struct end *end)
{
	for (size_t i = 0; i < BURST; i++)
		datagrams_check_payload(&pair->traffic, i, end->buffers[i], end->in[i].msg_len);
}

static void offer(void *state)
{
	struct pair *pair = state;

	load(pair, &pair->peer);
	send_burst(&pair->peer);
}

static void prepare_send(void *state)
{
	struct pair *pair = state;

	load(pair, &pair->subject);
}

static unsigned int run_echo(void *state)
{
	struct end *end = &((struct pair *)state)->subject;

	receive_burst(end);
	for (size_t i = 0; i < BURST; i++)
		end->out_vectors[i] = (struct iovec){ end->buffers[i], end->in[i].msg_len };
	return send_burst(end);
}

static unsigned int run_receive(void *state)
{
	return receive_burst(&((struct pair *)state)->subject);
}

static unsigned int run_send(void *state)
{
	return send_burst(&((struct pair *)state)->subject);
}

static void check_received(void *state)
{
	struct pair *pair = state;

	check(pair, &pair->subject);
}

static void check_sent(void *state)
{
	struct pair *pair = state;

	receive_burst(&pair->peer);
	check(pair, &pair->peer);
}

const struct work echo_work = { "echo", start, offer, run_echo, .check = check_sent };
const struct work receive_work = { "receive", start, offer, run_receive, .check = check_received };
const struct work send_work = { "send", start, prepare_send, run_send, .check = check_sent };
