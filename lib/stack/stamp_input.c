// SPDX-License-Identifier: MIT
/* When frames came. */
#include <time.h>

#include "stack/stamp.h"

uint64_t tw_stamp_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * TW_NS_PER_SECOND + now.tv_nsec;
}

/* As on Linux, the software's time is when the host first saw the frame. */
struct tw_stamp tw_stamp_frame(const struct tw_stack *stack, const struct tw_frame *frame)
{
	const struct tw_backlog *backlog = tw_stack_at(stack, TW_MAP_BACKLOG);

	if (!frame->ring && backlog->stamps[frame->slots - backlog->slots].software)
		return backlog->stamps[frame->slots - backlog->slots];
	return (struct tw_stamp){
		tw_stamp_now(),
		tw_port_clock_ns(&tw_board(stack)->port[tw_frame_port(frame)].clock,
				 stack->frame_tick),
	};
}

struct tw_stamp tw_stamp_arrival(const struct tw_stack *stack, const struct tw_frame *frame)
{
	struct tw_stamp stamp = tw_stamp_frame(stack, frame);

	if (!tw_load(tw_board(stack)->port[tw_frame_port(frame)].clock.stamps_rx))
		stamp.hardware = 0;
	return stamp;
}

/* The newest run takes a later stamp if it got no bytes, or if the oldest is still to be read. */
static bool joins_newest(const struct tw_sock *sock, uint64_t count)
{
	const struct tw_stamp_run *runs = tw_stamp_runs(sock);

	if (count && runs[(count - 1) % TW_STAMP_RUNS].start == sock->shared.rx.tail)
		return true;
	return count >= TW_STAMP_RUNS &&
	       runs[(count + 1) % TW_STAMP_RUNS].start > tw_stream_head(&sock->shared.rx);
}

static void begin_run(struct tw_sock *sock, struct tw_stamp stamp)
{
	struct tw_stamp_run *runs = tw_stamp_runs(sock);
	uint64_t count = sock->shared.stamp_runs;

	if (joins_newest(sock, count)) {
		runs[(count - 1) % TW_STAMP_RUNS].stamp = stamp;
		return;
	}
	runs[count % TW_STAMP_RUNS] = (struct tw_stamp_run){ sock->shared.rx.tail, stamp };
	tw_store_release(sock->shared.stamp_runs, count + 1);
}

void tw_stamp_segment(struct tw_sock *sock, const struct tw_frame *frame)
{
	begin_run(sock, tw_stamp_arrival(tw_stack_of(sock), frame));
}

void tw_stamp_no_more(struct tw_sock *sock)
{
	begin_run(sock, (struct tw_stamp){ 0 });
}
