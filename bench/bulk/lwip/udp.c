// SPDX-License-Identifier: MIT
#include <lwip/etharp.h>
#include <lwip/udp.h>
#include <string.h>

#include "../datagrams.h"
#include "subject.h"

static struct port port;
static struct cable out;
static struct datagrams traffic;
static struct udp_pcb *endpoint;
static struct iovec received[BURST];
static unsigned int done;

/* The answer's headers take the place of the request's, with no copy and no allocation. */
static void echo(void *argument, struct udp_pcb *pcb, struct pbuf *data, const ip_addr_t *host,
		 u16_t host_port)
{
	(void)argument;
	must(udp_sendto(pcb, data, host, host_port), "udp_sendto");
	pbuf_free(data);
	done++;
}

static void note(void *argument, struct udp_pcb *pcb, struct pbuf *data, const ip_addr_t *host,
		 u16_t host_port)
{
	(void)argument, (void)pcb, (void)host, (void)host_port;
	received[done++ % BURST] = (struct iovec){ data->payload, data->len };
	pbuf_free(data);
}

static void *start_with(udp_recv_fn receiver)
{
	struct parcel unused;

	cable_start(&out, 0);
	cable_start(&port.in, 0);
	port_start(&port, SUBJECT_ADDRESS, subject_mac, &out);
	datagrams_start(&traffic, (struct gateway){ &port.in, &out });
	endpoint = udp_new();
	if (!endpoint)
		errx(1, "lwIP is out of memory");
	must(udp_bind(endpoint, IP4_ADDR_ANY, DATAGRAM_PORT), "udp_bind");
	udp_recv(endpoint, receiver, NULL);
	must(etharp_request(&port.netif, netif_ip4_gw(&port.netif)), "etharp_request");
	gateway_take(&traffic.gateway, &unused);
	port_poll(&port);
	return NULL;
}

static void *start_echo(void)
{
	return start_with(echo);
}

static void *start(void)
{
	return start_with(note);
}

static void offer(void *state)
{
	(void)state;
	datagrams_offer(&traffic);
}

static void prepare_send(void *state)
{
	(void)state;
	datagrams_next(&traffic);
}

static unsigned int run_poll(void *state)
{
	unsigned int turns = 0;

	(void)state;
	for (done = 0; done < BURST; harness_spin(&turns))
		port_poll(&port);
	return BURST;
}

static unsigned int run_send(void *state)
{
	(void)state;
	for (const struct datagram *next = traffic.burst; next < traffic.burst + BURST; next++) {
		const ip_addr_t host = IPADDR4_INIT(__builtin_bswap32(next->host));
		struct pbuf *data = pbuf_alloc(PBUF_TRANSPORT, DATAGRAM_BYTES, PBUF_RAM);

		if (!data)
			errx(1, "lwIP is out of memory");
		memcpy(data->payload, next->payload, DATAGRAM_BYTES);
		must(udp_sendto(endpoint, data, &host, next->port), "udp_sendto");
		pbuf_free(data);
	}
	port_poll(&port);
	return BURST;
}

static void check_received(void *state)
{
	(void)state;
	for (size_t i = 0; i < BURST; i++)
		datagrams_check_payload(&traffic, i, received[i].iov_base, received[i].iov_len);
}

static void check_sent(void *state)
{
	(void)state;
	datagrams_check_sent(&traffic);
}

const struct work echo_work = { "echo", start_echo, offer, run_poll, .check = check_sent };
const struct work receive_work = { "receive", start, offer, run_poll, .check = check_received };
const struct work send_work = { "send", start, prepare_send, run_send, .check = check_sent };
