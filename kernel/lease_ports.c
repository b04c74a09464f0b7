// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeping a claim's ports from Linux and from the preload's stacks, which take theirs from Linux.
 * Each port has a socket that is bound to it and does nothing else, so bind() has its usual rules.
 */
#include <linux/net.h>
#include <linux/sched/signal.h>
#include <net/ip.h>

#include "lease.h"

struct tw_reservation {
	unsigned int users;
	unsigned int count;
	struct socket *sockets[];
};

static void tw_reservation_empty(struct tw_reservation *reservation)
{
	while (reservation->count) {
		sock_release(reservation->sockets[--reservation->count]);
		cond_resched();
	}
}

/* Returns the port. The socket counts as the caller's, for privileges and for its memory. */
static int tw_reservation_add(struct tw_reservation *reservation, struct net *net,
			      const struct tw_raw_claim *what, u16 port)
{
	struct sockaddr_in name = { AF_INET, htons(port), { what->address } };
	int type = what->protocol == TW_PROTO_TCP ? SOCK_STREAM : SOCK_DGRAM;
	struct socket *socket;
	int err = __sock_create(net, AF_INET, type, what->protocol, &socket, false);

	if (err)
		return err;
	reservation->sockets[reservation->count++] = socket;
	/* Fragmented and local datagrams still come to it, and nobody reads them. */
	sock_set_rcvbuf(socket->sk, 0);
	err = kernel_bind(socket, (struct sockaddr *)&name, sizeof(name));
	return err ?: inet_sk(socket->sk)->inet_num;
}

static int tw_reserve_block_at(struct tw_reservation *reservation, struct net *net,
			       const struct tw_raw_claim *what, int first)
{
	for (int port = first; port < first + TW_RAW_BLOCK_PORTS; port++) {
		int result = inet_is_local_reserved_port(net, port) ||
					     inet_port_requires_bind_service(net, port)
				     ? -EADDRINUSE
				     : tw_reservation_add(reservation, net, what, port);

		if (result < 0) {
			tw_reservation_empty(reservation);
			return result;
		}
		cond_resched();
	}
	return first;
}

/* From the top, since servers favour low ports. Linux needs its own range, so that comes last. */
static int tw_reserve_block(struct tw_reservation *reservation, struct net *net,
			    const struct tw_raw_claim *what)
{
	int low, high, result = -EADDRINUSE;

	inet_get_local_port_range(net, &low, &high);
	for (int in_range = 0; in_range <= 1; in_range++) {
		for (int first = U16_MAX + 1 - TW_RAW_BLOCK_PORTS; first && result == -EADDRINUSE;
		     first -= TW_RAW_BLOCK_PORTS) {
			if (fatal_signal_pending(current))
				return -EINTR;
			if (in_range == (first <= high && first + TW_RAW_BLOCK_PORTS > low))
				result = tw_reserve_block_at(reservation, net, what, first);
		}
	}
	return result;
}

/* Sets the port of a claim that leaves the choice to us. */
struct tw_reservation *tw_reserve(struct net *net, struct tw_raw_claim *what)
{
	bool block = what->kind == TW_RAW_CLAIM_BLOCK;
	struct tw_reservation *reservation;
	int port;

	reservation = kvzalloc(struct_size(reservation, sockets, block ? TW_RAW_BLOCK_PORTS : 1),
			       GFP_KERNEL_ACCOUNT);
	if (!reservation)
		return ERR_PTR(-ENOMEM);
	reservation->users = 1;
	port = block ? tw_reserve_block(reservation, net, what)
		     : tw_reservation_add(reservation, net, what, ntohs(what->port));
	if (port < 0) {
		tw_reservation_put(reservation);
		return ERR_PTR(port);
	}
	what->port = htons(port);
	return reservation;
}

/* Another share of the same port needs the same privilege as the first. */
int tw_reservation_join(struct tw_reservation *reservation, struct net *net, __be16 port)
{
	if (inet_port_requires_bind_service(net, ntohs(port)) &&
	    !ns_capable(net->user_ns, CAP_NET_BIND_SERVICE))
		return -EACCES;
	reservation->users++;
	return 0;
}

void tw_reservation_put(struct tw_reservation *reservation)
{
	if (!reservation || --reservation->users)
		return;
	tw_reservation_empty(reservation);
	kvfree(reservation);
}
