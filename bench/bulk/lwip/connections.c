// SPDX-License-Identifier: MIT
/* Client and server are two interfaces of the one stack, at the ends of a cable. */
#include <lwip/etharp.h>
#include <lwip/priv/tcp_priv.h>

#include "../exchange.h"
#include "subject.h"

struct call {
	uint8_t kind;
	bool answered;
};

static struct port client, server;
static struct call calls[MAX_OPEN];
static unsigned int finished;

static void failed(void *argument, err_t error)
{
	(void)argument;
	must(error, "a connection");
}

/* lwIP sends what a callback wrote when that returns, with the ACK and FIN in the same segment. */
static err_t serve(void *argument, struct tcp_pcb *connection, struct pbuf *data, err_t error)
{
	const void *answer;

	(void)argument;
	if (error || !data)
		errx(1, "a connection ended before its request");
	answer = exchange_answer(data->payload, data->len);
	tcp_recved(connection, data->len);
	pbuf_free(data);
	must(tcp_write(connection, answer, EXCHANGE_BYTES, 0), "tcp_write");
	tcp_recv(connection, NULL);
	must(tcp_close(connection), "tcp_close");
	return ERR_OK;
}

static err_t accepted(void *argument, struct tcp_pcb *connection, err_t error)
{
	(void)argument;
	must(error, "accepting");
	tcp_nagle_disable(connection);
	tcp_recv(connection, serve);
	tcp_err(connection, failed);
	return ERR_OK;
}

static err_t hear(void *argument, struct tcp_pcb *connection, struct pbuf *data, err_t error)
{
	struct call *call = argument;

	if (error || call->answered != !data)
		errx(1, "a connection did not bring one answer and then its end");
	if (data) {
		exchange_check(call->kind, data->payload, data->len);
		call->answered = true;
		tcp_recved(connection, data->len);
		pbuf_free(data);
		return ERR_OK;
	}
	finished++;
	tcp_err(connection, NULL);
	must(tcp_close(connection), "tcp_close");
	return ERR_OK;
}

static err_t connected(void *argument, struct tcp_pcb *connection, err_t error)
{
	const struct call *call = argument;

	must(error, "connecting");
	must(tcp_write(connection, exchange_request(call->kind), EXCHANGE_BYTES, 0), "tcp_write");
	return ERR_OK;
}

static struct tcp_pcb *open_on(const struct port *port)
{
	struct tcp_pcb *connection = tcp_new();

	if (!connection)
		errx(1, "lwIP is out of memory");
	tcp_bind_netif(connection, &port->netif);
	return connection;
}

static void dial(struct call *call, uint8_t kind)
{
	struct tcp_pcb *connection = open_on(&client);

	*call = (struct call){ .kind = kind };
	tcp_nagle_disable(connection);
	tcp_arg(connection, call);
	tcp_recv(connection, hear);
	tcp_err(connection, failed);
	must(tcp_connect(connection, &server.netif.ip_addr, EXCHANGE_PORT, connected),
	     "tcp_connect");
}

/*
 * lwIP searches a list of every connection in TIME-WAIT at each connect and each SYN, and this
 * build does not bound it. One with a small pool would drop them early too. No reset is sent.
 */
static void forget_time_wait(void)
{
	while (tcp_tw_pcbs)
		tcp_abort(tcp_tw_pcbs);
}

static void wave(void *state)
{
	static uint8_t first_kind;
	unsigned int turns = 0;

	(void)state;
	first_kind++;
	finished = 0;
	for (unsigned int i = 0; i < settings.open; i++)
		dial(&calls[i], first_kind + i);
	while (finished < settings.open) {
		port_poll(&server);
		forget_time_wait();
		port_poll(&client);
		harness_spin(&turns);
	}
}

static void *start(void)
{
	struct tcp_pcb *listener;

	cable_start(&client.in, 0);
	cable_start(&server.in, 0);
	port_start(&client, GATEWAY_ADDRESS, probe_mac, &server.in);
	port_start(&server, SUBJECT_ADDRESS, subject_mac, &client.in);
	listener = open_on(&server);
	must(tcp_bind(listener, &server.netif.ip_addr, EXCHANGE_PORT), "tcp_bind");
	listener = tcp_listen(listener);
	if (!listener)
		errx(1, "lwIP cannot listen");
	tcp_bind_netif(listener, &server.netif);
	tcp_accept(listener, accepted);
	/* Only a few SYNs could wait for ARP. */
	must(etharp_request(&client.netif, netif_ip4_addr(&server.netif)), "etharp_request");
	port_poll(&server);
	port_poll(&client);
	return NULL;
}

static unsigned int run(void *state)
{
	return exchange_round(wave, state);
}

static void report(void *state, uint64_t units)
{
	(void)state;
	harness_figure("frames", (double)(client.in.carried + server.in.carried) / (double)units);
}

const struct work connections_work = { "connections", start, .run = run, .report = report };
