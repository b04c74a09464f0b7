/* SPDX-License-Identifier: MIT */
/*
 * From frames to market data: the mirror feeding a FAST reader for each stream, on the host or in
 * the card. Both give the same events. Link with -ltickwire-feed -ltickwire-raw -lexpat.
 * docs/feed.md is the manual.
 *
 * A call that fails returns a negative errno value. Each object serves one thread at a time.
 * Structures grow only into their `reserved` members: clear those in what you pass in.
 */
#ifndef TICKWIRE_FEED_H
#define TICKWIRE_FEED_H

#include <tickwire/fast.h>
#include <tickwire/mirror.h>

#ifdef __cplusplus
extern "C" {
#endif

enum tw_feed_kind {
	TW_FEED_OPEN,	 /* of a TCP stream */
	TW_FEED_BYTES,	 /* the next of a stream, or a whole datagram */
	TW_FEED_MESSAGE, /* after the bytes that complete it */
	TW_FEED_GAP,
	TW_FEED_TROUBLE, /* bytes that could not be decoded. `data` is the cause, as a C string */
	TW_FEED_CLOSE,
};

#define TW_FEED_KIND(kind) (1u << (kind))
#define TW_FEED_ALL	   0x3fu
/* For whoever wants the one or the other, with all that concerns it. */
#define TW_FEED_FOR_BYTES \
	(TW_FEED_ALL & ~TW_FEED_KIND(TW_FEED_MESSAGE) & ~TW_FEED_KIND(TW_FEED_TROUBLE))
#define TW_FEED_FOR_MESSAGES (TW_FEED_ALL & ~TW_FEED_KIND(TW_FEED_BYTES))

/* What it points to lasts until the next event. */
struct tw_feed_event {
	uint8_t kind;
	uint8_t cause;	 /* of a gap or a close: enum tw_mirror_cause */
	uint8_t joined;	 /* as in struct tw_mirror_stream */
	uint8_t channel; /* in the card: which of the host's subscriptions it comes from */
	uint32_t unused;
	struct tw_mirror_flow flow;
	uint64_t connection; /* 0 for UDP */
	uint64_t offset;     /* in the stream, or in all of a UDP flow's datagrams */
	uint64_t bytes;	     /* of `data`, or of a gap */
	const void *data;
	struct tw_fast_message message;
	uint64_t reserved[4];
};

struct tw_feed_settings {
	const struct tw_fast_templates *templates; /* NULL for no decoding */
	struct tw_fast_framing framing;
	struct tw_mirror_limits limits;
	uint64_t reserved[4];
};

/* On the host */

struct tw_feed;

/* -EINVAL: a reader or a mirror would refuse the settings, or a reserved member is set. */
int tw_feed_create(const struct tw_feed_settings *settings,
		   void (*listener)(void *context, const struct tw_feed_event *event),
		   void *context, struct tw_feed **feed);
/* Give it the frames and the time. It goes with the feed. */
struct tw_mirror *tw_feed_mirror(struct tw_feed *feed);
/* tw_fast_reader_passed(), over all its streams and flows. */
uint64_t tw_feed_passed(const struct tw_feed *feed);
/* Flushes the mirror first. */
void tw_feed_free(struct tw_feed *feed);

/* In the card. When one of these fails, tw_raw_error() gives cause and cure. */

struct tw_raw_card;
struct tw_feed_channel;

#define TW_FEED_BOTH_WAYS 1u /* the rule also matches with source and destination changed round */

struct tw_feed_subscription {
	uint32_t port;
	/* IPv4 in network order, ports too. A member that is 0 matches anything. */
	uint32_t source, destination;
	uint16_t source_port, destination_port;
	uint8_t protocol;
	uint8_t flags;
	uint8_t to_host;  /* a TW_FEED_KIND() for each that goes to the host's ring */
	uint8_t to_logic; /* and for each that goes to the user's logic */
	uint32_t reserved[11];
};

/* Fills in the rule for what a connected socket receives, accelerated or not. */
int tw_feed_match_socket(struct tw_feed_subscription *subscription, int fd);
/* Returns the channel's number. It ends with tw_feed_unsubscribe(), or with the process. */
int tw_feed_subscribe(struct tw_raw_card *card, const struct tw_feed_subscription *subscription,
		      const struct tw_feed_settings *settings, struct tw_feed_channel **channel);
void tw_feed_unsubscribe(struct tw_feed_channel *channel);
/*
 * Returns 1 with the next event, or 0 at once if there is none. It makes one system call for each
 * 512 KiB. -EOVERFLOW: events are missing here, and the next call goes on after them. -ENETDOWN.
 */
int tw_feed_next(struct tw_feed_channel *channel, struct tw_feed_event *event);
/* As tw_mirror_flush(). Read on until there is no event, to have all that it causes. */
int tw_feed_flush(struct tw_feed_channel *channel);
/* The same, and the channel takes no more frames. */
int tw_feed_finish(struct tw_feed_channel *channel);

struct tw_feed_counters {
	struct tw_mirror_counters mirror;
	uint64_t messages;
	uint64_t troubles;
	uint64_t lost_by_logic; /* events for which its queue had no room */
	uint64_t passed;	/* as tw_feed_passed() */
	uint64_t reserved[4];
};

int tw_feed_read_counters(const struct tw_feed_channel *channel, struct tw_feed_counters *counters);

#ifdef __cplusplus
}
#endif

#endif
