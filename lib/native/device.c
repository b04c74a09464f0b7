// SPDX-License-Identifier: MIT
#include "native/device.h"

#include <stdlib.h>

#include "native/address.h"
#include "native/card.h"
#include "native/route.h"
#include "native/segment.h"

#define USUAL_PREFIX 24
#define USUAL_MTU    1500
#define LEAST_MTU    576
#define MOST_MTU     9000

#define MAC_GROUP 0x01
#define MAC_LOCAL 0x02

uint32_t tw_device_offer(struct tickwire_context *context, struct tw_device *device,
			 const struct tickwire_outgoing *frames, uint32_t count)
{
	uint32_t done = 0;

	tw_callback_begin(context);
	while (done < count) {
		int taken = device->ops.transmit(device->self, frames + done, count - done);

		if (taken <= 0) {
			context->counters.device_errors += taken < 0;
			break;
		}
		done += tw_min((uint32_t)taken, count - done);
	}
	tw_callback_end(context);
	device->frames_out += done;
	return done;
}

void tw_device_transmit(struct tickwire_context *context, struct tw_device *device)
{
	uint32_t count = device->count;

	device->count = 0;
	context->unsent &= ~(1U << device->number);
	context->counters.drop_device_full +=
		count - tw_device_offer(context, device, device->batch, count);
}

void tw_transmit_all(struct tickwire_context *context)
{
	while (context->unsent)
		tw_device_transmit(context, context->devices[__builtin_ctz(context->unsent)]);
}

struct tw_device *tw_device_with(const struct tickwire_context *context, struct tw_addr address)
{
	for (uint32_t number = 0; number < context->device_count; number++)
		if (tw_addr_equal(context->devices[number]->address, address))
			return context->devices[number];
	return NULL;
}

static int check(const struct tickwire_device_ops *ops, const struct tickwire_device_config *config)
{
	const uint32_t all = TICKWIRE_TX_CHECKSUM | TICKWIRE_TX_SEGMENTS;
	struct tw_addr address;

	if (!ops || !ops->receive || !ops->transmit)
		return tw_fail_null("device's receive or transmit");
	if (!config)
		return tw_fail_null("device's configuration");
	if (!tw_reserved_clear(ops) || !tw_reserved_clear(config) || config->reserved_byte ||
	    (config->offloads & ~all))
		return tw_fail_unknown("device");
	if (config->offloads == TICKWIRE_TX_SEGMENTS)
		return tw_raw_fail(EINVAL,
				   "a device that cuts segments must also make checksums. Add "
				   "TICKWIRE_TX_CHECKSUM");
	if (config->mtu && (config->mtu < LEAST_MTU || config->mtu > MOST_MTU))
		return tw_raw_fail(EINVAL, "the MTU cannot be %u. Choose from %d to %d",
				   config->mtu, LEAST_MTU, MOST_MTU);
	if (config->prefix > 32)
		return tw_raw_fail(EINVAL, "the prefix cannot be %u. Give at most 32",
				   config->prefix);
	if (config->mac[0] & MAC_GROUP)
		return tw_raw_fail(EINVAL,
				   "the MAC address is a group's. Make its first byte even");
	address = tw_addr_of(&config->address);
	if (!config->address.kind && (tw_addr_is_any(address) || tw_is_odd_source(address)))
		return tw_raw_fail(EINVAL, "a device cannot have the address %s. Give it a host's",
				   tw_address_text(address, 0).text);
	return tw_address_check(&config->address);
}

