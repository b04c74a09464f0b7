/* SPDX-License-Identifier: MIT */
/* libtickwire, through its public header alone, on a device in memory. */
#ifndef BENCH_BULK_TICKWIRE_SUBJECT_H
#define BENCH_BULK_TICKWIRE_SUBJECT_H

#include <arpa/inet.h>
#include <string.h>

#include "../gateway.h"
#include "../harness.h"

struct memory_device {
	struct cable in;
	struct cable *out;
};

extern const struct work connections_work, echo_work, receive_work, send_work, idle_work;
extern const struct tickwire_device_ops memory_device_ops;

/* The flags with which frames arrive on a cable to or from the device. */
uint32_t memory_device_flags(void);
/* A context with that one device. Its cables have been started. */
struct tickwire_context *context_on(struct memory_device *device, uint32_t address,
				    const uint8_t *mac, uint32_t max_streams);
/* The same at SUBJECT_ADDRESS, with the default route through `gateway`, which it joins up. */
struct tickwire_context *context_behind(struct gateway *gateway, struct memory_device *device,
					struct cable *out, uint32_t max_streams);

static inline struct tickwire_address address_of(uint32_t ip, uint16_t port)
{
	return (struct tickwire_address){ .ip = htonl(ip), .port = htons(port) };
}

static inline int must(int result, const char *call)
{
	if (result < 0)
		errx(1, "%s: %s", call, strerror(-result));
	return result;
}

/* For a call that takes a list. */
static inline void must_all(int result, unsigned int count, const char *call)
{
	if ((unsigned int)must(result, call) != count)
		errx(1, "%s did %d of %u", call, result, count);
}

#endif
