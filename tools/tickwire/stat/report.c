// SPDX-License-Identifier: MIT
#include "report.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "fallback.h"

static void put_endpoint(json_object *object, const char *name, struct tw_addr addr, __be16 port)
{
	char address[INET_ADDRSTRLEN], text[sizeof(address) + sizeof(":65535")];

	inet_ntop(AF_INET, &addr.v4, address, sizeof(address));
	snprintf(text, sizeof(text), "%s:%u", address, ntohs(port));
	put_word(object, name, text);
}

static void put_interface(json_object *object, const struct tw_stack *stack, unsigned int port)
{
	const struct tw_board_port *board = &tw_board(stack)->port[port % TW_MAX_PORTS];

	put_name(object, "interface", board->name, sizeof(board->name));
}

static json_object *report_tcp(const struct tw_tcp *tcp)
{
	json_object *object = json_object_new_object();
	struct tw_tcp_stats stats;

	tw_tcp_stats(tcp, &stats);
	put(object, "bytes_sent", stats.bytes_sent);
	put(object, "bytes_acked", stats.bytes_acked);
	put(object, "bytes_received", stats.bytes_received);
	put(object, "retransmits", stats.retransmits);
	put(object, "mss", stats.mss);
	put(object, "rtt_us", stats.rtt);
	put(object, "rto_us", stats.rto);
	put(object, "cwnd", stats.cwnd);
	put(object, "send_window", stats.send_window);
	put(object, "receive_window", stats.receive_window);
	put(object, "ssthresh", stats.ssthresh);
	put(object, "sacked", stats.sacked);
	put(object, "lost", stats.lost);
	put(object, "send_buffer", stats.send_buffer);
	put(object, "receive_buffer", stats.receive_buffer);
	put_word(object, "congestion", stats.cubic ? "cubic" : "reno");
	put_flag(object, "timestamps", stats.timestamps);
	put_flag(object, "sack", stats.sack);
	put_flag(object, "ecn", stats.ecn);
	return object;
}

static json_object *report_ate(const struct tw_stack *stack, const struct tw_sock *sock)
{
	static const char *const phases[] = { "handshake", "live", "draining", "stopping" };
	unsigned int port = sock->shared.ate_port % TW_MAX_PORTS;
	unsigned int id = (uint16_t)sock->shared.ate_id % TW_ATE_IDS;
	const struct tw_ate *ate = &stack->ates[port][id];
	json_object *object = json_object_new_object();
	uint64_t software = tw_load(ate->host_bytes);
	struct tw_tcp_stats stats;

	tw_tcp_stats(&sock->tcp, &stats);
	put(object, "id", id);
	put_interface(object, stack, port);
	put_word(object, "phase", phases[ate->phase % TW_COUNT(phases)]);
	put(object, "next_seq", tw_tcp_next_seq(&sock->tcp));
	put(object, "seq_limit", ate->engine.limit);
	put(object, "window", stats.send_window);
	put(object, "hardware_bytes", stats.bytes_sent - tw_min(software, stats.bytes_sent));
	put(object, "software_bytes", software);
	put(object, "retransmits", stats.retransmits);
	return object;
}

static const char *state_name(const struct tw_sock *sock)
{
	if (sock->role == TW_ROLE_LISTENER)
		return "LISTEN";
	if (sock->role == TW_ROLE_DATAGRAM)
		return sock->tuple.remote_port ? "CONNECTED" : "BOUND";
	if (tw_tcp_state(&sock->tcp) > TW_TCP_TIME_WAIT)
		return "UNKNOWN";
	return tw_tcp_state_name(tw_tcp_state(&sock->tcp));
}

