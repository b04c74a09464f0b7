// SPDX-License-Identifier: MIT
#include "world.h"

struct node host;
struct flow flows[FLOWS];

static struct node peer; /* lends its addresses, and runs no socket */
static const uint8_t *input, *input_end;

uint32_t take(size_t bytes)
{
	uint32_t value = 0;

	while (bytes--)
		value = value << 8 | (input < input_end ? *input++ : 0);
	return value;
}

struct flow *take_flow(void)
{
	return &flows[take(1) % FLOWS];
}

uint32_t take_size(uint32_t most)
{
	uint32_t code = take(1);

	if (code >= 192)
		return take(3) % (most + 1);
	return tw_min(code < 64 ? code : (4 + code % 4) << (code - 64) / 4 % 24, most);
}

static void poll_once(void)
{
	tw_stack_poll(host.stack);
}

static void pass_time(void)
{
	rig_pass(16ULL * take_size(1 << 23));
}

static void await_timer(void)
{
	rig_settle();
	if (host.stack->arena.deadline != TW_NEVER)
		rig_pass(host.stack->arena.deadline - rig_now);
}

/* The program was stopped, for up to 49 days, and nothing ran meanwhile. */
static void skip_time(void)
{
	rig_set_time(rig_now + (1ULL << take(1) % 43));
}

static void change_route(void)
{
	rig_change_mtu(&host, 256 + take_size(9000 - 256));
}

static void (*const steps[])(void) = {
	peer_handshake,	   peer_segment,     peer_data,	      peer_ack,		peer_sack,
	peer_mangled,	   peer_icmp,	     peer_datagram,   peer_raw,		peer_flood,
	program_connect,   program_send,     program_receive, program_shutdown, program_close,
	program_configure, program_datagram, program_listen,  oracle_settle,	poll_once,
	pass_time,	   await_timer,	     skip_time,	      change_route,	program_join,
};

static void start(void)
{
	uint32_t setup = take(1);

	rig_restart(&host, &peer, 1);
	host.wire = oracle_hear;
	host.driver_first = setup & 1;
	host.no_pages = setup & 2;
	host.mtu = setup & 4 ? 9000 : 1500;
	for (uint16_t i = 0; i < FLOWS; i++)
		flows[i] = (struct flow){ .tuple = { peer.addr, host.addr, tw_be16(PEER_PORT + i),
						     tw_be16(i % 2 ? CLIENT_PORT + i
								   : LISTEN_PORT) } };
	program_start();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	input = data;
	input_end = data + size;
	oracle_start(data, size);
	start();
	for (int count = 0; count < MOST_STEPS && input < input_end; count++) {
		uint32_t code = take(1);

		steps[code % 128 % TW_COUNT(steps)]();
		/* Otherwise the work is left for the next call, as it is for a program that spins.
		 */
		if (code < 128)
			oracle_settle();
	}
	program_exit();
	oracle_check_clean();
	return 0;
}
