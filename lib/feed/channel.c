// SPDX-License-Identifier: MIT
/* A subscription to the card's market-data engine, and the reading of its ring. */
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/zero.h"
#include "card/formats.h"
#include "card/market_formats.h"
#include "raw/internal.h"

/* The card stops when the ring is full, so it is told long before. */
#define TELL_AFTER_SLOTS (TW_RING_SLOTS / 4)

struct tw_feed_channel {
	int fd;
	struct tw_raw_rx *rx; /* NULL if nothing goes to the host */
	uint32_t told;	      /* the position that the card last heard of */
	struct tw_market_record record[];
};

static bool read_end(const struct sockaddr_in6 *given, uint32_t *address, uint16_t *port)
{
	const struct sockaddr_in *v4 = (const struct sockaddr_in *)given;

	*port = given->sin6_port;
	if (given->sin6_family == AF_INET)
		*address = v4->sin_addr.s_addr;
	else if (given->sin6_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&given->sin6_addr))
		*address = given->sin6_addr.s6_addr32[3];
	else
		return false;
	return true;
}

int tw_feed_match_socket(struct tw_feed_subscription *subscription, int fd)
{
	struct sockaddr_in6 local = { 0 }, peer = { 0 };
	int protocol;

	if (getsockname(fd, (struct sockaddr *)&local, &(socklen_t){ sizeof(local) }) ||
	    getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){ sizeof(peer) }) ||
	    getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){ sizeof(protocol) })) {
		int error = errno;

		return tw_raw_fail(error,
				   "cannot follow descriptor %d: %s. Give a connected socket", fd,
				   strerror(error));
	}
	if (!read_end(&peer, &subscription->source, &subscription->source_port) ||
	    !read_end(&local, &subscription->destination, &subscription->destination_port))
		return tw_raw_fail(EAFNOSUPPORT,
				   "the card's rules are for IPv4. Give such a socket");
	subscription->protocol = protocol;
	return 0;
}

static const char *subscribing_trouble(int error)
{
	switch (error) {
	case EOPNOTSUPP:
	case ENOTTY:
		return "the card or its driver has no market-data engine. Decode on the host";
	case EBUSY:
		return "all the engine's channels are in use. End another subscription";
	case E2BIG:
		return "the templates are over the card's limit of 1 MiB. Leave out those not needed";
	case ENXIO:
		return "the card's logic takes no events. Load one with a `feed` hook, or clear to_logic";
	case EINVAL:
		return "the card refused the settings. It takes up to 65,536 connections and 1 GiB";
	default:
		return NULL;
	}
}

/* Returns the channel's number. */
static int start(struct tw_raw_card *card, struct tw_feed_channel *channel, int ring,
		 const struct tw_feed_subscription *subscription,
		 const struct tw_feed_settings *settings)
{
	const struct tw_market_setup head = { *subscription, settings->framing, settings->limits };
	struct tw_raw_feed_request request = { .port = subscription->port, .ring = ring };
	size_t xml_bytes = 0;
	const void *xml =
		settings->templates ? tw_fast_templates_xml(settings->templates, &xml_bytes) : "";
	uint8_t *setup = malloc(sizeof(head) + xml_bytes);

	channel->fd = -ENOMEM;
	if (setup) {
		memcpy(mempcpy(setup, &head, sizeof(head)), xml, xml_bytes);
		request.setup = (uintptr_t)setup;
		request.bytes = sizeof(head) + xml_bytes;
		channel->fd = tw_raw_ask(card, TW_RAW_IOC_FEED, &request);
		free(setup);
	}
	if (channel->fd >= 0)
		return (int)request.channel;
	if (!subscribing_trouble(-channel->fd))
		return tw_raw_fail_port(card, subscription->port, -channel->fd, "subscribe");
	return tw_raw_fail(-channel->fd, "cannot subscribe: %s", subscribing_trouble(-channel->fd));
}

