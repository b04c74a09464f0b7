// SPDX-License-Identifier: MIT
/* The engine's block of BAR 1. */
#include <stdlib.h>
#include <string.h>

#include "card/parts.h"

#define WORD(offset) ((offset) / sizeof(uint32_t))

void nvme_engine_forget(struct nvme_engine *engine, unsigned int number)
{
	if (engine->contexts[number])
		nvme_drop_all(&engine->contexts[number]->tracker);
	free(engine->contexts[number]);
	engine->contexts[number] = NULL;
}

void nvme_engine_reset(struct nvme_engine *engine)
{
	for (unsigned int number = 0; number < engine->used; number++)
		nvme_engine_forget(engine, number);
	memset(engine, 0, sizeof(*engine));
}

static void open_context(struct nvme_engine *engine, unsigned int number)
{
	const uint32_t *given = engine->registers[number];
	uint32_t format = given[WORD(TW_NVME_FORMAT)];
	uint32_t *counters = engine->counters[given[WORD(TW_NVME_LINK)] % TW_CARD_PORTS];
	struct nvme_context *context = calloc(1, sizeof(*context));

	nvme_engine_forget(engine, number);
	if (!context)
		return;
	context->connection = (struct nvme_connection){
		.local = given[WORD(TW_NVME_IP_LOCAL)],
		.peer = given[WORD(TW_NVME_IP_PEER)],
		.ports = given[WORD(TW_NVME_L4_PORTS)],
		.link = given[WORD(TW_NVME_LINK)],
	};
	context->cookie = given[WORD(TW_NVME_OPEN)];
	context->receiving = true;
	context->tracker.header_digest = format & TW_NVME_FORMAT_HEADER_DIGEST;
	context->tracker.data_digest = format & TW_NVME_FORMAT_DATA_DIGEST;
	context->tracker.data_start = format >> TW_NVME_PDO_SHIFT;
	context->tracker.expected = given[WORD(TW_NVME_RX_SEQ)];
	context->tracker.counters = context->spans.counters = counters;
	engine->contexts[number] = context;
	if (number >= engine->used)
		engine->used = number + 1;
}

static void command(struct card *card, struct nvme_context *context, const uint32_t *given,
		    uint32_t name)
{
	struct nvme_tracker *tracker = &context->tracker;
	uint64_t high = given[WORD(TW_NVME_EXTENT_HI)];
	uint32_t value = given[WORD(name)];

	if (card->switches.nvme_stall && (name == TW_NVME_DROP || name == TW_NVME_CLOSE))
		return;
	switch (name) {
	case TW_NVME_EXTENT_BYTES:
		nvme_buffers_describe(
			&tracker->buffers,
			(struct nvme_extent){ high << 32 | given[WORD(TW_NVME_EXTENT_LO)], value });
		break;
	case TW_NVME_BUFFER:
		nvme_drop(tracker, value);
		nvme_buffers_add(&tracker->buffers, value);
		break;
	case TW_NVME_DROP:
		nvme_drop(tracker, value);
		break;
	case TW_NVME_CLOSE:
		nvme_drop_all(tracker);
		context->receiving = false;
		break;
	case TW_NVME_ANSWER:
		nvme_answer(tracker, value, value & TW_NVME_ANSWER_YES);
		break;
	case TW_NVME_FORGET_SPANS:
		context->spans.added = 0;
		break;
	case TW_NVME_SPAN_BYTES:
		nvme_spans_add(&context->spans, given[WORD(TW_NVME_SPAN_SEQ)], value);
		break;
	default:
		break;
	}
}

static void write_context(struct card *card, uint32_t offset, uint32_t value)
{
	unsigned int number = offset / TW_NVME_CONTEXT_STRIDE;
	uint32_t name = offset % TW_NVME_CONTEXT_STRIDE;
	struct nvme_engine *engine = &card->nvme;

	engine->registers[number][WORD(name)] = value;
	if (name == TW_NVME_OPEN)
		open_context(engine, number);
	else if (engine->contexts[number])
		command(card, engine->contexts[number], engine->registers[number], name);
}

void card_nvme_write(struct card *card, uint32_t offset, uint32_t value)
{
	if (offset >= TW_NVME_CONTEXT(0))
		write_context(card, offset - TW_NVME_CONTEXT(0), value);
	else if (offset == TW_NVME_PORTS)
		card->nvme.ports = value;
	else if (offset == TW_NVME_HALT && (value & 1))
		card->nvme.halted = true;
	else if (offset == TW_NVME_RESET && (value & 1))
		nvme_engine_reset(&card->nvme);
}

uint32_t card_nvme_read(struct card *card, uint32_t offset)
{
	uint32_t port = (offset - TW_NVME_COUNTER(0, 0)) / TW_NVME_COUNTERS_STRIDE;
	uint32_t counter = WORD(offset % TW_NVME_COUNTERS_STRIDE);

	/* The model's DMA is over before a register can be written. */
	if (offset >= TW_NVME_CONTEXT(0))
		return offset % TW_NVME_CONTEXT_STRIDE == TW_NVME_BUSY &&
		       card->switches.nvme_stall && !card->nvme.halted;
	if (port < TW_CARD_PORTS)
		return counter < TW_NVME_COUNTERS ? card->nvme.counters[port][counter] : 0;
	switch (offset) {
	case TW_ENGINE_ID:
		return TW_ENGINE_ID_NVME;
	case TW_ENGINE_REVISION:
		return TW_NVME_ABI_REV;
	case TW_NVME_CONTEXTS:
		return TW_NVME_MAX_CONTEXTS;
	case TW_NVME_HALT:
		return card->nvme.halted;
	case TW_NVME_PORTS:
		return card->nvme.ports;
	default:
		return 0;
	}
}