static void set_up(struct tw_device *device, const struct tickwire_device_config *config,
		   uint64_t random)
{
	memcpy(&device->mac, config->mac, sizeof(config->mac));
	if (!device->mac)
		device->mac = ((random >> 16) & ~(uint64_t)MAC_GROUP) | MAC_LOCAL;
	device->address = tw_addr_of(&config->address);
	device->prefix = config->prefix ?: USUAL_PREFIX;
	if (device->prefix < 31)
		device->broadcast.v4 = device->address.v4 | tw_be32(~0U >> device->prefix);
	device->mtu = config->mtu ?: USUAL_MTU;
	device->offloads = config->offloads;
	device->headers = (struct tw_headers){
		.record.kind = TW_RECORD_RAW,
		.eth = tw_link_header(device, TW_ETH_IPV4),
		.ip = { .version_length = TW_IP_PLAIN,
			.fragment = tw_be16(TW_IP_DONT_FRAGMENT),
			.ttl = TW_NATIVE_TTL,
			.protocol = TW_PROTO_TCP },
	};
	device->fd = -1;
	for (; device->block_count < TW_BLOCKS; device->block_count++)
		device->blocks[device->block_count] = device->block_count + 1;
}

int tw_device_create(struct tickwire_context *context, const struct tickwire_device_ops *ops,
		     void *self, const struct tickwire_device_config *config)
{
	struct tw_device *device;
	int error;

	if (context->device_count == TICKWIRE_MAX_DEVICES)
		return tw_raw_fail(ENOSPC, "a context has at most %d devices. Use another context",
				   TICKWIRE_MAX_DEVICES);
	if (tw_device_with(context, tw_addr_of(&config->address)))
		return tw_raw_fail(EEXIST, "the context already has a device with the address %s",
				   tw_address_text(tw_addr_of(&config->address), 0).text);
	device = aligned_alloc(_Alignof(struct tw_device), sizeof(*device));
	if (!device)
		return tw_raw_fail(ENOMEM, "there is no memory for a device. Free some");
	memset(device, 0, sizeof(*device));
	device->ops = *ops;
	device->self = self;
	device->number = context->device_count;
	set_up(device, config, tw_siphash(&context->key, &device->number, sizeof(device->number)));
	error = tw_route_add(context, device, device->address, device->prefix,
			     (struct tw_addr){ 0 });
	if (error) {
		free(device);
		return error;
	}
	context->devices[context->device_count++] = device;
	return device->number;
}

int tw_device_add(struct tickwire_context *context, const struct tickwire_device_ops *ops,
		  void *self, const struct tickwire_device_config *config, int fd)
{
	int result = check(ops, config) ?: tw_enter(context);

	if (result)
		return result;
	result = tw_device_create(context, ops, self, config);
	if (result >= 0) {
		context->devices[result]->fd = fd;
		tw_store(context->only_cards, false);
	}
	return tw_leave(context, result);
}

TW_EXPORT int tickwire_add_device(struct tickwire_context *context,
				  const struct tickwire_device_ops *ops, void *device,
				  const struct tickwire_device_config *config)
{
	return tw_device_add(context, ops, device, config, -1);
}

void tw_devices_free(struct tickwire_context *context)
{
	tw_callback_begin(context);
	for (uint32_t number = 0; number < context->device_count; number++) {
		struct tw_device *device = context->devices[number];

		if (device->ops.close)
			device->ops.close(device->self);
		free(device);
	}
	tw_callback_end(context);
}

TW_EXPORT int tickwire_describe_device(struct tickwire_context *context, int number,
				       struct tickwire_device_info *info)
{
	int error = tw_enter_with(context, info, 1);
	const struct tw_device *device;

	if (error)
		return error;
	if ((uint32_t)number >= context->device_count)
		return tw_leave(context, -ENODEV);
	tw_cards_count(context);
	device = context->devices[number];
	*info = (struct tickwire_device_info){
		.config = { .address.ip = device->address.v4,
			    .prefix = device->prefix,
			    .mtu = device->mtu,
			    .offloads = device->offloads },
		.frames_in = device->frames_in,
		.frames_out = device->frames_out,
		.fd = device->fd,
	};
	memcpy(info->config.mac, &device->mac, sizeof(info->config.mac));
	if (device->card)
		tw_card_describe(device->card, info);
	return tw_leave(context, 0);
}
