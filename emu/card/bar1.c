// SPDX-License-Identifier: MIT
/* Finds the engine that an offset into BAR 1 belongs to. What is not listed reads 0. */
#include "card/parts.h"

#define NVME_BLOCK 0

static bool is_in(uint32_t block, uint32_t offset)
{
	return offset / TW_ENGINE_BYTES == block && offset % sizeof(uint32_t) == 0;
}

uint32_t card_bar1_read(struct card *card, uint32_t offset)
{
	return is_in(NVME_BLOCK, offset) ? card_nvme_read(card, offset % TW_ENGINE_BYTES) : 0;
}

void card_bar1_write(struct card *card, uint32_t offset, uint32_t value)
{
	if (is_in(NVME_BLOCK, offset))
		card_nvme_write(card, offset % TW_ENGINE_BYTES, value);
}
