// SPDX-License-Identifier: MIT
#include "audit.h"

#include "tcp/scoreboard.h"

static const char *audit_scoreboard(struct tw_tcp *tcp, const struct tw_pool *pool)
{
	const struct tw_tcp_burst *bursts = tw_bursts(tcp, &(struct tw_tcp_io){ .pool = pool });
	const struct tw_tcp_scoreboard *board = &tcp->scoreboard;
	size_t slots = board->chunk ? TW_CHUNK_BYTES / sizeof(*bursts) : TW_COUNT(board->few);
	uint32_t seq = tcp->snd_una, sacked = 0, lost = 0;

	if (board->count > TW_TCP_BURSTS || (size_t)board->first + board->count > slots)
		return "the scoreboard has outgrown its room";
	for (size_t i = 0; i < board->count; seq = bursts[i++].end) {
		if (!tw_seq_after(bursts[i].end, seq))
			return "a burst is empty or out of order";
		sacked += bursts[i].stamp & TW_SACKED ? bursts[i].end - seq : 0;
		lost += bursts[i].stamp & TW_LOST ? bursts[i].end - seq : 0;
	}
	if (seq != tcp->snd_nxt)
		return "the scoreboard does not cover what is in flight";
	return sacked == board->sacked && lost == board->lost ? NULL
							      : "the scoreboard's totals are wrong";
}

static const char *audit_connection(struct tw_sock *sock, const struct tw_pool *pool)
{
	struct tw_tcp *tcp = &sock->tcp;
	uint64_t deadline = tw_tcp_deadline(tcp);

	if (sock->flow_over)
		return NULL;
	if (tw_seq_after(tcp->snd_una, tcp->snd_nxt) || tw_seq_after(tcp->rcv_nxt, tcp->rcv_edge))
		return "the sequence numbers have crossed";
	if (deadline == TW_TCP_NEVER && (tw_tcp_flight(tcp) || tw_tcp_queued(tcp)))
		return "it has something to send, and no timer";
	if (deadline != TW_TCP_NEVER && (!sock->heap_at || sock->timer_at > deadline))
		return "the stack will miss a connection's deadline";
	return tcp->sack && tw_tcp_synchronized(tcp) ? audit_scoreboard(tcp, pool) : NULL;
}

/* By the marks with which the pool is rebuilt after a death, which are thereby checked too. */
static const char *audit_chunks(const struct tw_pool *pool)
{
	const struct tw_pool_state *state = pool->state;
	uint32_t owned = 0;

	for (uint32_t chunk = 1; chunk <= state->high_water; chunk++)
		owned += state->kept[chunk / 64] >> chunk % 64 & 1;
	for (uint32_t i = 0; i < state->free_count; i++)
		if (state->kept[state->free[i] / 64] >> state->free[i] % 64 & 1)
			return "a chunk is both free and owned";
	return owned == tw_pool_used(pool) ? NULL : "a chunk is neither free nor owned";
}

const char *audit(const struct node *node)
{
	struct tw_pool pool = tw_pool_of(node->stack);
	const char *fault = NULL;

	memset(pool.state->kept, 0, (pool.state->high_water / 64 + 1) * sizeof(uint64_t));
	for (uint32_t index = 1; index <= node->stack->high_water && !fault; index++) {
		struct tw_sock *sock = tw_sock_at(node->stack, index);

		if (sock->role != TW_ROLE_FREE)
			tw_stream_keep(&pool, &sock->shared.rx);
		if (sock->role == TW_ROLE_CONNECTION) {
			tw_tcp_keep(&sock->tcp, &pool);
			fault = audit_connection(sock, &pool);
		}
	}
	return fault ?: audit_chunks(&pool);
}
