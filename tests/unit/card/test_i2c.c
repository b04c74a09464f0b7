// SPDX-License-Identifier: MIT
#include "bench.h"

enum {
	WRITE_ADDRESS = TW_I2C_ADDRESS << 1,
	READ_ADDRESS
};

static int bus;

static void drive(uint32_t pull, bool high)
{
	uint32_t pins = get(TW_REG_I2C_PINS);

	set(TW_REG_I2C_PINS, high ? pins & ~pull : pins | pull);
	pass_time(20000);
}

static bool exchange_bit(bool bit)
{
	bool level;

	drive(TW_I2C_PULL_SDA(bus), bit);
	drive(TW_I2C_PULL_SCL, true);
	level = get(TW_REG_I2C_PINS) & TW_I2C_SDA(bus);
	drive(TW_I2C_PULL_SCL, false);
	return level;
}

static void start(void)
{
	drive(TW_I2C_PULL_SDA(bus), true);
	drive(TW_I2C_PULL_SCL, true);
	drive(TW_I2C_PULL_SDA(bus), false);
	drive(TW_I2C_PULL_SCL, false);
}

static void stop(void)
{
	drive(TW_I2C_PULL_SDA(bus), false);
	drive(TW_I2C_PULL_SCL, true);
	drive(TW_I2C_PULL_SDA(bus), true);
}

static bool put_byte(uint8_t byte)
{
	for (int bit = 7; bit >= 0; bit--)
		exchange_bit(byte >> bit & 1);
	return !exchange_bit(true);
}

static bool answers(uint8_t address)
{
	bool acknowledged;

	start();
	acknowledged = put_byte(address);
	stop();
	return acknowledged;
}

static void seek(uint8_t offset)
{
	start();
	assert_true(put_byte(WRITE_ADDRESS));
	assert_true(put_byte(offset));
}

static void write_bytes(uint8_t offset, const char *data, size_t bytes)
{
	seek(offset);
	for (size_t at = 0; at < bytes; at++)
		assert_true(put_byte(data[at]));
	stop();
}

static void expect_bytes(uint8_t offset, const void *expected, size_t bytes)
{
	seek(offset);
	start();
	assert_true(put_byte(READ_ADDRESS));
	for (size_t at = 0; at < bytes; at++) {
		unsigned int byte = 0;

		for (int bit = 0; bit < 8; bit++)
			byte = byte << 1 | exchange_bit(true);
		exchange_bit(at == bytes - 1);
		assert_int_equal(byte, ((const uint8_t *)expected)[at]);
	}
	stop();
}

static void select_cage(int cage)
{
	bus = TW_I2C_BUS_MODULES;
	set(TW_REG_I2C_PINS, 0xfffc0000 | TW_I2C_DESELECT_CAGE(!cage));
}

TEST(pins_read_back_and_levels_ignore_writes)
{
	set(TW_REG_I2C_PINS, 0xffff0081);
	assert_int_equal(get(TW_REG_I2C_PINS), 0xffff7e81);
	set(TW_REG_I2C_PINS, 0);
	assert_int_equal(get(TW_REG_I2C_PINS), 0xff00);
}

TEST(eeprom_holds_the_address_and_serial_number)
{
	bus = TW_I2C_BUS_EEPROM;
	expect_bytes(TW_EEPROM_MAC, port_mac[0], MAC_BYTES);
	expect_bytes(TW_EEPROM_SERIAL, "EMULATED0001", sizeof("EMULATED0001"));
}

TEST(other_addresses_and_buses_do_not_answer)
{
	bus = TW_I2C_BUS_EEPROM;
	assert_false(answers(WRITE_ADDRESS + 2));
	assert_true(answers(WRITE_ADDRESS));
	bus = 2;
	assert_false(answers(WRITE_ADDRESS));
}

TEST(eeprom_write_wraps_in_its_page_takes_time_and_lasts)
{
	bus = TW_I2C_BUS_EEPROM;
	write_bytes(0x4e, "abc", 3);
	assert_false(answers(WRITE_ADDRESS));
	pass_time(5000000);
	card_reset(card);
	expect_bytes(0x4e, "ab\0", 3);
	expect_bytes(0x40, "c", 1);
}

TEST(a_reader_that_was_cut_off_is_clocked_free)
{
	int pulses = 0;

	bus = TW_I2C_BUS_EEPROM;
	seek(0x80);
	start();
	assert_true(put_byte(READ_ADDRESS));
	while (pulses < 100 && !exchange_bit(true))
		pulses++;
	assert_int_equal(pulses, 8);
	expect_bytes(TW_EEPROM_MAC, port_mac[0], MAC_BYTES);
}

TEST(only_the_selected_module_is_written_and_goes_dark)
{
	struct frame frame = make_frame(0, 60, 0);

	select_cage(1);
	write_bytes(TW_MODULE_ID, "\x03", 1);
	expect_bytes(TW_MODULE_ID, "\x0d\x00\x04", 3);
	write_bytes(TW_MODULE_TX_DISABLE, "\x0f", 1);
	expect_bytes(TW_MODULE_TX_DISABLE, "\x0f", 1);
	select_cage(0);
	expect_bytes(TW_MODULE_TX_DISABLE, "\x00", 1);

	for (unsigned int port = 0; port < 2; port++) {
		load_raw(port, &frame);
		ring_doorbell(port);
	}
	assert_int_equal(last_sent()->port, 0);
	assert_int_equal(card->counters.dark_frames, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CARD_TEST(pins_read_back_and_levels_ignore_writes),
		CARD_TEST(eeprom_holds_the_address_and_serial_number),
		CARD_TEST(other_addresses_and_buses_do_not_answer),
		CARD_TEST(eeprom_write_wraps_in_its_page_takes_time_and_lasts),
		CARD_TEST(a_reader_that_was_cut_off_is_clocked_free),
		CARD_TEST(only_the_selected_module_is_written_and_goes_dark),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
