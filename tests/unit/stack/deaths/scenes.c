// SPDX-License-Identifier: MIT
/* How things stand, and what the process dies in. */
#include "../engine.h"
#include "../forge.h"
#include "play.h"

static void connected(void)
{
	struct connection made = pair_connect();

	play.mine = made.client;
	play.theirs = made.server;
}

void nothing(void)
{
}

static void talking(void)
{
	connected();
	write_bytes(100);
	peer_writes(100);
	read_bytes(100);
	rig_settle();
}

void writing(void)
{
	connected();
	write_bytes(300);
}

void near_a_chunks_end(void)
{
	connected();
	write_bytes(TW_CHUNK_BYTES - 600);
	rig_settle();
	write_bytes(300);
}

void acks_waiting(void)
{
	near_a_chunks_end();
	write_bytes(900);
	tw_stack_keep(far.stack);
}

void without_pages(void)
{
	near.no_pages = true;
	near.stack->senders[0].tx = (struct tw_tx){ 0 };
	writing();
}

void asked(void)
{
	talking();
	peer_writes(60);
	peer_writes(40);
}

void asked_by_backlog(void)
{
	near.driver_first = true;
	asked();
}

void unread_across_chunks(void)
{
	connected();
	peer_writes(TW_CHUNK_BYTES - 100);
	rig_settle();
	read_bytes(TW_CHUNK_BYTES - 200);
	rig_settle();
	peer_writes(300);
}

/* Enough holes that their list takes a chunk. */
void holes_in_input(void)
{
	connected();
	play.to_lose = 0x155;
	for (int segment = 0; segment < 10; segment++)
		peer_writes(20);
}

void holes_being_filled(void)
{
	holes_in_input();
	keep();
	rig_set_time(rig_now + 10000);
	tw_stack_keep(far.stack);
}

void holes_in_output(void)
{
	talking();
	play.to_lose = 0x5;
	for (int segment = 0; segment < 7; segment++) {
		write_bytes(30);
		rig_set_time(rig_now + 10);
	}
	tw_stack_keep(far.stack);
}

void timed_out(void)
{
	connected();
	play.to_lose = 0x3;
	write_bytes(800);
	rig_set_time(rig_now + 1000000);
}

void window_shut(void)
{
	struct tw_options small = rig_options;

	connected();
	small.flags |= TW_OPTION_RCVBUF;
	small.rcvbuf = 4096;
	rig_change_options(play.theirs, &small);
	rig_settle();
	write_bytes(70000);
	rig_pass(1000);
	rig_set_time(near.stack->arena.deadline);
}

void written_through_kernel(void)
{
	near_a_chunks_end();
	rig_queue(play.mine, pattern_at(play.written.sure), 800);
	play.written.sure = play.written.most += 800;
}

void shutting(void)
{
	writing();
	rig_shutdown(play.mine);
	play.shut = true;
}

void fin_acknowledged(void)
{
	shutting();
	keep();
	tw_stack_keep(far.stack);
}

static void peer_shutting(void)
{
	peer_writes(50);
	rig_shutdown(play.theirs);
	play.peer_shut = true;
	tw_stack_keep(far.stack);
}

void fin_waiting(void)
{
	talking();
	peer_shutting();
}

void last_fin_waiting(void)
{
	fin_acknowledged();
	peer_shutting();
}

void closed(void)
{
	writing();
	rig_close(play.mine);
}

void closed_at_both_ends(void)
{
	closed();
	rig_settle();
	rig_shutdown(play.theirs);
	play.peer_shut = true;
	tw_stack_keep(far.stack);
}

void syn_answered(void)
{
	play.mine = rig_connect(&near, 999, PORT);
	tw_stack_keep(far.stack);
}

void syn_waiting(void)
{
	play.own_listener = rig_listen(&near, OWN_PORT, 8);
	play.theirs = rig_connect(&far, 999, OWN_PORT);
}

void handshake_ending(void)
{
	syn_waiting();
	keep();
	tw_stack_keep(far.stack);
	peer_writes(50);
}

void just_accepted(void)
{
	handshake_ending();
	rig_settle();
	play.mine = rig_accept(play.own_listener);
}

void listener_closed(void)
{
	handshake_ending();
	rig_settle();
	rig_close(play.own_listener);
}

void send_datagram(size_t number)
{
	char *data = (char *)pattern_at(number * 100);
	struct tw_message message = { { data, 100, 100, NULL },
				      .addr = near.addr,
				      .port = tw_be16(OWN_PORT) };

	CHECK(tw_send(play.outbox, &message) == 100);
}

void datagrams_waiting(void)
{
	play.inbox = rig_bind(&near, OWN_PORT);
	play.outbox = rig_bind(&far, OWN_PORT);
	rig_settle();
	send_datagram(0);
	rig_settle();
	send_datagram(1);
}

void cut_off(void)
{
	connected();
	play.to_lose = UINT64_MAX;
	write_bytes(300);
}

void card_silent(void)
{
	writing();
	rig_settle();
	near.no_reports = true;
}

static struct {
	uint8_t frames[2][RIG_FRAME_BYTES];
	size_t bytes[2], count;
} unreflected;

static void send_nowhere(struct node *node, const struct tw_ate_record *record)
{
	size_t at = unreflected.count++;

	unreflected.bytes[at] =
		engine_build(node, record->id, engine_payload(record), unreflected.frames[at]);
}

/* Two segments are lost on the cable, and their reflections come in the wrong order. */
void reflections_swapped(void)
{
	connected();
	near.engine = send_nowhere;
	unreflected.count = 0;
	write_bytes(100);
	write_bytes(120);
	near.engine = engine_send;
	for (size_t i = unreflected.count; i--;)
		rig_reflect(&near, unreflected.frames[i], unreflected.bytes[i]);
}

/* Acts. */

void write_one_segment(void)
{
	write_bytes(400);
}

void write_three_segments(void)
{
	write_bytes(1200);
}

void echo(void)
{
	read_bytes(60);
	write_bytes(60);
}

void read_across_chunks(void)
{
	run();
	read_bytes(300);
	run();
}

void dial(void)
{
	play.mine = rig_connect(&near, 999, PORT);
}

void begin_listening(void)
{
	play.own_listener = rig_listen(&near, OWN_PORT, 8);
}
