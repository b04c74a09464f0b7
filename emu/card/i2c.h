/* SPDX-License-Identifier: MIT */
/* I2C_PINS, and the board EEPROM and two transceivers behind it. */
#ifndef EMU_CARD_I2C_H
#define EMU_CARD_I2C_H

#include <stdbool.h>
#include <stdint.h>

#include "card/registers.h"

enum chip_phase {
	CHIP_IDLE,
	CHIP_ADDRESS,
	CHIP_OFFSET,
	CHIP_WRITE,
	CHIP_READ
};

struct i2c_chip {
	uint8_t memory[TW_EEPROM_BYTES];
	bool is_eeprom;
	int64_t busy_until; /* an EEPROM does not answer while it stores a page */
	bool written;
	enum chip_phase phase;
	uint8_t offset;
	uint8_t byte;	     /* being shifted in or out */
	unsigned int pulses; /* of this byte; the ninth carries the acknowledge */
	bool acknowledged;
	bool pulls_sda;
};

struct card_i2c {
	uint32_t pins;
	struct i2c_chip eeprom;
	struct i2c_chip modules[TW_CAGES];
};

void card_i2c_init(struct card_i2c *i2c, uint8_t unit);
/* The chips keep their contents, as they are not part of the FPGA. */
void card_i2c_reset(struct card_i2c *i2c);
uint32_t card_i2c_read(const struct card_i2c *i2c);
void card_i2c_write(struct card_i2c *i2c, int64_t now, uint32_t pins);

#endif
