// SPDX-License-Identifier: MIT
/* The steps that scenes and endings are made of. */
#include "play.h"

#include <inttypes.h>

#include "../audit.h"

struct play play;
uint8_t heard[PATTERN_RUN];

void check(bool holds, const char *what)
{
	if (!holds)
		fail_msg("%s, dying at point %" PRIu64 " with sequel %d: not so: %s",
			 play.scene->name, play.point, play.sequel, what);
}

void check_stacks(void)
{
	const char *fault = audit(&near) ?: audit(&far);

	check(!fault, fault);
}

void lossy(struct node *from, const uint8_t *frame, size_t bytes)
{
	if (!(play.to_lose & 1))
		rig_receive(from->peer, frame, bytes);
	play.to_lose >>= 1;
}

void keep(void)
{
	tw_stack_keep(near.stack);
}

/* The program's turn, which unlike the keeper's is not marked in the arena. */
void run(void)
{
	tw_stack_catch_up(near.stack);
}

void write_bytes(size_t bytes)
{
	play.written.most += bytes;
	CHECK(rig_send(play.mine, pattern_at(play.written.sure), bytes) == (ssize_t)bytes);
	play.written.sure += bytes;
}

void read_bytes(size_t bytes)
{
	play.read.most += bytes;
	CHECK(rig_recv(play.mine, heard, bytes) == (ssize_t)bytes);
	CHECK(pattern_matches(heard, THEIRS + play.read.sure, bytes));
	play.read.sure += bytes;
}

void peer_writes(size_t bytes)
{
	CHECK(rig_send(play.theirs, pattern_at(THEIRS + play.sent_by_peer), bytes) ==
	      (ssize_t)bytes);
	play.sent_by_peer += bytes;
}

/* Reads to the end of the stream, into `heard`. */
size_t drain(struct tw_handle handle)
{
	uint64_t until = rig_now + PATIENCE;
	size_t total = 0;

	for (uint64_t pause = 100;;) {
		ssize_t bytes = rig_recv(handle, heard + total, sizeof(heard) - total);

		if (bytes == TW_ASK_KERNEL)
			return total;
		if (bytes > 0) {
			total += bytes;
			continue;
		}
		CHECK(bytes == -EAGAIN && rig_now < until);
		rig_pass(pause *= 2);
		check_stacks();
	}
}

struct tw_handle await_arrival(struct tw_handle at)
{
	uint64_t until = rig_now + PATIENCE;
	struct tw_handle made;

	for (uint64_t pause = 100; !(made = rig_accept(at)).sock; rig_pass(pause *= 2))
		CHECK(rig_now < until);
	return made;
}
