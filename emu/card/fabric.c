// SPDX-License-Identifier: MIT
/* When the logic is clocked, and what a cycle consists of. fabric.h explains the model of time. */
#include <inttypes.h>
#include <string.h>

#include "card/parts.h"

/* Logic can stay busy for ever. After so many cycles it rests, so that the guest gets its turn. */
#define CYCLES_PER_RUN	16384
#define REST_NS		4000000
#define RESTLESS_CYCLES (UINT64_C(64) * CYCLES_PER_RUN)
#define BURST_WAIT_NS	100000000

bool card_fabric_init(struct card *card)
{
	const struct card_config *config = &card->config;
	struct fabric *fabric = &card->fabric;

	fabric->io = (struct tw_logic_io){
		.revision = TW_LOGIC_REVISION,
		.ports = config->ports,
		.ate_ports = config->ate_ports,
		.state = malloc(config->logic.state_bytes ?: 1),
		.memory = config->memory + CARD_USER_MEM_OFF,
		.memory_bytes = CARD_MEMORY_BYTES - CARD_USER_MEM_OFF,
		.counters = &card->counters.logic,
	};
	for (unsigned int number = 0; number < TW_LOGIC_PORTS; number++)
		fabric->io.port[number] = &fabric->ports[number].signals;
	if (config->waveform)
		waveform_begin(&fabric->waveform, config->waveform, config->ports);
	return fabric->io.state;
}

static void clear_ports(struct fabric *fabric)
{
	for (unsigned int number = 0; number < TW_LOGIC_PORTS; number++)
		card_queue_clear(&fabric->ports[number].feed.frames);
	memset(fabric->ports, 0, sizeof(fabric->ports));
}

void card_fabric_destroy(struct card *card)
{
	clear_ports(&card->fabric);
	free(card->fabric.io.state);
}

void card_fabric_wake(struct card *card)
{
	if (card->config.logic.clock)
		card->fabric.due = card->now;
}

void card_fabric_reset(struct card *card)
{
	struct fabric *fabric = &card->fabric;

	clear_ports(fabric);
	memset(fabric->io.state, 0, card->config.logic.state_bytes);
	fabric->awake = false;
	fabric->gathered = 0;
	fabric->due = CARD_NEVER;
	if (!card->config.logic.reset)
		return;
	card->config.logic.reset(&fabric->io);
	card_fabric_wake(card);
}

static void catch_up(struct card *card)
{
	struct fabric *fabric = &card->fabric;

	fabric->cycle = later(fabric->cycle, card_clock_cycle(card->now));
	if (!fabric->awake)
		fabric->io.cycle = fabric->cycle;
}

uint32_t card_fabric_read(struct card *card, uint32_t offset)
{
	if (!card->config.logic.read)
		return 0;
	catch_up(card);
	card_fabric_wake(card);
	return card->config.logic.read(&card->fabric.io, offset);
}

void card_fabric_write(struct card *card, uint32_t offset, uint32_t value)
{
	if (!card->config.logic.write)
		return;
	catch_up(card);
	card_fabric_wake(card);
	card->config.logic.write(&card->fabric.io, offset, value);
}

void card_fabric_receive(struct card *card, unsigned int port, const struct card_arrival *arrival)
{
	const struct tw_logic *logic = &card->config.logic;
	struct fabric *fabric = &card->fabric;

	if (!logic->clock || logic->ignored_ports >> port & 1)
		return;
	if (!card_feed_add(&fabric->ports[port].feed, arrival))
		card->counters.logic_lost_frames++;
	else if (++fabric->gathered < card->switches.logic_burst)
		fabric->due = earlier(fabric->due, card->now + BURST_WAIT_NS);
	else
		card_fabric_wake(card);
}

/*
 * On a card, what the logic had begun is out within microseconds, and the host counts on that when
 * it stops a connection. So a rest must not hold it back.
 */
void card_fabric_gate_shut(struct card *card)
{
	if (card->fabric.awake)
		card_fabric_wake(card);
}

/* Most ports are at rest in most cycles, so these two tests decide what a cycle costs. */

static bool feed_rests(const struct fabric_port *port)
{
	return !port->feed.frames.first && !port->feed.gap;
}

static bool intake_rests(const struct fabric_port *port)
{
	return port->intake.settled && !port->signals.tx_sof_net &&
	       port->signals.payload_conn_id == port->intake.asked[0].id &&
	       port->signals.payload_length == port->intake.asked[0].length;
}

/* Returns whether anything is left to do. Absent ports take part, to report a payload. */
static bool simulate_cycle(struct card *card)
{
	struct fabric *fabric = &card->fabric;
	bool busy;

	for (unsigned int number = 0; number < TW_LOGIC_PORTS; number++) {
		if (!feed_rests(&fabric->ports[number]))
			card_feed_cycle(&fabric->ports[number], fabric->cycle);
		if (!intake_rests(&fabric->ports[number]))
			card_intake_cycle(card, number);
	}
	if (fabric->waveform.file)
		waveform_record(&fabric->waveform, &fabric->io, card->counters.logic_faults);
	busy = card_market_offer(card);
	busy |= card->config.logic.clock(&fabric->io);
	fabric->cycle++;
	fabric->io.cycle++;
	for (unsigned int number = 0; number < TW_LOGIC_PORTS && !busy; number++)
		busy = !feed_rests(&fabric->ports[number]) || !intake_rests(&fabric->ports[number]);
	return busy;
}

static void rest(struct card *card)
{
	struct fabric *fabric = &card->fabric;

	fabric->due = card->host.now(card->host.context) + REST_NS;
	fabric->restless += CYCLES_PER_RUN;
	if (fabric->restless == RESTLESS_CYCLES)
		card_say(card,
			 "the logic has not been idle for %" PRIu64
			 " cycles, which slows the guest: "
			 "let clock() return false when it has nothing to do",
			 RESTLESS_CYCLES);
}

void card_fabric_run(struct card *card)
{
	struct fabric *fabric = &card->fabric;
	unsigned int cycles = 0;

	catch_up(card);
	/* The host may have moved a window since the last run. */
	for (unsigned int number = 0; number < TW_LOGIC_PORTS; number++)
		fabric->ports[number].intake.settled = false;
	do
		fabric->awake = simulate_cycle(card);
	while (fabric->awake && ++cycles < CYCLES_PER_RUN);
	card->counters.logic_cycles += cycles + !fabric->awake;
	fabric->gathered = 0;
	if (fabric->awake) {
		rest(card);
	} else {
		fabric->due = CARD_NEVER;
		fabric->restless = 0;
	}
	if (fabric->waveform.file && !waveform_flush(&fabric->waveform))
		card_say(card, "stopped writing the waveform: %m");
}
