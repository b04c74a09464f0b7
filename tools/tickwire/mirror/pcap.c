// SPDX-License-Identifier: MIT
/* From a libpcap handle to the mirror: link types and the filter. */
#include <net/ethernet.h>
#include <pcap/sll.h>
#include <string.h>

#include "../text.h"
#include "mirror.h"

#define LOOPBACK_BYTES 4
#define TAG_BYTES      4

static bool is_known(int link_type)
{
	static const int known[] = { DLT_EN10MB, DLT_LINUX_SLL, DLT_LINUX_SLL2, DLT_RAW,
				     DLT_IPV4,	 DLT_IPV6,	DLT_NULL,	DLT_LOOP };

	for (size_t index = 0; index < sizeof(known) / sizeof(known[0]); index++)
		if (known[index] == link_type)
			return true;
	return false;
}

static bool set_filter(struct capture *capture, const char *filter)
{
	pcap_t *pcap = capture->pcap;
	int error = pcap_compile(pcap, &capture->filter, filter, 1, PCAP_NETMASK_UNKNOWN);

	if (!error && capture->job->plan->port)
		error = pcap_setfilter(pcap, &capture->filter);
	return !error ||
	       mirror_say("cannot use the filter '%s': %s. `man pcap-filter` has the syntax",
			  TEXT(filter), TEXT(pcap_geterr(pcap)));
}

bool capture_begin(struct capture *capture, const char *name)
{
	const struct mirror_plan *plan = capture->job->plan;
	int error;

	capture->link_type = pcap_datalink(capture->pcap);
	if (!is_known(capture->link_type))
		return mirror_say(
			"%s: cannot read the link type %s: capture Ethernet, Linux cooked, "
			"raw IP or BSD loopback",
			TEXT(name), pcap_datalink_val_to_description_or_dlt(capture->link_type));
	if (plan->filter && !set_filter(capture, plan->filter))
		return false;
	error = tw_feed_create(&plan->settings, mirror_event, capture->job, &capture->feed);
	if (error)
		return mirror_say("cannot start with these settings: %s", strerror(-error));
	return mirror_begin(capture->job);
}

static void take_cooked_v2(struct tw_mirror *mirror, const uint8_t *frame, size_t bytes,
			   uint64_t now)
{
	static const uint8_t not_ip[ETHER_HDR_LEN];
	size_t header = SLL2_HDR_LEN;
	uint16_t type = frame[0] << 8 | frame[1];

	for (; (type == ETHERTYPE_VLAN || type == 0x88a8) && header + TAG_BYTES <= bytes;
	     header += TAG_BYTES)
		type = frame[header + 2] << 8 | frame[header + 3];
	if (type == ETHERTYPE_IP || type == ETHERTYPE_IPV6)
		tw_mirror_packet(mirror, frame + header, bytes - header, now);
	else
		tw_mirror_frame(mirror, not_ip, sizeof(not_ip), now);
}

void capture_frame(struct capture *capture, const uint8_t *frame, size_t bytes, uint64_t now)
{
	struct tw_mirror *mirror = tw_feed_mirror(capture->feed);
	int type = capture->link_type;

	if (type == DLT_EN10MB)
		tw_mirror_frame(mirror, frame, bytes, now);
	else if (type == DLT_RAW || type == DLT_IPV4 || type == DLT_IPV6)
		tw_mirror_packet(mirror, frame, bytes, now);
	else if (bytes < SLL2_HDR_LEN) /* too short for IP, and counted as malformed */
		tw_mirror_packet(mirror, frame, 0, now);
	else if (type == DLT_LINUX_SLL2)
		take_cooked_v2(mirror, frame, bytes, now);
	else if (type == DLT_LINUX_SLL) /* which ends in the type, as Ethernet's header does */
		tw_mirror_frame(mirror, frame + SLL_HDR_LEN - ETHER_HDR_LEN,
				bytes - (SLL_HDR_LEN - ETHER_HDR_LEN), now);
	else /* each BSD has its own number for IPv6, so the packet's version decides */
		tw_mirror_packet(mirror, frame + LOOPBACK_BYTES, bytes - LOOPBACK_BYTES, now);
}

void capture_end(struct capture *capture)
{
	struct mirror_job *job = capture->job;

	if (capture->feed) {
		tw_mirror_flush(tw_feed_mirror(capture->feed));
		job->counters = *tw_mirror_counters(tw_feed_mirror(capture->feed));
		job->passed = tw_feed_passed(capture->feed);
		tw_feed_free(capture->feed);
	}
	if (job->streams)
		mirror_flush(job);
	pcap_freecode(&capture->filter);
	pcap_close(capture->pcap);
}
