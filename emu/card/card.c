// SPDX-License-Identifier: MIT
/* The ways into the card, and the loop that does its queued work. */
#include <stdarg.h>
#include <string.h>

#include "card/parts.h"

/*
 * Logic can feed itself for ever through a looped port. After so many frames in one call the
 * receivers rest, so that the guest and the rest of the emulator get their turn.
 */
#define FRAMES_PER_CALL 256
#define REST_NS		1000000

#define MIB 0x100000

static void power_on(struct card *card)
{
	for (unsigned int number = 0; number < card->config.ports; number++) {
		struct card_port *port = &card->ports[number];

		card_rx_discard(port);
		memset(port, 0, sizeof(*port));
		port->number = number;
		port->mbps = 10000;
	}
	card->board = (struct card_board){ 0 };
	card->clock = (struct card_clock){ .since = card->now };
	card_i2c_reset(&card->i2c);
	card_fabric_reset(card);
	nvme_engine_reset(&card->nvme);
	card_market_reset(card);
	card->rest_until = 0;
	card->reset_wanted = false;
}

bool card_init(struct card *card, const struct card_config *config, const struct card_host *host)
{
	card->config = *config;
	card->host = *host;
	if (!card_fabric_init(card))
		return false;
	card_i2c_init(&card->i2c, config->unit);
	card_reset(card);
	return true;
}

void card_destroy(struct card *card)
{
	for (unsigned int number = 0; number < card->config.ports; number++)
		card_rx_discard(&card->ports[number]);
	card_fabric_destroy(card);
	nvme_engine_reset(&card->nvme);
	card_market_reset(card);
}

void card_say(struct card *card, const char *format, ...)
{
	char line[2 * FAULT_TEXT_BYTES];
	va_list values;

	va_start(values, format);
	vsnprintf(line, sizeof(line), format, values);
	va_end(values);
	card->host.say(card->host.context, line);
}

uint32_t card_register_bytes(const struct card *card)
{
	return TW_REG_STEERING(card->config.ports) <= 8 * MIB ? 8 * MIB : 16 * MIB;
}

static int64_t receive_deadline(const struct card *card, const struct card_port *port)
{
	int64_t deadline = card_rx_deadline(port);

	return deadline > card->rest_until ? deadline : card->rest_until;
}

static int64_t ports_deadline(const struct card *card)
{
	int64_t deadline = CARD_NEVER;

	for (unsigned int number = 0; number < card->config.ports; number++) {
		deadline = earlier(deadline, card_tx_deadline(&card->ports[number]));
		deadline = earlier(deadline, card_reflector_deadline(&card->ports[number]));
		deadline = earlier(deadline, receive_deadline(card, &card->ports[number]));
	}
	return deadline;
}

int64_t card_deadline(const struct card *card)
{
	return earlier(earlier(ports_deadline(card), card_market_deadline(card)), card->fabric.due);
}

static void work(struct card *card)
{
	unsigned int frames = 0;

	while (ports_deadline(card) <= card->now) {
		for (unsigned int number = 0; number < card->config.ports; number++) {
			struct card_port *port = &card->ports[number];

			if (card_tx_deadline(port) <= card->now)
				card_tx_step(card, port);
			if (card_reflector_deadline(port) <= card->now)
				card_reflector_step(card, port);
			if (receive_deadline(card, port) > card->now)
				continue;
			card_rx_step(card, port);
			if (++frames == FRAMES_PER_CALL)
				card->rest_until = card->host.now(card->host.context) + REST_NS;
		}
	}
}

/* Fails when the caller is the card's own DMA, interrupt or frame, come back to it. */
static bool enter(struct card *card)
{
	if (card->busy)
		return false;
	card->busy = true;
	card->now = card->host.now(card->host.context);
	return true;
}

static void leave(struct card *card)
{
	work(card);
	card_market_advance(card);
	if (card->fabric.due <= card->now) {
		card_fabric_run(card);
		work(card);
	}
	if (card->reset_wanted)
		power_on(card);
	card->busy = false;
}

void card_reset(struct card *card)
{
	card->reset_wanted = true;
	if (!enter(card))
		return;
	power_on(card);
	leave(card);
}

static uint32_t read_bar(struct card *card, uint32_t (*read)(struct card *, uint32_t),
			 uint32_t offset)
{
	uint32_t value;

	if (!enter(card))
		return 0;
	card->counters.register_reads++;
	value = read(card, offset);
	leave(card);
	return value;
}

static void write_bar(struct card *card, void (*write)(struct card *, uint32_t, uint32_t),
		      uint32_t offset, uint32_t value)
{
	if (!enter(card))
		return;
	card->counters.register_writes++;
	write(card, offset, value);
	leave(card);
}

uint32_t card_read(struct card *card, uint32_t offset)
{
	return read_bar(card, card_bar0_read, offset);
}

void card_write(struct card *card, uint32_t offset, uint32_t value)
{
	write_bar(card, card_bar0_write, offset, value);
}

uint32_t card_engine_read(struct card *card, uint32_t offset)
{
	return read_bar(card, card_bar1_read, offset);
}

void card_engine_write(struct card *card, uint32_t offset, uint32_t value)
{
	write_bar(card, card_bar1_write, offset, value);
}

void card_receive(struct card *card, unsigned int port, const uint8_t *frame, size_t bytes)
{
	struct card_port *to = &card->ports[port];
	bool outermost = enter(card);

	/* Cables have no length: a frame from one of the card's own ports arrives as it leaves. */
	if (card_port_has_link(card, to) && !(to->mode & TW_MODE_LOOPBACK))
		card_rx_arrive(card, to, frame, bytes,
			       card->leaving_at ?: card_next_cycle(card, 0));
	if (outermost)
		leave(card);
}

void card_advance(struct card *card)
{
	if (enter(card))
		leave(card);
}
