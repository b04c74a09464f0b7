// SPDX-License-Identifier: MIT
#include "bench.h"

#include <stdlib.h>

struct bench bench;
struct card *const card = &bench.rig.card;
const uint8_t port_mac[2][MAC_BYTES] = {
	{ 0x64, 0x3f, 0x5f, 0x01, 0x02, 0x00 },
	{ 0x64, 0x3f, 0x5f, 0x01, 0x02, 0x01 },
};

static void dma_write(void *context, uint64_t address, const void *data, size_t bytes)
{
	struct bench *host = context;
	uint32_t word;

	host->last_dma = address;
	if (address - RAM_BASE <= sizeof(host->ram) - bytes) {
		memcpy((uint8_t *)&host->ram + (address - RAM_BASE), data, bytes);
	} else if (address - BAR0_ADDRESS < card_register_bytes(card)) {
		for (size_t at = 0; at + sizeof(word) <= bytes; at += sizeof(word)) {
			memcpy(&word, (const uint8_t *)data + at, sizeof(word));
			card_write(card, address - BAR0_ADDRESS + at, word);
		}
	}
}

static void interrupt(void *context)
{
	struct bench *host = context;

	host->interrupts++;
	host->interrupted_at = host->now;
}

static void transmit(void *context, unsigned int port, const uint8_t *data, size_t bytes)
{
	struct bench *host = context;
	struct frame *frame = &host->wire[host->sent++ % WIRE_FRAMES];

	assert_in_range(bytes, TW_MIN_FRAME, CARD_MAX_FRAME);
	frame->port = port;
	frame->bytes = bytes;
	memcpy(frame->data, data, bytes);
}

static int64_t now(void *context)
{
	return ((struct bench *)context)->now;
}

static void say(void *context, const char *line)
{
	struct bench *host = context;

	host->lines++;
	snprintf(host->last_line, sizeof(host->last_line), "%s", line);
}

static int64_t real_now(void *context)
{
	return ((struct bench *)context)->real_now;
}

static void observe(void *context, const uint8_t *frame, size_t bytes)
{
	(void)frame;
	(void)bytes;
	((struct bench *)context)->observed++;
}

static void probe_finished(void *context)
{
	((struct bench *)context)->probe_finished = true;
}

struct rig_config default_config(void)
{
	return (struct rig_config){
		.card = { .ports = 2, .ate_ports = 3, .logic = logic_trigger },
		.fault_port = RIG_EVERY_PORT,
		.seed = 1,
	};
}

void power_up(const struct rig_config *config)
{
	const struct rig_host host = {
		.card = { &bench, dma_write, interrupt, transmit, now, say },
		.observe = observe,
		.real_now = real_now,
		.probe_finished = probe_finished,
	};
	struct rig_config whole = *config;

	memset(&bench, 0, sizeof(bench));
	memset(bench.ram.rings, TW_RING_FILL, sizeof(bench.ram.rings));
	/* On the heap, so that the sanitizer sees a read beyond it. */
	bench.memory = calloc(1, CARD_MEMORY_BYTES);
	assert_non_null(bench.memory);
	whole.card.memory = bench.memory;
	card->switches = CARD_DEFAULT_SWITCHES;
	assert_true(rig_init(&bench.rig, &whole, &host));
}

void start_ports(void)
{
	set_base(TW_REG_DONE_BASE_HI, TW_REG_DONE_BASE_LO, DONE_ADDRESS);
	set(TW_REG_OPTICS, TW_OPTICS_ON(0) | TW_OPTICS_ON(1));
	for (unsigned int port = 0; port < 2; port++) {
		set(TW_REG_MAC_HEAD(port), 0x5f3f64);
		set(TW_REG_MAC_TAIL(port), 0x000201 | port << 16);
		set_base(TW_REG_RING_HI(port), TW_REG_RING_LO(port), RING_ADDRESS(port));
		set(TW_REG_RUN(port), 1);
	}
}

int set_up(void **state)
{
	struct rig_config config = default_config();

	(void)state;
	power_up(&config);
	start_ports();
	return 0;
}

int tear_down(void **state)
{
	(void)state;
	card_destroy(card);
	free(bench.memory);
	return 0;
}

void pass_time(int64_t ns)
{
	int64_t end = bench.now + ns;

	while (rig_deadline(&bench.rig) <= end) {
		if (rig_deadline(&bench.rig) > bench.now)
			bench.now = rig_deadline(&bench.rig);
		rig_advance(&bench.rig);
	}
	bench.now = end;
}

uint32_t get(uint32_t offset)
{
	return card_read(card, offset);
}

void set(uint32_t offset, uint32_t value)
{
	card_write(card, offset, value);
}

void set_base(uint32_t hi, uint32_t lo, uint64_t address)
{
	set(lo, (uint32_t)address | (address >> 32 ? 0 : TW_DMA_BELOW_4G));
	set(hi, address >> 32);
}

struct frame make_frame(unsigned int port, size_t bytes, uint8_t mark)
{
	struct frame frame = { .bytes = bytes };

	for (size_t at = 0; at < bytes; at++)
		frame.data[at] = (uint8_t)(mark + at);
	memcpy(frame.data, port_mac[port], MAC_BYTES);
	store_be16(frame.data + ETHER_TYPE, 0x88b5); /* for experiments */
	return frame;
}

void arrive(unsigned int port, const struct frame *frame)
{
	rig_receive(&bench.rig, port, frame->data, frame->bytes);
}

bool try_take(unsigned int ring, struct frame *frame)
{
	uint32_t position = bench.read_position[ring];

	frame->bytes = 0;
	do {
		const struct tw_slot *slot = &bench.ram.rings[ring][position % TW_RING_SLOTS];
		size_t bytes = tw_trailer_count(slot->trailer) ?: TW_SLOT_DATA;

		if (tw_trailer_lap(slot->trailer) != (uint8_t)(position++ / TW_RING_SLOTS))
			return false;
		memcpy(frame->data + frame->bytes, slot->data, bytes);
		frame->bytes += bytes;
		frame->trailer = slot->trailer;
	} while (!tw_trailer_count(frame->trailer));
	bench.read_position[ring] = position;
	return true;
}

struct frame take(unsigned int ring)
{
	struct frame frame = { 0 };

	assert_true(try_take(ring, &frame));
	return frame;
}

bool ring_is_empty(unsigned int ring)
{
	struct frame frame;

	return !try_take(ring, &frame);
}

void assert_carries(const struct frame *got, const struct frame *sent)
{
	size_t padded = sent->bytes < TW_MIN_FRAME ? TW_MIN_FRAME : sent->bytes;

	assert_int_equal(got->bytes, padded + TW_FCS_BYTES);
	assert_memory_equal(got->data, sent->data, padded);
}

struct tw_tx_record *load_raw(unsigned int port, const struct frame *frame)
{
	struct tw_tx_record *record = (void *)(bench.memory + (size_t)port * CARD_TX_BYTES);

	*record = (struct tw_tx_record){
		.report = TW_REPORT_NONE,
		.size = TW_RAW_SIZE(frame->bytes),
		.kind = TW_RECORD_RAW,
	};
	memcpy(record + 1, frame->data, frame->bytes);
	return record;
}

void ring_doorbell(unsigned int port)
{
	set(TW_REG_DOORBELL(port), port * CARD_TX_BYTES);
}

const struct frame *last_sent(void)
{
	assert_true(bench.sent > 0);
	return &bench.wire[(bench.sent - 1) % WIRE_FRAMES];
}
