/* SPDX-License-Identifier: GPL-2.0-only */
/* A port as netlink attributes. Both are called under RTNL, and return 0 or -EMSGSIZE. */
#ifndef TW_DESCRIBE_H
#define TW_DESCRIBE_H

#include "card.h"

int tw_describe_port(struct sk_buff *skb, struct tw_port *port);
int tw_describe_capture(struct sk_buff *skb, struct tw_port *port);

#endif
