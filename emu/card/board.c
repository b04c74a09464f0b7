// SPDX-License-Identifier: MIT
/* The global and board registers. */
#include "card/parts.h"

#define ABILITIES                                                                         \
	(TW_ABILITY_MSI | TW_ABILITY_CLOCK_64 | TW_ABILITY_TRIM_FINE | TW_ABILITY_BLINK | \
	 TW_ABILITY_10G)
#define PPS_WRITABLE \
	(TW_PPS_TERMINATE | TW_PPS_OUTPUT_ENABLE | TW_PPS_OUTPUT_LEVEL | TW_PPS_RISING_EDGE)

#define WORD(offset) ((offset) / sizeof(uint32_t))

static const uint32_t constants[WORD(TW_REG_PORT(0))] = {
	[WORD(TW_REG_ABI_REV)] = TW_ABI_REV,
	[WORD(TW_REG_BOARD_KIND)] = TW_BOARD_V5P,
	[WORD(TW_REG_BUILD_TIME)] = 1704067200, /* 2024-01-01 */
	[WORD(TW_REG_DMA_BITS)] = 64,
	[WORD(TW_REG_CARD_OUI)] = 0x5f3f64,
	[WORD(TW_REG_IMAGE_KIND)] = TW_IMAGE_USER_LOGIC,
	[WORD(TW_REG_TICK_RATE)] = CARD_TICK_RATE,
	[WORD(TW_REG_USER_REG_OFF)] = CARD_USER_REG_OFF,
	[WORD(TW_REG_USER_MEM_OFF)] = CARD_USER_MEM_OFF,
	[WORD(TW_REG_DIE_TEMP)] = 2580, /* 40.6 C */
	[WORD(TW_REG_V_CORE)] = 1161,	/* 0.85 V */
	[WORD(TW_REG_V_AUX)] = 2458,	/* 1.8 V */
	[WORD(TW_REG_AUX_POWER)] = 1,
};

uint32_t card_board_read(const struct card *card, uint32_t offset)
{
	switch (offset) {
	case TW_REG_SWITCHING:
		return card->board.switching;
	case TW_REG_DONE_BASE_HI:
		return card->board.done.hi;
	case TW_REG_DONE_BASE_LO:
		return card->board.done.lo;
	case TW_REG_TICK_LO:
		return card_tick(card);
	case TW_REG_TICK_HI:
		return card_clock_ticks(&card->clock, card->now) >> 32;
	case TW_REG_TRIM_COARSE:
		return card->clock.coarse;
	case TW_REG_TRIM_FINE:
		return card->clock.fine;
	case TW_REG_ABILITIES:
		return ABILITIES | (card->config.ate_ports ? TW_ABILITY_ATE : 0);
	case TW_REG_EXTRA_RINGS:
		return card->switches.no_steering ? 0 : CARD_EXTRA_RINGS;
	case TW_REG_ATE_PORTS:
		return card->config.ate_ports;
	case TW_REG_MIRROR_MAP:
		return card->board.mirror_map;
	case TW_REG_LED:
		return card->board.led;
	case TW_REG_USER_VERSION:
		return card->config.logic.version;
	case TW_REG_USER_APP_ID:
		return card->config.logic.app_id;
	case TW_REG_I2C_PINS:
		return card_i2c_read(&card->i2c);
	case TW_REG_OPTICS:
		return card->board.optics;
	case TW_REG_PPS_PINS:
		return card->board.pps_pins;
	case TW_REG_PULSE_WIDTH:
		return card->board.pulse_width;
	case TW_REG_PULSE_MODE:
		return card->board.pulse_mode;
	default:
		return constants[WORD(offset)];
	}
}

void card_board_write(struct card *card, uint32_t offset, uint32_t value)
{
	switch (offset) {
	case TW_REG_SWITCHING:
		card->board.switching = value & TW_SWITCHING_BITS;
		break;
	case TW_REG_DONE_BASE_HI:
		card->board.done.hi = value;
		break;
	case TW_REG_DONE_BASE_LO:
		card->board.done.lo = value;
		break;
	case TW_REG_TICK_LOAD_HI:
		card->clock.load_hi = value;
		break;
	case TW_REG_TICK_LOAD_LO:
		card_clock_load(&card->clock, card->now, value);
		break;
	case TW_REG_TRIM_COARSE:
		card_clock_trim(&card->clock, card->now, value, card->clock.fine);
		break;
	case TW_REG_TRIM_FINE:
		card_clock_trim(&card->clock, card->now, card->clock.coarse, value);
		break;
	case TW_REG_MIRROR_MAP:
		card->board.mirror_map = value;
		break;
	case TW_REG_LED:
		card->board.led = value;
		break;
	case TW_REG_BLINK:
		card->board.blink = value;
		break;
	case TW_REG_I2C_PINS:
		card_i2c_write(&card->i2c, card->now, value);
		break;
	case TW_REG_OPTICS:
		card->board.optics = value;
		break;
	case TW_REG_PPS_PINS:
		card->board.pps_pins = value & PPS_WRITABLE;
		break;
	case TW_REG_PULSE_WIDTH:
		card->board.pulse_width = value;
		break;
	case TW_REG_PULSE_MODE:
		card->board.pulse_mode = value;
		break;
	default:
		break;
	}
}
