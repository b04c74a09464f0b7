// SPDX-License-Identifier: MIT
#include "subject.h"

#include <lwip/etharp.h>
#include <lwip/init.h>
#include <lwip/sys.h>
#include <lwip/timeouts.h>
#include <netif/ethernet.h>
#include <string.h>

const struct work *const subject_works[] = { &connections_work, &echo_work, &receive_work,
					     &send_work, NULL };

/*
 * These three replace the library's. Debian builds it for threads, with a mutex around each
 * allocation and release, which a build for one thread would leave out.
 */
sys_prot_t sys_arch_protect(void)
{
	return 0;
}

void sys_arch_unprotect(sys_prot_t level)
{
	(void)level;
}

u32_t sys_now(void)
{
	return harness_clock() / 1000;
}

void subject_start(void)
{
	if (settings.threads > 1 || settings.offload)
		errx(2, "threads and offload are not settings of lwIP");
	lwip_init();
}

static err_t transmit(struct netif *netif, struct pbuf *frame)
{
	const struct port *port = netif->state;
	uint8_t *to = cable_add(port->out, frame->tot_len);

	for (; frame; frame = frame->next)
		to = mempcpy(to, frame->payload, frame->len);
	return ERR_OK;
}

static err_t describe(struct netif *netif)
{
	netif->output = etharp_output;
	netif->linkoutput = transmit;
	netif->mtu = PROBE_FRAME_BYTES - ETHER_BYTES;
	netif->flags = NETIF_FLAG_BROADCAST | NETIF_FLAG_ETHARP | NETIF_FLAG_LINK_UP;
	netif->hwaddr_len = MAC_BYTES;
	return ERR_OK;
}

static void release(struct pbuf *frame)
{
	(void)frame;
}

void port_start(struct port *port, uint32_t address, const uint8_t *mac, struct cable *out)
{
	const ip4_addr_t own = { lwip_htonl(address) }, mask = { PP_HTONL(0xffffff00) };
	const ip4_addr_t gateway = { PP_HTONL(GATEWAY_ADDRESS) };

	port->out = out;
	port->frame.custom_free_function = release;
	if (!netif_add(&port->netif, &own, &mask, &gateway, port, describe, ethernet_input))
		errx(1, "lwIP cannot add an interface");
	memcpy(port->netif.hwaddr, mac, MAC_BYTES);
	netif_set_up(&port->netif);
	netif_set_default(&port->netif);
}

void port_poll(struct port *port)
{
	const struct tickwire_incoming *frames;
	unsigned int count = cable_take(&port->in, &frames, BURST);

	sys_check_timeouts();
	for (unsigned int i = 0; i < count; i++) {
		struct pbuf *frame =
			pbuf_alloced_custom(PBUF_RAW, frames[i].length, PBUF_RAM, &port->frame,
					    (void *)frames[i].data, CABLE_SLOT);

		ethernet_input(frame, &port->netif);
		if (frame->ref)
			errx(1, "lwIP kept a frame that belongs to the cable");
	}
}
