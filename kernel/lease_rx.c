// SPDX-License-Identifier: GPL-2.0-only
/* What the driver does for leases as it follows the main ring. */
#include <linux/if_ether.h>

#include "lease.h"

/* The mailbox never waits for its reader, who can tell which letters it has lost. */
static void tw_lease_post(struct tw_lease *lease, const struct tw_frame *frame)
{
	struct tw_raw_mailbox *mailbox = lease->shared + TW_RAW_MAILBOX_AT;
	struct tw_raw_letter *letter = &mailbox->letters[lease->posted % TW_RAW_LETTERS];
	u32 bytes = min_t(u32, frame->bytes - TW_FCS_BYTES, TW_RAW_LETTER_BYTES);

	/* The count that gave up the old letter comes before the new one's bytes. */
	smp_wmb();
	letter->bytes = bytes;
	tw_rx_read(frame, 0, letter->frame, bytes);
	if (tw_rx_intact(frame))
		smp_store_release(&mailbox->posted, ++lease->posted);
}

/* From NAPI, under RCU, for a good frame that no stack has claimed. True to keep it from Linux. */
bool tw_leases_offer(struct tw_port *port, const struct tw_frame *frame)
{
	const u8 *head = tw_frame_slot(frame, 0)->data;
	__be16 type = ((const struct ethhdr *)head)->h_proto;
	struct tw_lease *lease;
	struct tw_tuple tuple;
	int protocol;

	if (type == htons(ETH_P_ARP))
		hlist_for_each_entry_rcu(lease, &port->leases, on_port)
			tw_lease_post(lease, frame);
	if (type != htons(ETH_P_IP))
		return false;
	protocol = tw_flow_of(head, min_t(u32, frame->bytes, TW_SLOT_DATA), &tuple);
	if (protocol == TW_PROTO_ICMP) {
		lease = tw_lease_of_flow(port, TW_PROTO_TCP, &tuple);
		if (lease)
			tw_lease_post(lease, frame);
		return false;
	}
	if (!protocol || !READ_ONCE(port->claims_on_main) ||
	    !tw_lease_of_flow(port, protocol, &tuple))
		return false;
	port->rx.leased++;
	return true;
}
