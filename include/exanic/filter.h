/* SPDX-License-Identifier: MIT */
/* Steering frames to an extra ring, and so away from Linux. A zero field matches anything. */
#ifndef EXANIC_FILTER_H
#define EXANIC_FILTER_H

#include "fifo_rx.h"

#ifdef __cplusplus
extern "C" {
#endif

/* In network order. */
typedef struct exanic_ip_filter {
	uint32_t src_addr;
	uint32_t dst_addr;
	uint16_t src_port;
	uint16_t dst_port;
	uint8_t protocol;
} exanic_ip_filter_t;

typedef struct exanic_mac_filter {
	uint8_t dst_mac[6];
	uint16_t ethertype;    /* in network order */
	uint16_t vlan;	       /* in host order */
	int vlan_match_method; /* 0 any frame, 1 this VLAN, 2 untagged, 3 any VLAN */
} exanic_mac_filter_t;

/* Each returns the rule's number. The buffer must not be the main ring. */
int exanic_filter_add_ip(exanic_t *exanic, const exanic_rx_t *buffer,
			 const exanic_ip_filter_t *filter);
int exanic_filter_add_mac(exanic_t *exanic, const exanic_rx_t *buffer,
			  const exanic_mac_filter_t *filter);
int exanic_filter_remove_ip(exanic_t *exanic, int port, int id);
int exanic_filter_remove_mac(exanic_t *exanic, int port, int id);

#ifdef __cplusplus
}
#endif

#endif
