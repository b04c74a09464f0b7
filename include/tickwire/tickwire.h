/* SPDX-License-Identifier: MIT */
/*
 * The native API: TCP and UDP in bulk, driven by the program. Link with -ltickwire.
 * docs/native.md is the manual.
 *
 * A context is an independent stack, a device is one of its ports, and a stream is a listener, a
 * connection or a UDP port. Nothing blocks, and nothing happens between calls: timers, ACKs and
 * retransmissions all need tickwire_poll().
 *
 * A failure is a negative errno value. After a call that is marked "explains", tickwire_error()
 * also has its cause and cure.
 *
 * This interface is stable. Structures grow only into their `reserved` members: clear those in
 * what you pass in.
 */
#ifndef TICKWIRE_TICKWIRE_H
#define TICKWIRE_TICKWIRE_H

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

struct tickwire_context;
/* Never 0. After its close, or in another context, it gives -EBADF. */
typedef uint64_t tickwire_stream;

/* About this thread's latest failure in a call that explains. */
const char *tickwire_error(void);

/* Addresses */

struct tickwire_address {
	uint16_t kind;	      /* 0, for IPv4 */
	uint16_t port;	      /* in network order, as is `ip` */
	uint32_t ip;	      /* 0 is "any" */
	uint32_t reserved[3]; /* for longer addresses; neither read nor always written */
};

#define TICKWIRE_ADDRESS_TEXT 64

/* "10.0.0.1:80", or with either half left out: "10.0.0.1", ":80". Explains. */
int tickwire_parse_address(const char *text, struct tickwire_address *address);
/* Returns the text's length. */
int tickwire_format_address(const struct tickwire_address *address,
			    char text[TICKWIRE_ADDRESS_TEXT]);

/* Contexts */

#define TICKWIRE_SHARED 1u /* any thread may call at any time; otherwise one, and with no lock */

struct tickwire_config {
	uint32_t flags;
	uint32_t max_streams; /* 0 for 65,536; at most 16,777,215 */
	/* Microseconds that never go back, for a simulation. NULL for the real time. */
	uint64_t (*clock)(void *clock_data);
	void *clock_data;
	uint32_t buffer_mib; /* for all streams together; 0 for the most, 1,024 */
	uint32_t reserved[9];
};

/* `config` may be NULL. Explains. */
int tickwire_create(const struct tickwire_config *config, struct tickwire_context **context);
/* Resets the connections that are left, and closes the devices. No other call may be running. */
void tickwire_destroy(struct tickwire_context *context);

struct tickwire_counter {
	const char *name;
	uint64_t value;
};

/* Writes up to `room` of them, and returns how many there are. */
int tickwire_counters(struct tickwire_context *context, struct tickwire_counter *counters,
		      unsigned int room);

/* Devices */

#define TICKWIRE_MAX_DEVICES 8
#define TICKWIRE_BURST	     64 /* the most frames in one call of a device */

#define TICKWIRE_CHECKED 1u /* the device has verified the TCP or UDP checksum */

/* An Ethernet frame that has arrived, without its FCS. */
struct tickwire_incoming {
	const void *data;
	uint32_t length;
	uint32_t flags;
};

#define TICKWIRE_PIECES 5

/* A frame to send: `header`, and then the payload's pieces, from where they lie. */
struct tickwire_outgoing {
	uint8_t header[96];
	uint16_t header_length;
	uint16_t piece_count;
	uint32_t length; /* of the whole frame, which is not padded to 60 bytes */
	/*
	 * With TICKWIRE_TX_CHECKSUM, unless sum_at is 0: the device sums from byte `sum_from` to
	 * the end, and stores the checksum at byte `sum_at`, which holds the pseudo-header's sum.
	 */
	uint8_t sum_from;
	uint8_t sum_at;
	/* With TICKWIRE_TX_SEGMENTS, unless 0: the device cuts TCP's payload to this size. */
	uint16_t segment_size;
	uint32_t reserved;
	struct iovec pieces[TICKWIRE_PIECES];
};

/* These run inside the context's calls, and get -EDEADLK if they call it. */
struct tickwire_device_ops {
	/* Returns how many. The frames must stay as they are until the next receive or close. */
	int (*receive)(void *device, struct tickwire_incoming *frames, unsigned int room);
	/*
	 * Returns how many it took, from the first on; they last only for the call. The rest are
	 * offered again until it takes none.
	 */
	int (*transmit)(void *device, const struct tickwire_outgoing *frames, unsigned int count);
	void (*close)(void *device); /* may be NULL */
	void *reserved[5];
};

#define TICKWIRE_TX_CHECKSUM 1u
#define TICKWIRE_TX_SEGMENTS 2u /* up to 64 KiB; needs TICKWIRE_TX_CHECKSUM */

struct tickwire_device_config {
	struct tickwire_address address; /* the context's own; the port is ignored */
	uint8_t prefix;			 /* its subnet's length in bits; 0 for 24 */
	uint8_t mac[6];			 /* all 0 for a random one */
	uint8_t reserved_byte;
	uint32_t mtu; /* 0 for 1,500; from 576 to 9,000 */
	uint32_t offloads;
	uint32_t reserved[7];
};

