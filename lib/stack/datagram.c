// SPDX-License-Identifier: MIT
#include "stack/datagram.h"

#include <errno.h>

#include "stack/group.h"
#include "stack/hop.h"
#include "stack/stamp.h"
#include "stack/table.h"
#include "udp/udp.h"

void tw_datagram_update(struct tw_sock *sock)
{
	struct tw_stack *stack = tw_stack_of(sock);
	struct tw_pool pool = tw_pool_of(stack);
	uint32_t notices = tw_sock_notices(sock);
	struct tw_tuple tuple = sock->shared.tuple;

	tw_sock_touch(sock);
	if (notices & TW_NOTICE_RELEASED) {
		tw_group_remove(sock);
		tw_sock_finish(sock);
		return;
	}
	if (!tw_tuple_equal(&tuple, &sock->tuple)) {
		tw_table_remove(sock);
		tw_group_remove(sock);
		sock->tuple = tuple;
		tw_hop_forget(sock);
	}
	sock->protocol = TW_PROTO_UDP;
	if (!tuple.local_port)
		tw_table_remove(sock);
	else
		tw_table_add(sock);
	tw_group_follow(sock);
	tw_stack_use_ports(stack, tw_sock_bound_ports(sock));
	tw_stream_trim(&pool, &sock->shared.rx, false);
	tw_sock_publish(sock, TW_STATE_WRITABLE);
}

void tw_datagram_input(struct tw_sock *sock, const struct tw_packet *packet,
		       const struct tw_frame *frame)
{
	struct tw_stack *stack = tw_stack_of(sock);
	struct tw_pool pool = tw_pool_of(stack);
	const struct tw_datagram datagram = {
		packet->udp.length,   packet->tuple.remote,
		packet->tuple.local,  packet->tuple.remote_port,
		tw_frame_port(frame), !!(tw_stamps_wanted(sock) & TW_STAMP_RX)
	};
	struct tw_stamp stamp = { 0 };
	int error;

	if (datagram.stamped)
		stamp = tw_stamp_arrival(stack, frame);
	tw_sock_touch(sock);
	error = tw_udp_enqueue(&pool, &sock->shared.rx, tw_load(sock->shared.options.rcvbuf),
			       &datagram, packet->udp.data, &stamp);
	if (error == -ENOSPC) {
		stack->counters.drop_udp_queue_full++;
	} else if (error) {
		stack->counters.drop_udp_no_memory++;
	} else {
		stack->counters.datagrams_in++;
		sock->news |= TW_NEWS_DATA;
		tw_sock_defer(sock);
	}
}

ssize_t tw_datagram_read(struct tw_sock *sock, struct tw_message *message)
{
	struct tw_pool pool = tw_pool_of(tw_stack_of(sock));
	struct tw_stream *queue = &sock->shared.rx;
	struct tw_datagram datagram;
	uint64_t position;

	tw_sock_touch(sock);
	while (tw_udp_first(&pool, queue, &position, &datagram)) {
		struct tw_cursor data = message->data;
		size_t bytes = tw_min((size_t)datagram.bytes, data.left);

		tw_cursor_fill(&data, &pool, queue, position + sizeof(datagram), bytes);
		message->stamp = tw_udp_stamp(&pool, queue, position, &datagram);
		if (!tw_udp_finish(queue, position, &datagram, message->flags & MSG_PEEK))
			continue;
		tw_sock_defer(sock);
		message->addr = datagram.from;
		message->port = datagram.from_port;
		message->truncated = bytes < datagram.bytes;
		return (ssize_t)bytes;
	}
	return -EAGAIN;
}
