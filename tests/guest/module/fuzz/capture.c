// SPDX-License-Identifier: MIT
/* A capture of the port, with a packet socket for the module to give its frames to. */
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <stdatomic.h>

#include "fuzz.h"

/* Shared by a round's processes. */
static atomic_bool *begun;

void prepare_capture(void)
{
	begun = mmap(NULL, sizeof(*begun), READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(begun != MAP_FAILED);
}

void begin_capture(void)
{
	const struct sockaddr_ll port = { .sll_family = AF_PACKET,
					  .sll_protocol = htons(ETH_P_ALL),
					  .sll_ifindex = (int)if_nametoindex("tw1") };
	int tap = socket(AF_PACKET, SOCK_RAW, 0);

	CHECK(!bind(tap, (const struct sockaddr *)&port, sizeof(port)));
	prepare_netlink();
	CHECK(!tally("capture", ask_for_capture(port.sll_ifindex)));
	*begun = true;
}

bool is_captured(void)
{
	return *begun;
}
