// SPDX-License-Identifier: MIT
/* When the program's writes were queued, left and were acknowledged. */
#include "port/departure.h"
#include "stack/ate.h"
#include "stack/stamp.h"

#define MARKS 64

/* The end of a write. An engine's place in the stream is known only once it has left. */
struct mark {
	uint32_t written;
	uint32_t seq;
};

/* Marks before `acked` are finished with, and those from `left` on have yet to leave. */
struct marks {
	uint32_t acked, left, count;
	uint32_t first_id; /* the program's count of bytes at which ids start */
	struct mark list[MARKS];
};

_Static_assert(TW_STAMP_RUNS * sizeof(struct tw_stamp_run) + sizeof(struct marks) <=
		       TW_STAMPS_BYTES,
	       "they follow the runs");

static struct marks *marks_of(const struct tw_sock *sock)
{
	return (struct marks *)(tw_stamp_runs(sock) + TW_STAMP_RUNS);
}

/* Bytes that user logic sends are not the program's. */
static uint32_t written(const struct tw_sock *sock)
{
	if (!sock->has_ate)
		return sock->tcp.tx.tail;
	return tw_ate_of(sock)->host_bytes +
	       tw_ate_staged_since(sock, tw_ate_of(sock)->staged.head);
}

void tw_stamps_follow(struct tw_sock *sock)
{
	uint32_t wanted = tw_stamps_wanted(sock);
	struct marks *marks = marks_of(sock);

	if (!(wanted & TW_STAMP_RX) && (sock->stamping & TW_STAMP_RX))
		tw_stamp_no_more(sock);
	if ((wanted & TW_STAMP_TX) && !(sock->stamping & TW_STAMP_TX))
		marks->acked = marks->left = marks->count = 0;
	if ((wanted & TW_STAMP_ID) && !(sock->stamping & TW_STAMP_ID)) {
		marks->first_id = written(sock);
		if (!(wanted & TW_STAMP_ID_UNSENT) && !sock->has_ate)
			marks->first_id -= tw_tcp_queued(&sock->tcp);
	}
	sock->stamping = wanted;
}

static void report(struct tw_sock *sock, uint32_t kinds, uint32_t key, struct tw_stamp stamp)
{
	kinds &= tw_stamps_wanted(sock);
	if (!kinds)
		return;
	tw_stack_of(sock)->arena.call.report = (struct tw_stamp_report){ stamp, kinds, key };
	tw_call_about(sock, TW_CALL_STAMP);
}

static void report_mark(struct tw_sock *sock, uint32_t kinds, uint32_t index, struct tw_stamp stamp)
{
	const struct marks *marks = marks_of(sock);

	report(sock, kinds, marks->list[index % MARKS].written - 1 - marks->first_id, stamp);
}

static const struct tw_board_port *port_of(const struct tw_sock *sock, unsigned int port)
{
	return &tw_board(tw_stack_of(sock))->port[port];
}

static bool card_stamps(const struct tw_sock *sock, unsigned int port)
{
	return (tw_stamps_wanted(sock) & TW_STAMP_TX_HARDWARE) &&
	       tw_load(port_of(sock, port)->clock.stamps_tx);
}

/* Linux gives the software's stamp only if the card is not to make one, or both are wanted. */
static uint32_t kinds_of(const struct tw_sock *sock, struct tw_departure departure)
{
	if (!departure.by_card)
		return TW_STAMP_TX_SOFTWARE;
	tw_stack_of(sock)->counters.stamps_missed += !departure.stamp.hardware;
	return (departure.stamp.hardware ? TW_STAMP_TX_HARDWARE : 0) |
	       (tw_stamps_wanted(sock) & TW_STAMP_TX_BOTH ? TW_STAMP_TX_SOFTWARE : 0);
}

struct tw_departure tw_stamp_leaving(struct tw_sock *sock)
{
	struct tw_stack *stack = tw_stack_of(sock);
	unsigned int port = sock->hop.port;
	struct tw_departure departure = {
		.by_card = sock->hop.state == TW_HOP_READY && card_stamps(sock, port),
	};

