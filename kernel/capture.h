/* SPDX-License-Identifier: GPL-2.0-only */
/* Showing a port's packet sockets the frames that bypass Linux. */
#ifndef TW_CAPTURE_H
#define TW_CAPTURE_H

#include "stack.h"

int tw_capture_init(void);
void tw_capture_exit(void);
/* Under RTNL, and may be repeated. It lasts until the netlink socket `portid` of `net` closes. */
int tw_capture_begin(struct tw_port *port, struct net *net, u32 portid);
/* Or until this: the port is leaving the namespace in which the capture was permitted. */
void tw_captures_end(const struct tw_port *port);
/* Asks the stacks for their loans on the port, and returns how many still have one. */
unsigned int tw_capture_recall(struct tw_port *port);
int tw_capture_transmit(struct tw_stack *stack, struct tw_port *port, u32 bytes);

/* These two are for a captured port that is running, under RCU and with softirqs off. */
void tw_capture_ring_frame(struct tw_port *port, const struct tw_frame *frame, bool outgoing);
void tw_capture_sent_frame(struct tw_port *port, const void *frame, u32 bytes);

static inline bool tw_is_captured(const struct tw_port *port)
{
	return unlikely(READ_ONCE(port->capture.users));
}

/* For a frame that Linux will not see. */
static inline void tw_capture_offer(struct tw_port *port, const struct tw_frame *frame,
				    bool outgoing)
{
	if (tw_is_captured(port))
		tw_capture_ring_frame(port, frame, outgoing);
}

#endif