/*
 * Each returns the device's number, counted from 0, and explains. A device lasts as long as its
 * context. On the first two the context is the host: it answers ARP and ping.
 */

/* The caller's own. `ops` is copied. If this fails, the device is not closed. */
int tickwire_add_device(struct tickwire_context *context, const struct tickwire_device_ops *ops,
			void *device, const struct tickwire_device_config *config);

/*
 * A tap interface, which is created if there is none of that name. Linux is at the other end of
 * its cable. It has each of `offloads` that is asked for.
 */
int tickwire_add_tap(struct tickwire_context *context, const char *interface,
		     const struct tickwire_device_config *config);

#define TICKWIRE_MAIN_RING 1u /* take no ring of its own */

/*
 * A port of the card, with the address, MTU and routes that Linux has for it now. Linux keeps all
 * traffic but that of the ports which streams claim.
 */
int tickwire_add_card(struct tickwire_context *context, const char *interface, unsigned int flags);

/* `gateway` is NULL for a network on the device's own cable. Ports are ignored. Explains. */
int tickwire_add_route(struct tickwire_context *context, int device,
		       const struct tickwire_address *network, unsigned int prefix,
		       const struct tickwire_address *gateway);

struct tickwire_device_info {
	struct tickwire_device_config config;
	uint64_t frames_in;
	uint64_t frames_out;
	uint64_t frames_from_main_ring; /* of a card; they include other people's */
	int32_t fd;			/* of a tap: readable when a frame waits. Otherwise -1. */
	uint32_t ring;			/* of a card: the number of its own ring, or 0 for none */
	uint32_t on_main_ring;		/* it follows the main ring, for all or some of its ports */
	uint32_t reserved[7];
};

int tickwire_describe_device(struct tickwire_context *context, int device,
			     struct tickwire_device_info *info);

/* Events. Each is reported once, when it happens. */

#define TICKWIRE_ACCEPTABLE 0x01u /* a listener has more for tickwire_accept() */
#define TICKWIRE_CONNECTED  0x02u
#define TICKWIRE_READABLE   0x04u /* more bytes or datagrams have come */
#define TICKWIRE_WRITABLE   0x08u /* there is room again, after a send that was cut short */
#define TICKWIRE_ENDED	    0x10u /* the peer has sent its last byte; some may be unread */
#define TICKWIRE_FAILED	    0x20u /* see `error`; what had come can still be read */

struct tickwire_event {
	tickwire_stream stream;
	void *user;
	/* Of a connection: what tickwire_peek() would give, or a length of 0. */
	const void *data;
	uint32_t length;
	uint16_t flags;
	int16_t error; /* a negative errno value, or 0 */
};

/*
 * Runs the timers, sends what is owed, takes a burst of frames from each device, and returns how
 * many events it wrote. Those that do not fit wait for the next call.
 */
int tickwire_poll(struct tickwire_context *context, struct tickwire_event *events,
		  unsigned int room);

/* The microseconds for which the program may sleep if no frame comes: at most a second. */
int tickwire_idle_time(struct tickwire_context *context);

/* Opening streams */

#define TICKWIRE_NAGLE	       0x01u
#define TICKWIRE_RENO	       0x02u /* in place of CUBIC */
#define TICKWIRE_NO_TIMESTAMPS 0x04u
#define TICKWIRE_NO_SACK       0x08u
/*
 * For a listener: its address is that of another host, whose traffic passes through. Requests are
 * given to tickwire_accept() unanswered. Connect on behalf of each, or reject it.
 */
#define TICKWIRE_TRANSPARENT 0x10u

/* A listener's pass to its connections. All 0 is the default. */
struct tickwire_options {
	uint32_t flags;
	uint32_t send_buffer;	 /* bytes, up to 3 MiB; 0 grows with need */
	uint32_t receive_buffer; /* likewise; for UDP, 0 is 256 KiB */
	/* Without an answer to a SYN, to data or to a shut window's probes; 0 for Linux's retries.
	 */
	uint32_t timeout_ms;
	uint16_t keepalive_s; /* of silence before the first probe; 0 for none */
	/*
	 * Contexts on one card can share a port: this one is number `share`, from 0, of `shares`.
	 * A peer's port decides which gets it. 0 shares is the same as 1.
	 */
	uint8_t share;
	uint8_t shares;
	uint32_t backlog; /* 0 for 1,024 */
	uint32_t reserved[6];
};

/* `options` may be NULL. A port of 0 picks a free one. Both explain. */
int tickwire_listen(struct tickwire_context *context, const struct tickwire_address *local,
		    const struct tickwire_options *options, tickwire_stream *listener);
int tickwire_open_udp(struct tickwire_context *context, const struct tickwire_address *local,
		      const struct tickwire_options *options, tickwire_stream *stream);

