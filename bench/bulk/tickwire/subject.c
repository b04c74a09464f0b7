// SPDX-License-Identifier: MIT
#include "subject.h"

const struct work *const subject_works[] = { &connections_work, &echo_work, &receive_work,
					     &send_work,	&idle_work, NULL };

void subject_start(void)
{
}

static uint64_t read_clock(void *unused)
{
	(void)unused;
	return harness_clock();
}

struct tickwire_context *context_on(struct memory_device *device, uint32_t address,
				    const uint8_t *mac, uint32_t max_streams)
{
	const struct tickwire_config config = { .max_streams = max_streams,
						.clock = settings.counting ? read_clock : NULL };
	struct tickwire_device_config port = { .address = address_of(address, 0),
					       .offloads = settings.offload ? TICKWIRE_TX_CHECKSUM
									    : 0 };
	struct tickwire_context *context;

	memcpy(port.mac, mac, MAC_BYTES);
	if (tickwire_create(&config, &context) ||
	    tickwire_add_device(context, &memory_device_ops, device, &port))
		errx(1, "%s", tickwire_error());
	return context;
}

struct tickwire_context *context_behind(struct gateway *gateway, struct memory_device *device,
					struct cable *out, uint32_t max_streams)
{
	const struct tickwire_address anywhere = { 0 }, router = address_of(GATEWAY_ADDRESS, 0);
	struct tickwire_context *context;

	cable_start(&device->in, memory_device_flags());
	cable_start(out, 0);
	device->out = out;
	*gateway = (struct gateway){ &device->in, out };
	context = context_on(device, SUBJECT_ADDRESS, subject_mac, max_streams);
	if (tickwire_add_route(context, 0, &anywhere, 0, &router) < 0)
		errx(1, "%s", tickwire_error());
	return context;
}