static const char *flaw_of(const struct tw_feed_subscription *subscription,
			   const struct tw_feed_settings *settings)
{
	unsigned int kinds = subscription->to_host | subscription->to_logic;

	if (!kinds || kinds & ~TW_FEED_ALL)
		return "set to_host or to_logic to some of TW_FEED_ALL";
	if (subscription->flags & ~TW_FEED_BOTH_WAYS || !tw_is_zero(subscription->reserved) ||
	    !tw_is_zero(settings->reserved) || !tw_is_zero(settings->framing.reserved))
		return "clear the unknown flags and the reserved members";
	if (!settings->templates && (kinds & TW_FEED_KIND(TW_FEED_MESSAGE)) &&
	    !(kinds & TW_FEED_KIND(TW_FEED_BYTES)))
		return "messages need templates. Give some, or ask for bytes";
	return NULL;
}

int tw_feed_subscribe(struct tw_raw_card *card, const struct tw_feed_subscription *subscription,
		      const struct tw_feed_settings *settings, struct tw_feed_channel **result)
{
	const char *flaw = card && subscription && settings && result
				   ? flaw_of(subscription, settings)
				   : "no argument may be NULL";
	struct tw_feed_channel *channel;
	int ring = 0, number;

	if (flaw)
		return tw_raw_fail(EINVAL, "cannot subscribe: %s", flaw);
	channel = calloc(1, sizeof(*channel) + TW_MARKET_RECORD_BYTES);
	if (!channel)
		return tw_raw_fail(ENOMEM, "cannot subscribe: out of memory");
	if (subscription->to_host)
		ring = tw_raw_rx_open(card, subscription->port, TW_RAW_UNUSED_RING, &channel->rx);
	number = ring < 0 ? ring : start(card, channel, ring, subscription, settings);
	if (number < 0) {
		tw_raw_rx_close(channel->rx);
		free(channel);
		return number;
	}
	channel->told = channel->rx ? channel->rx->position : 0;
	*result = channel;
	return number;
}

void tw_feed_unsubscribe(struct tw_feed_channel *channel)
{
	if (!channel)
		return;
	close(channel->fd);
	tw_raw_rx_close(channel->rx);
	free(channel);
}

static int ask(const struct tw_feed_channel *channel, unsigned long command, uintptr_t argument)
{
	int error = ioctl(channel->fd, command, argument) ? errno : 0;

	return error ? tw_raw_fail(error, "the channel does not answer: %s. Has the card gone?",
				   strerror(error))
		     : 0;
}

int tw_feed_next(struct tw_feed_channel *channel, struct tw_feed_event *event)
{
	struct tw_raw_rx *rx = channel->rx;
	ssize_t bytes;

	if (!rx)
		return tw_raw_fail(EINVAL, "this channel has no ring. Subscribe with to_host set");
	if (((rx->position - channel->told) & TW_WAKE_POSITION) >= TELL_AFTER_SLOTS) {
		channel->told = rx->position;
		ask(channel, TW_RAW_IOC_FEED_TAKEN, rx->position & TW_WAKE_POSITION);
	}
	bytes = tw_raw_receive(rx, channel->record, TW_MARKET_RECORD_BYTES, NULL);
	if (!bytes)
		return 0;
	if (bytes == -ENETDOWN && tw_raw_rx_has_ended(rx))
		return tw_raw_fail(ENETDOWN, "the card has been removed, or the port moved. "
					     "Subscribe again when it is back");
	if (bytes == -ENETDOWN)
		return tw_raw_fail(ENETDOWN,
				   "the port is down. Raise it with `ip link set DEV up`");
	if (bytes != (ssize_t)tw_market_record_bytes(channel->record) ||
	    channel->record->kind == TW_MARKET_LOST)
		return tw_raw_fail(EOVERFLOW,
				   "events were lost, since the reader fell too far behind "
				   "or the port restarted");
	*event = tw_market_unpack(channel->record);
	return 1;
}

int tw_feed_flush(struct tw_feed_channel *channel)
{
	return ask(channel, TW_RAW_IOC_FEED_FLUSH, 0);
}

int tw_feed_finish(struct tw_feed_channel *channel)
{
	return ask(channel, TW_RAW_IOC_FEED_FLUSH, 1);
}

int tw_feed_read_counters(const struct tw_feed_channel *channel, struct tw_feed_counters *counters)
{
	return ask(channel, TW_RAW_IOC_FEED_COUNTERS, (uintptr_t)counters);
}