struct tickwire_arrival {
	tickwire_stream stream;
	struct tickwire_address remote;
	struct tickwire_address local;
};

/* Returns how many. What has already come for one is reported by the next poll. */
int tickwire_accept(struct tickwire_context *context, tickwire_stream listener,
		    struct tickwire_arrival *arrivals, unsigned int room);

/*
 * A call that takes a list of items does each in turn and sets its `result`. It returns how many of
 * those are not negative, and fails as a whole only if it could do nothing with any.
 */

struct tickwire_dial {
	struct tickwire_address remote;
	int32_t result;
	void *user;
	/*
	 * 0, or a request from a transparent listener. Then `remote` is ignored: the SYN goes on to
	 * where it was bound, with its own source and sequence number, and so does the answer.
	 */
	tickwire_stream on_behalf_of;
	tickwire_stream stream; /* out */
};

/* Each ends in TICKWIRE_CONNECTED or TICKWIRE_FAILED, and can be sent to meanwhile. Explains. */
int tickwire_connect(struct tickwire_context *context, const struct tickwire_options *options,
		     struct tickwire_dial *dials, unsigned int count);

/* What its events carry. */
int tickwire_set_user(struct tickwire_context *context, tickwire_stream stream, void *user);

struct tickwire_stream_info {
	struct tickwire_address local;
	struct tickwire_address remote;
	const char *state; /* as RFC 9293 spells it, or "LISTEN", "REQUEST" or "UDP" */
	uint64_t bytes_acked;
	uint64_t bytes_received;
	uint32_t unread;
	uint32_t unacked; /* sent or not */
	uint32_t retransmits;
	uint32_t rtt_us;
	uint32_t mss;
	int32_t error;
	uint32_t reserved[10];
};

int tickwire_describe(struct tickwire_context *context, tickwire_stream stream,
		      struct tickwire_stream_info *info);

/* Closing streams. Both close each that is valid, and return `count`, or -EBADF if any is not. */

/* What was sent is still delivered, and then FIN. With bytes unread it resets, as Linux does. */
int tickwire_close(struct tickwire_context *context, const tickwire_stream *streams,
		   unsigned int count);
/* Resets a connection, and refuses a request. */
int tickwire_reject(struct tickwire_context *context, const tickwire_stream *streams,
		    unsigned int count);

/* TCP data. A result is a count of bytes, -EAGAIN, -EBADF, -EINVAL or the connection's error. */

#define TICKWIRE_END 1u /* for send and commit: if all these bytes are taken, FIN follows them */

struct tickwire_io {
	tickwire_stream stream;
	void *data;
	uint32_t length;
	uint32_t flags;
	int32_t result;
	uint32_t reserved;
};

/* Copies up to `length` bytes to `data`. A result of 0 is the end. */
int tickwire_receive(struct tickwire_context *context, struct tickwire_io *items,
		     unsigned int count);
/*
 * Points `data` and `length` at the first run of unread bytes, which stay there until they are
 * consumed or the stream is closed. A result of 0 is the end.
 */
int tickwire_peek(struct tickwire_context *context, struct tickwire_io *items, unsigned int count);
/* Drops `length` unread bytes. -EINVAL if there are fewer. */
int tickwire_consume(struct tickwire_context *context, struct tickwire_io *items,
		     unsigned int count);

/* Takes as many of the bytes as there is room for. What may leave has left when this returns. */
int tickwire_send(struct tickwire_context *context, struct tickwire_io *items, unsigned int count);
/*
 * Points `data` at room in the send buffer, and cuts `length` down to what there is in one run.
 * The room lasts until the stream's next reserve, commit, send or close.
 */
int tickwire_reserve(struct tickwire_context *context, struct tickwire_io *items,
		     unsigned int count);
/* Sends the first `length` bytes of that room. */
int tickwire_commit(struct tickwire_context *context, struct tickwire_io *items,
		    unsigned int count);

/* UDP data */

struct tickwire_datagram {
	void *data;
	uint32_t length;
	struct tickwire_address peer;
};

#define TICKWIRE_COPY 1u

/*
 * Returns how many. Each points at its payload where it lies, to be read only. That lasts until the
 * stream's next receive or close, and unless the context is shared, only until the next poll.
 *
 * With TICKWIRE_COPY, `data` and `length` give the caller's buffers. A datagram that is too long
 * for its buffer stays, and if it is the first the call gives -EMSGSIZE.
 */
int tickwire_receive_datagrams(struct tickwire_context *context, tickwire_stream stream,
			       struct tickwire_datagram *datagrams, unsigned int room,
			       unsigned int flags);
/*
 * Returns how many have left, or wait for ARP. If not even the first: -EAGAIN (the device is full),
 * -EMSGSIZE, -ENETUNREACH, -EHOSTUNREACH or -EINVAL.
 */
int tickwire_send_datagrams(struct tickwire_context *context, tickwire_stream stream,
			    const struct tickwire_datagram *datagrams, unsigned int count);

#ifdef __cplusplus
}
#endif

#endif
