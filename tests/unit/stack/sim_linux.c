// SPDX-License-Identifier: MIT
/* What Linux does for a stack: it keeps TIME-WAIT, and resets what belongs to no connection. */
#include "sim.h"
#include "stack/table.h"

#define TIME_WAIT_US 60000000

struct waiting {
	struct tw_time_wait numbers;
	uint64_t since;
	uint64_t until;
};

/* By connection, and then the client's end or the server's. */
static struct waiting waiting[SIM_CONNECTIONS][2];

static struct waiting *waiting_for(const struct tw_tuple *tuple)
{
	bool server = tuple->local_port == tw_be16(SIM_PORT);
	unsigned int number = tw_be16(server ? tuple->remote_port : tuple->local_port);

	sim_check(number - SIM_FIRST_PORT < SIM_CONNECTIONS);
	return &waiting[number - SIM_FIRST_PORT][server];
}

void sim_linux_start(void)
{
	memset(waiting, 0, sizeof(waiting));
}

static void acknowledge(struct forged *answer, struct waiting *entry)
{
	const struct tw_time_wait *numbers = &entry->numbers;
	const uint32_t stamps[] = { numbers->ts_now + (rig_now - entry->since) / 1000,
				    numbers->ts_recent };

	answer->seq = numbers->snd_nxt;
	answer->ack = numbers->rcv_nxt;
	answer->flags = TW_TCP_ACK;
	answer->window = numbers->rcv_wnd >> numbers->rcv_scale;
	if (numbers->timestamps)
		forge_option(answer, FORGE_TIMESTAMPS, stamps, 2, 4);
	entry->until = rig_now + TIME_WAIT_US;
}

static void answer_stray(struct node *node, const struct tw_packet *packet)
{
	struct forged answer = { .tuple = tw_tuple_reversed(&packet->tuple) };
	struct waiting *entry = waiting_for(&packet->tuple);
	uint8_t frame[RIG_FRAME_BYTES];
	struct tw_segment reset;

	if (rig_now < entry->until) {
		if (!tw_segment_space(&packet->tcp))
			return;
		acknowledge(&answer, entry);
	} else if (tw_tcp_reset_for(&packet->tcp, &reset)) {
		answer.seq = reset.seq;
		answer.ack = reset.ack;
		answer.flags = reset.flags;
	} else {
		return;
	}
	sim_cable_carry(node, frame, forge_tcp(frame, node->peer, &answer));
}

void sim_linux_overhear(struct node *node, enum tw_call_op op)
{
	const struct tw_arena *arena = &node->stack->arena;
	struct tw_packet packet;

	if (op == TW_CALL_CLOSED && arena->call.time_wait.enter) {
		*waiting_for(&tw_sock_at(node->stack, arena->call.socket)->tuple) =
			(struct waiting){ arena->call.time_wait, rig_now, rig_now + TIME_WAIT_US };
	} else if (op == TW_CALL_STRAY) {
		sim_check(!tw_parse(arena->scratch + FORGE_LINK, arena->call.bytes - FORGE_LINK,
				    &packet));
		answer_stray(node, &packet);
	}
}

/* The listener claims every frame for its port, and passes on those that it cannot place. */
void sim_linux_see(struct node *node, const uint8_t *frame, size_t bytes)
{
	struct tw_packet packet;

	if (!tw_parse(frame + FORGE_LINK, bytes - FORGE_LINK, &packet) &&
	    packet.tuple.local_port != tw_be16(SIM_PORT) &&
	    !tw_table_find(node->stack, TW_PROTO_TCP, &packet.tuple, &(struct tw_frame){ 0 }))
		answer_stray(node, &packet);
}
