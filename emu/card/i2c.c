// SPDX-License-Identifier: MIT
#include "card/i2c.h"

#include <stdio.h>
#include <string.h>

#define EEPROM_WRITE_NS 3000000

/* SFF-8636 */
enum {
	MODULE_LAST_CONTROL = 106,
	MODULE_UPPER_ID = 128,
	MODULE_VENDOR = 148,
	MODULE_PART = 168
};
enum {
	MODULE_SERIAL = 196,
	MODULE_TEXT_BYTES = 16
};

struct lines {
	bool scl;
	bool sda;
};

static void put_text(uint8_t *field, const char *text)
{
	for (int at = 0; at < MODULE_TEXT_BYTES; at++)
		field[at] = *text ? *text++ : ' ';
}

void card_i2c_init(struct card_i2c *i2c, uint8_t unit)
{
	const uint8_t mac[] = { 0x64, 0x3f, 0x5f, 0x01, 0x02 + unit, 0x00 };
	char serial[sizeof("EMULATED0001")];

	snprintf(serial, sizeof(serial), "EMULATED%04d", unit + 1);
	memset(i2c, 0, sizeof(*i2c));
	i2c->eeprom.is_eeprom = true;
	memcpy(i2c->eeprom.memory + TW_EEPROM_MAC, mac, sizeof(mac));
	memcpy(i2c->eeprom.memory + TW_EEPROM_SERIAL, serial, sizeof(serial));
	for (int cage = 0; cage < TW_CAGES; cage++) {
		uint8_t *memory = i2c->modules[cage].memory;

		memory[TW_MODULE_ID] = TW_MODULE_ID_QSFP_PLUS;
		memory[TW_MODULE_STATUS] = TW_MODULE_STATUS_FLAT;
		memory[MODULE_UPPER_ID] = TW_MODULE_ID_QSFP_PLUS;
		put_text(memory + MODULE_VENDOR, "tickwire");
		put_text(memory + MODULE_PART, "EMULATED-QSFP");
		put_text(memory + MODULE_SERIAL, cage ? "CAGE1" : "CAGE0");
	}
}

static void go_idle(struct i2c_chip *chip)
{
	chip->phase = CHIP_IDLE;
	chip->pulses = 0;
	chip->pulls_sda = false;
}

void card_i2c_reset(struct card_i2c *i2c)
{
	i2c->pins = 0;
	go_idle(&i2c->eeprom);
	for (int cage = 0; cage < TW_CAGES; cage++)
		go_idle(&i2c->modules[cage]);
}

static void store(struct i2c_chip *chip)
{
	const unsigned int in_page = TW_EEPROM_PAGE - 1;
	uint8_t at = chip->offset++;

	if (chip->is_eeprom) {
		chip->memory[at] = chip->byte;
		chip->offset = (at & ~in_page) | (chip->offset & in_page);
		chip->written = true;
	} else if (at >= TW_MODULE_TX_DISABLE && at <= MODULE_LAST_CONTROL) {
		chip->memory[at] = chip->byte;
	}
}

/* Acts on a whole byte from the host, and acknowledges it unless it is for somebody else. */
static void take_byte(struct i2c_chip *chip, int64_t now)
{
	if (chip->phase == CHIP_WRITE) {
		store(chip);
	} else if (chip->phase == CHIP_OFFSET) {
		chip->offset = chip->byte;
		chip->phase = CHIP_WRITE;
	} else if (chip->byte >> 1 == TW_I2C_ADDRESS && now >= chip->busy_until) {
		chip->phase = chip->byte & 1 ? CHIP_READ : CHIP_OFFSET;
	} else {
		go_idle(chip);
		return;
	}
	chip->pulls_sda = true;
}

static void clock_rises(struct i2c_chip *chip, bool sda)
{
	if (++chip->pulses <= 8)
		chip->byte = (uint8_t)(chip->byte << 1 | sda);
	else
		chip->acknowledged = !sda;
}

static void clock_falls(struct i2c_chip *chip, int64_t now)
{
	chip->pulls_sda = false;
	if (chip->pulses == 8) {
		if (chip->phase != CHIP_READ)
			take_byte(chip, now);
		return;
	}
	if (chip->pulses == 9) {
		chip->pulses = 0;
		if (!chip->acknowledged)
			go_idle(chip);
		else if (chip->phase == CHIP_READ)
			chip->byte = chip->memory[chip->offset++];
	}
	if (chip->phase == CHIP_READ)
		chip->pulls_sda = !(chip->byte & 0x80);
}

/* Data that changes while the clock is high is a start if it falls, and a stop if it rises. */
static void start_or_stop(struct i2c_chip *chip, int64_t now, bool sda)
{
	go_idle(chip);
	if (!sda)
		chip->phase = CHIP_ADDRESS;
	else if (chip->written)
		chip->busy_until = now + EEPROM_WRITE_NS;
	chip->written = false;
}

static void follow(struct i2c_chip *chip, int64_t now, struct lines before, struct lines after)
{
	if (before.scl && after.scl && before.sda != after.sda)
		start_or_stop(chip, now, after.sda);
	else if (chip->phase != CHIP_IDLE && !before.scl && after.scl)
		clock_rises(chip, after.sda);
	else if (chip->phase != CHIP_IDLE && before.scl && !after.scl)
		clock_falls(chip, now);
}

static struct lines lines_of(uint32_t levels, int bus)
{
	return (struct lines){ .scl = levels & TW_I2C_SCL, .sda = levels & TW_I2C_SDA(bus) };
}

uint32_t card_i2c_read(const struct card_i2c *i2c)
{
	uint32_t levels = ~i2c->pins << 8 & TW_I2C_LEVELS;

	if (i2c->eeprom.pulls_sda)
		levels &= ~TW_I2C_SDA(TW_I2C_BUS_EEPROM);
	for (int cage = 0; cage < TW_CAGES; cage++)
		if (i2c->modules[cage].pulls_sda)
			levels &= ~TW_I2C_SDA(TW_I2C_BUS_MODULES);
	return i2c->pins | levels;
}

void card_i2c_write(struct card_i2c *i2c, int64_t now, uint32_t pins)
{
	uint32_t before = card_i2c_read(i2c);
	uint32_t after;

	i2c->pins = pins & ~TW_I2C_LEVELS;
	after = card_i2c_read(i2c);
	follow(&i2c->eeprom, now, lines_of(before, TW_I2C_BUS_EEPROM),
	       lines_of(after, TW_I2C_BUS_EEPROM));
	for (int cage = 0; cage < TW_CAGES; cage++) {
		if (pins & TW_I2C_DESELECT_CAGE(cage))
			go_idle(&i2c->modules[cage]);
		else
			follow(&i2c->modules[cage], now, lines_of(before, TW_I2C_BUS_MODULES),
			       lines_of(after, TW_I2C_BUS_MODULES));
	}
}
