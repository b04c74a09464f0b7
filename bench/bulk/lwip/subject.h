/* SPDX-License-Identifier: MIT */
/* Debian's lwIP, through its raw API, which is its fastest. Its state is global: one thread. */
#ifndef BENCH_BULK_LWIP_SUBJECT_H
#define BENCH_BULK_LWIP_SUBJECT_H

#include <lwip/netif.h>

#include "../gateway.h"
#include "../harness.h"

struct port {
	struct netif netif;
	/* lwIP writes headers in front of a payload only if that lies after its pbuf. */
	struct pbuf_custom frame;
	struct cable in;
	struct cable *out;
};

extern const struct work connections_work, echo_work, receive_work, send_work;

/* Both cables have been started. */
void port_start(struct port *port, uint32_t address, const uint8_t *mac, struct cable *out);
/* Runs the timers, and gives lwIP a burst of frames where they lie. */
void port_poll(struct port *port);

static inline void must(err_t error, const char *call)
{
	if (error)
		errx(1, "%s gave lwIP's error %d", call, error);
}

#endif
