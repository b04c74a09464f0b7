// SPDX-License-Identifier: MIT
/* Debian's lwIP, through its raw API, which is its fastest: no thread, lock or socket layer. */
#include <err.h>
#include <lwip/etharp.h>
#include <lwip/init.h>
#include <lwip/tcp.h>
#include <netif/ethernet.h>
#include <string.h>

#include "subject.h"

static struct netif port;
static uint8_t buffer[PROBE_MSS];

static err_t transmit(struct netif *netif, struct pbuf *frame)
{
	(void)netif;
	if (frame->next)
		errx(1, "lwIP sent a frame in pieces");
	wire_transmit(frame->payload, frame->len);
	return ERR_OK;
}

static err_t start_port(struct netif *netif)
{
	netif->output = etharp_output;
	netif->linkoutput = transmit;
	netif->mtu = PROBE_FRAME_BYTES - ETHER_BYTES;
	netif->flags = NETIF_FLAG_BROADCAST | NETIF_FLAG_ETHARP | NETIF_FLAG_LINK_UP;
	netif->hwaddr_len = MAC_BYTES;
	memcpy(netif->hwaddr, subject_mac, MAC_BYTES);
	return ERR_OK;
}

/* lwIP sends what was written when this returns. */
static err_t echo(void *context, struct tcp_pcb *connection, struct pbuf *data, err_t error)
{
	u16_t bytes = pbuf_copy_partial(data, buffer, sizeof(buffer), 0);

	(void)context;
	pbuf_free(data);
	tcp_recved(connection, bytes);
	return error ?: tcp_write(connection, buffer, bytes, TCP_WRITE_FLAG_COPY);
}

static err_t accepted(void *context, struct tcp_pcb *connection, err_t error)
{
	(void)context;
	tcp_nagle_disable(connection);
	tcp_recv(connection, echo);
	return error;
}

void subject_expect(const uint8_t *frame, size_t bytes)
{
	(void)frame;
	(void)bytes;
}

void subject_start(void)
{
	const ip4_addr_t address = { PP_HTONL(PROBE_SERVER_ADDRESS) };
	const ip4_addr_t mask = { PP_HTONL(0xffffff00) };
	struct tcp_pcb *listener;

	lwip_init();
	netif_set_up(netif_add(&port, &address, &mask, NULL, NULL, start_port, ethernet_input));
	listener = tcp_new();
	if (!listener || tcp_bind(listener, IP4_ADDR_ANY, SUBJECT_PORT))
		errx(1, "lwIP cannot listen");
	tcp_accept(tcp_listen(listener), accepted);
}

void subject_receive(const uint8_t *frame, size_t bytes)
{
	struct pbuf *copy = pbuf_alloc(PBUF_RAW, bytes, PBUF_RAM);

	if (!copy)
		errx(1, "lwIP is out of memory");
	memcpy(copy->payload, frame, bytes);
	port.input(copy, &port);
}
