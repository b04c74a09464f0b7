// SPDX-License-Identifier: MIT
/* Finds the engine that an offset into BAR 1 belongs to. */
#include "card/parts.h"

static const struct {
	uint32_t (*read)(struct card *card, uint32_t offset);
	void (*write)(struct card *card, uint32_t offset, uint32_t value);
} blocks[CARD_ENGINE_BYTES / TW_ENGINE_BYTES] = {
	{ card_nvme_read, card_nvme_write },
	{ card_market_read, card_market_write },
};

static bool is_register(uint32_t offset)
{
	return offset < CARD_ENGINE_BYTES && offset % sizeof(uint32_t) == 0;
}

uint32_t card_bar1_read(struct card *card, uint32_t offset)
{
	if (!is_register(offset))
		return 0;
	return blocks[offset / TW_ENGINE_BYTES].read(card, offset % TW_ENGINE_BYTES);
}

void card_bar1_write(struct card *card, uint32_t offset, uint32_t value)
{
	if (is_register(offset))
		blocks[offset / TW_ENGINE_BYTES].write(card, offset % TW_ENGINE_BYTES, value);
}