static json_object *report_socket(const struct tw_stack *stack, const struct tw_sock *sock)
{
	size_t queued = tw_stream_length(&sock->shared.rx);
	json_object *object = json_object_new_object();

	put_word(object, "protocol", sock->role == TW_ROLE_DATAGRAM ? "udp" : "tcp");
	put_word(object, "state", state_name(sock));
	put_endpoint(object, "local", sock->tuple.local, sock->tuple.local_port);
	put_endpoint(object, "remote", sock->tuple.remote, sock->tuple.remote_port);
	put(object, "recv_q",
	    sock->role == TW_ROLE_LISTENER ? queued / sizeof(struct tw_arrival) : queued);
	put(object, "send_q", sock->shared.unacked);
	put_part(object, "pids", json_object_new_array());
	if (sock->role == TW_ROLE_CONNECTION)
		json_object_object_add(object, "tcp", report_tcp(&sock->tcp));
	if (sock->role == TW_ROLE_DATAGRAM) {
		put_flag(object, "linux_receives", sock->shared.notices & TW_NOTICE_UNCLAIMED);
		put_flag(object, "linux_sends", sock->shared.options.flags & TW_OPTION_LINUX_TX);
	}
	if (sock->has_ate)
		json_object_object_add(object, "ate", report_ate(stack, sock));
	return object;
}

static json_object *report_sockets(const struct tw_stack *stack)
{
	uint32_t last = tw_min(tw_load(stack->high_water), TW_MAX_SOCKETS - 1U);
	json_object *sockets = json_object_new_array();

	for (uint32_t index = 1; index <= last; index++) {
		/* A copy holds still between a check and its use. */
		struct tw_sock sock = *tw_sock_at(stack, index);

		if (sock.role >= TW_ROLE_CONNECTION && sock.role <= TW_ROLE_DATAGRAM)
			json_object_array_add(sockets, report_socket(stack, &sock));
	}
	return sockets;
}

static json_object *report_ring(const struct tw_stack *stack, unsigned int port, bool own,
				bool main)
{
	const struct tw_own_ring *ring = &stack->arena.rings[port];
	enum tw_fallback usual = own ? TW_FALLBACK_OTHER_SOCKETS : TW_FALLBACK_NO_GROUP;
	const char *why = main ? fallback_text(tw_load(ring->fallback) ?: usual) : NULL;
	json_object *object = json_object_new_object();

	put_interface(object, stack, port);
	put(object, "ring", own ? ring->number + 1ULL : 0);
	json_object_object_add(object, "fallback", why ? json_object_new_string(why) : NULL);
	put(object, "frames_of_others", ring->frames_of_others);
	return object;
}

/* What the stack reads, which is not always what it has been given yet. */
static json_object *report_rings(const struct tw_stack *stack)
{
	json_object *rings = json_object_new_array();
	uint32_t polled = tw_load(stack->polled);

	for (unsigned int port = 0; port < TW_MAX_PORTS; port++) {
		bool own = polled >> TW_OWN_LANE(port) & 1, main = polled >> port & 1;

		if (own || main)
			json_object_array_add(rings, report_ring(stack, port, own, main));
	}
	return rings;
}

static json_object *report_counters(const struct tw_stack *stack)
{
	const struct tw_backlog *backlog = tw_stack_at(stack, TW_MAP_BACKLOG);
	json_object *object = json_object_new_object();

#define X(name) put(object, #name, stack->counters.name);
	TW_STACK_COUNTERS(X)
#undef X
	put(object, "drop_backlog_full", backlog->overflows);
#define X(constant, name) put(object, "drop_" #name, stack->refusals[TW_REFUSED_##constant]);
	TW_REFUSALS(X)
#undef X
#define X(name) put(object, "tcp_" #name, stack->tcp_counters.name);
	TW_TCP_COUNTERS(X)
#undef X
	return object;
}

json_object *report_stack(const struct stack_entry *entry, const struct tw_stack *stack)
{
	json_object *object = json_object_new_object();

	put(object, "id", entry->id);
	put(object, "pid", entry->pid);
	put_name(object, "program", entry->program, SIZE_MAX);
	put(object, "uid", entry->uid);
	put(object, "keeper_pid", entry->keeper_pid);
	put_flag(object, "dead", tw_stack_dead(stack));
	put(object, "buffer_bytes",
	    (uint64_t)(stack->pool.high_water - stack->pool.free_count) * TW_CHUNK_BYTES);
	json_object_object_add(object, "rings", report_rings(stack));
	json_object_object_add(object, "sockets", report_sockets(stack));
	json_object_object_add(object, "counters", report_counters(stack));
	return object;
}
