// SPDX-License-Identifier: MIT
#include "native/icmp.h"

#include "native/segment.h"

#define ECHO_REPLY   0
#define ECHO_REQUEST 8
#define NO_PORT	     3

#define ERROR_INTERVAL_US 1000 /* Linux's icmp_msgs_per_sec */
#define QUOTED_BYTES	  8

struct icmp_frame {
	struct tw_eth_header eth;
	struct tw_ip_header ip;
	struct tw_icmp_header icmp;
} __attribute__((packed, may_alias));

/* Back the way it came, so that strangers cause no ARP. The payload lies in the frame `to`. */
static void answer(struct tickwire_context *context, struct tw_device *device,
		   const struct icmp_frame *to, struct tw_icmp_header icmp, const uint8_t *payload,
		   uint32_t length)
{
	struct tickwire_outgoing *frame = tw_frame_begin(context, device);
	struct icmp_frame *out = (void *)frame->header;

	*out = (struct icmp_frame){
		.eth = tw_link_header(device, TW_ETH_IPV4),
		.ip = { .version_length = TW_IP_PLAIN,
			.total_length = tw_be16(sizeof(out->ip) + sizeof(icmp) + length),
			.fragment = tw_be16(TW_IP_DONT_FRAGMENT),
			.ttl = TW_NATIVE_TTL,
			.protocol = TW_PROTO_ICMP,
			.source = device->address,
			.destination = to->ip.source },
		.icmp = icmp,
	};
	memcpy(out->eth.destination, to->eth.source, sizeof(to->eth.source));
	out->ip.checksum = tw_sum_finish(tw_sum(&out->ip, sizeof(out->ip)));
	out->icmp.checksum =
		tw_sum_finish(tw_sum_add(tw_sum(&icmp, sizeof(icmp)), tw_sum(payload, length)));
	tw_frame_shape(frame, sizeof(*out), payload, length);
	tw_frame_add(context, device);
}

static uint32_t header_bytes_of(const struct icmp_frame *in)
{
	return (in->ip.version_length & 0xf) * 4U;
}

static bool may_answer(const struct tw_device *device, const struct icmp_frame *in)
{
	return !device->card && tw_addr_equal(in->ip.destination, device->address) &&
	       !tw_addr_is_any(in->ip.source) && !(in->eth.source[0] & 1);
}

bool tw_icmp_answer_echo(struct tickwire_context *context, struct tw_device *device,
			 const uint8_t *frame, const struct tw_packet *packet)
{
	const struct icmp_frame *in = (const void *)frame;
	const uint8_t *start = frame + TW_LINK_BYTES + header_bytes_of(in);
	struct tw_icmp_header icmp = *(const struct tw_icmp_header *)start;
	uint32_t total = tw_be16(in->ip.total_length);

	if (packet->icmp.type != ECHO_REQUEST || !may_answer(device, in) || total > device->mtu)
		return false;
	icmp.type = ECHO_REPLY;
	icmp.checksum = 0;
	answer(context, device, in, icmp, start + sizeof(icmp),
	       total - header_bytes_of(in) - sizeof(icmp));
	return true;
}

void tw_icmp_refuse_port(struct tickwire_context *context, struct tw_device *device,
			 const uint8_t *frame)
{
	const struct icmp_frame *in = (const void *)frame;

	if (!may_answer(device, in) || context->io.now < device->icmp_at)
		return;
	device->icmp_at = context->io.now + ERROR_INTERVAL_US;
	answer(context, device, in,
	       (struct tw_icmp_header){ .type = TW_ICMP_UNREACHABLE, .code = NO_PORT },
	       frame + TW_LINK_BYTES, header_bytes_of(in) + QUOTED_BYTES);
}
