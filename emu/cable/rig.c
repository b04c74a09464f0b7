// SPDX-License-Identifier: MIT
#include "cable/rig.h"

#include "card/random.h"

static int64_t now(void *context)
{
	const struct rig *rig = context;

	return rig->host.card.now(rig->host.card.context);
}

static int64_t real_now(void *context)
{
	const struct rig *rig = context;

	return rig->host.real_now(rig->host.card.context);
}

static void dma_write(void *context, uint64_t address, const void *data, size_t bytes)
{
	const struct rig *rig = context;

	rig->host.card.dma_write(rig->host.card.context, address, data, bytes);
}

static void say(void *context, const char *line)
{
	const struct rig *rig = context;

	rig->host.card.say(rig->host.card.context, line);
}

static void deliver_interrupt(void *context)
{
	const struct rig *rig = context;

	rig->host.card.interrupt(rig->host.card.context);
}

static void card_interrupts(void *context)
{
	struct rig *rig = context;

	if (!rig->config.probing || !probe_holds_interrupt(&rig->probe))
		deliver_interrupt(rig);
}

static void card_transmits(void *context, unsigned int port, const uint8_t *frame, size_t bytes)
{
	struct rig *rig = context;

	strand_carry(&rig->cables[port].outward, now(rig), frame, bytes);
}

static void probe_transmits(void *context, const uint8_t *frame, size_t bytes)
{
	struct rig *rig = context;

	strand_carry(&rig->cables[RIG_PROBE_PORT].inward, now(rig), frame, bytes);
}

static void probe_finishes(void *context)
{
	const struct rig *rig = context;

	rig->host.probe_finished(rig->host.card.context);
}

static bool is_probed(const struct rig *rig, unsigned int port)
{
	return rig->config.probing && port == RIG_PROBE_PORT;
}

static void reaches_far_end(void *context, const uint8_t *frame, size_t bytes)
{
	const struct rig_cable *cable = context;
	struct rig *rig = cable->rig;

	rig->host.observe(rig->host.card.context, frame, bytes);
	if (rig->config.crossover)
		card_receive(&rig->card, cable->port ^ 1, frame, bytes);
	else if (is_probed(rig, cable->port))
		probe_receive(&rig->probe, now(rig), frame, bytes);
	else
		rig->host.card.transmit(rig->host.card.context, cable->port, frame, bytes);
}

static void reaches_card(void *context, const uint8_t *frame, size_t bytes)
{
	const struct rig_cable *cable = context;
	struct rig *rig = cable->rig;

	rig->host.observe(rig->host.card.context, frame, bytes);
	card_receive(&rig->card, cable->port, frame, bytes);
}

static bool is_faulty(const struct rig_config *config, int port)
{
	return config->fault_port == RIG_EVERY_PORT || config->fault_port == port ||
	       (config->crossover && config->fault_port == (port ^ 1));
}

/* Each strand has its own numbers, so traffic on one does not change the faults on another. */
static void lay_cable(struct rig *rig, unsigned int port, uint64_t *seeds)
{
	static const struct fault_rates flawless;
	struct rig_cable *cable = &rig->cables[port];

	cable->rig = rig;
	cable->port = port;
	cable->outward = (struct strand){
		.rates = is_faulty(&rig->config, (int)port) ? &rig->rates : &flawless,
		.counters = &rig->faults,
		.random = seeded_next(seeds),
		.deliver = reaches_far_end,
		.context = cable,
	};
	cable->inward = cable->outward;
	cable->inward.random = seeded_next(seeds);
	cable->inward.deliver = reaches_card;
}

bool rig_init(struct rig *rig, const struct rig_config *config, const struct rig_host *host)
{
	const struct card_host card_host = {
		.context = rig,
		.dma_write = dma_write,
		.interrupt = card_interrupts,
		.transmit = card_transmits,
		.now = now,
		.say = say,
	};
	const struct probe_host probe_host = {
		.context = rig,
		.transmit = probe_transmits,
		.interrupt = deliver_interrupt,
		.real_now = real_now,
		.finished = probe_finishes,
		.register_reads = &rig->card.counters.register_reads,
	};
	uint64_t seeds = config->seed;

	rig->config = *config;
	rig->host = *host;
	for (unsigned int port = 0; port < config->card.ports; port++)
		lay_cable(rig, port, &seeds);
	if (config->probing)
		probe_init(&rig->probe, &config->probe, &probe_host);
	return card_init(&rig->card, &config->card, &card_host);
}

void rig_receive(struct rig *rig, unsigned int port, const uint8_t *frame, size_t bytes)
{
	if (!rig->config.crossover && !is_probed(rig, port))
		strand_carry(&rig->cables[port].inward, now(rig), frame, bytes);
}

int64_t rig_deadline(const struct rig *rig)
{
	int64_t deadline = card_deadline(&rig->card);

	for (unsigned int port = 0; port < rig->config.card.ports; port++) {
		deadline = earlier(deadline, strand_deadline(&rig->cables[port].outward));
		deadline = earlier(deadline, strand_deadline(&rig->cables[port].inward));
	}
	return rig->config.probing ? earlier(deadline, probe_deadline(&rig->probe)) : deadline;
}

void rig_advance(struct rig *rig)
{
	card_advance(&rig->card);
	for (unsigned int port = 0; port < rig->config.card.ports; port++) {
		strand_advance(&rig->cables[port].outward, now(rig));
		strand_advance(&rig->cables[port].inward, now(rig));
	}
	if (rig->config.probing)
		probe_advance(&rig->probe, now(rig));
}
