/* SPDX-License-Identifier: MIT */
/* What the raw-frame library's files share, also with lib/native. None of it is public. */
#ifndef TW_RAW_INTERNAL_H
#define TW_RAW_INTERNAL_H

#include <errno.h>

#include "card/registers.h"
#include "port/tx.h"
#include "tickwire/raw.h"
#include "uapi/raw.h"

struct tw_raw_card {
	int fd;
	unsigned int holders; /* its opener, receivers and senders */
	struct tw_raw_card_facts facts;
	void *state; /* struct tw_raw_state */
	void *registers;
	void *logic_memory;
	void *extra_memory;
};

struct tw_raw_rx {
	const struct tw_slot *slots;
	const uint32_t *port_epoch;
	uint32_t epoch;	   /* in which `position` has its meaning */
	uint32_t position; /* only its slot and lap matter */
	bool mid_frame;
	uint16_t flag_for_tag; /* TW_RAW_REFLECTION on a ring that has them */
	unsigned int port;
	int ring;
	struct tw_raw_card *card;
	uint32_t tenancy; /* the port's, at the opening */
};

struct tw_raw_tx {
	struct tw_tx records;
	uint8_t *base;
	const uint32_t *port_epoch;
	uint32_t epoch; /* in which the outstanding records were sent */
	uint32_t longest_frame;
	uint32_t longest_payload;
	uint32_t begun_bytes;
	uint8_t begun_kind; /* 0 for none */
	unsigned int port;
	uint32_t tenancy; /* the port's, at the opening */
	struct tw_raw_card *card;
};

static inline const uint32_t *tw_raw_epoch(const struct tw_raw_card *card, unsigned int port)
{
	return &((const struct tw_raw_state *)card->state)->epoch[port];
}

static inline uint32_t tw_raw_tenancy(const struct tw_raw_card *card, unsigned int port)
{
	return tw_load_acquire(((const struct tw_raw_state *)card->state)->tenancy[port]);
}

/* Whether the port has left its namespace or the machine. Ask after reading its epoch. */
static inline bool tw_raw_rx_has_ended(const struct tw_raw_rx *rx)
{
	return tw_raw_tenancy(rx->card, rx->port) != rx->tenancy;
}

static inline bool tw_raw_is_up(uint32_t epoch)
{
	return epoch & 1;
}

static inline volatile uint32_t *tw_raw_register(const struct tw_raw_card *card, uint32_t offset)
{
	return (volatile uint32_t *)((uint8_t *)card->registers + offset);
}

/* error.c */
void tw_raw_explain(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));
/* Sets tw_raw_error(), and is -error. */
#define tw_raw_fail(error, ...) (tw_raw_explain(__VA_ARGS__), -(error))
/* The same for the errors that any request about a port can have. `doing` follows "cannot". */
int tw_raw_fail_port(const struct tw_raw_card *card, unsigned int port, int error,
		     const char *doing) __attribute__((cold));

/* card.c */
struct tw_raw_card *tw_raw_hold(struct tw_raw_card *card);
/* An ioctl on the card. Returns -errno, and leaves the explaining to the caller. */
int tw_raw_ask(const struct tw_raw_card *card, unsigned long command, void *request);
int tw_raw_port_facts(const struct tw_raw_card *card, unsigned int port,
		      struct tw_raw_port_facts *facts);
/* Maps the start of a region, at `*where` unless that is NULL, and takes its fault at once. */
int tw_raw_map(int fd, enum tw_raw_region region, size_t bytes, void **where);

#endif