	if (departure.by_card)
		departure.sent = tw_departure_begin(&stack->senders[port].tx, tw_port(stack, port),
						    port_of(sock, port)->number);
	departure.stamp.software = tw_stamp_now();
	return departure;
}

static void ask_card(struct tw_sock *sock, struct tw_departure *departure)
{
	struct tw_stack *stack = tw_stack_of(sock);
	unsigned int port = sock->hop.port;
	uint32_t tick;

	if (departure->by_card &&
	    tw_departure_end(&stack->senders[port].tx, tw_port(stack, port),
			     port_of(sock, port)->number, departure->sent, &tick))
		departure->stamp.hardware = tw_port_clock_ns(&port_of(sock, port)->clock, tick);
}

/* One report for all kinds, since the module gives each report a new id. */
void tw_stamp_datagram_left(struct tw_sock *sock, struct tw_departure departure)
{
	ask_card(sock, &departure);
	tw_stack_of(sock)->arena.call.report = (struct tw_stamp_report){
		departure.stamp,
		(TW_STAMP_TX_SCHED | kinds_of(sock, departure)) & tw_stamps_wanted(sock),
		0,
	};
	tw_call_about(sock, TW_CALL_STAMP);
}

/* With no room, this write takes the place of the one before, as when Linux merges two. */
void tw_stamp_write(struct tw_sock *sock)
{
	struct marks *marks = marks_of(sock);

	if (marks->count - marks->acked >= MARKS) {
		tw_stack_of(sock)->counters.stamps_missed++;
		marks->left -= marks->left == marks->count;
		marks->count--;
	}
	marks->list[marks->count % MARKS] = (struct mark){ written(sock), sock->tcp.snd_end };
	tw_in_order();
	marks->count++;
}

bool tw_stamp_due(const struct tw_sock *sock, uint32_t seq)
{
	const struct marks *marks = marks_of(sock);

	return !sock->has_ate && marks->left != marks->count &&
	       !tw_seq_before(seq, marks->list[marks->left % MARKS].seq);
}

/* Nothing queues between the stack and the card, so a segment is scheduled as it is sent. */
static void report_left(struct tw_sock *sock, struct tw_departure departure)
{
	report_mark(sock, TW_STAMP_TX_SCHED | kinds_of(sock, departure), marks_of(sock)->left++,
		    departure.stamp);
}

void tw_stamp_segment_left(struct tw_sock *sock, uint32_t seq, struct tw_departure departure)
{
	ask_card(sock, &departure);
	while (tw_stamp_due(sock, seq))
		report_left(sock, departure);
}

void tw_stamp_reflected(struct tw_sock *sock, uint32_t seq, const struct tw_frame *frame)
{
	struct tw_departure departure = { .by_card = card_stamps(sock, sock->shared.ate_port) };
	struct marks *marks = marks_of(sock);

	departure.stamp = frame ? tw_stamp_frame(tw_stack_of(sock), frame)
				: (struct tw_stamp){ .software = tw_stamp_now() };
	while (marks->left != marks->count &&
	       !tw_seq_before(tw_ate_of(sock)->host_bytes,
			      marks->list[marks->left % MARKS].written)) {
		marks->list[marks->left % MARKS].seq = seq;
		report_left(sock, departure);
	}
}

void tw_stamp_write_late(struct tw_sock *sock)
{
	uint32_t seq = tw_tcp_next_seq(&sock->tcp);

	tw_stamp_write(sock);
	if (sock->has_ate)
		tw_stamp_reflected(sock, seq, NULL);
	else
		tw_stamp_segment_left(sock, seq,
				      (struct tw_departure){ .stamp.software = tw_stamp_now() });
}

void tw_stamp_acknowledged(struct tw_sock *sock)
{
	struct marks *marks = marks_of(sock);

	if (!(sock->stamping & TW_STAMP_TX_ACK))
		marks->acked = marks->left;
	while (marks->acked != marks->left &&
	       !tw_seq_before(sock->tcp.snd_una, marks->list[marks->acked % MARKS].seq))
		report_mark(sock, TW_STAMP_TX_ACK, marks->acked++,
			    (struct tw_stamp){ .software = tw_stamp_now() });
}
