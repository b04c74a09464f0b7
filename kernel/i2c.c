// SPDX-License-Identifier: GPL-2.0-only
/* The board's EEPROM and the transceivers, on I2C lines that the host drives bit by bit. */
#include <linux/delay.h>
#include <linux/pci.h>

#include "card.h"

#define TW_I2C_HALF_PERIOD_US  20
#define TW_I2C_RECOVERY_PULSES 100
#define TW_I2C_IDLE	       GENMASK(31, 16) /* every line released, no cage selected */
#define TW_CAGE_LANES	       4
#define TW_CAGE_SELECT_MS      20

static void tw_i2c_set_pins(struct tw_card *card, u32 pins, bool set)
{
	card->i2c.pins = set ? card->i2c.pins | pins : card->i2c.pins & ~pins;
	tw_write(card, TW_REG_I2C_PINS, card->i2c.pins);
	/* Flush the write, or the delay that follows it would not space the edges. */
	tw_read(card, TW_REG_I2C_PINS);
}

static void tw_i2c_set_sda(void *data, int high)
{
	struct tw_card *card = data;

	tw_i2c_set_pins(card, TW_I2C_PULL_SDA(card->i2c.bus), !high);
}

static void tw_i2c_set_scl(void *data, int high)
{
	tw_i2c_set_pins(data, TW_I2C_PULL_SCL, !high);
}

static int tw_i2c_get_sda(void *data)
{
	struct tw_card *card = data;

	return !!(tw_read(card, TW_REG_I2C_PINS) & TW_I2C_SDA(card->i2c.bus));
}

static int tw_i2c_get_scl(void *data)
{
	return !!(tw_read(data, TW_REG_I2C_PINS) & TW_I2C_SCL);
}

/* A device that was interrupted in mid-byte holds the data line until it is clocked on. */
static int tw_i2c_recover(struct i2c_adapter *adapter)
{
	struct tw_card *card = i2c_get_adapdata(adapter);

	for (int pulses = 0; pulses < TW_I2C_RECOVERY_PULSES; pulses++) {
		if (tw_i2c_get_sda(card))
			return 0;
		tw_i2c_set_scl(card, 0);
		udelay(TW_I2C_HALF_PERIOD_US);
		tw_i2c_set_scl(card, 1);
		udelay(TW_I2C_HALF_PERIOD_US);
	}
	return -EBUSY;
}

static int tw_i2c_read_from(struct tw_card *card, u8 address, u8 offset, void *to, u16 bytes)
{
	struct i2c_msg messages[] = {
		{ .addr = address, .len = 1, .buf = &offset },
		{ .addr = address, .flags = I2C_M_RD, .len = bytes, .buf = to },
	};

	return i2c_transfer(&card->i2c.adapter, messages, 2) == 2 ? 0 : -EIO;
}

static int tw_i2c_read(struct tw_card *card, u8 offset, void *to, u16 bytes)
{
	return tw_i2c_read_from(card, TW_I2C_ADDRESS, offset, to, bytes);
}

static int tw_i2c_write_byte(struct tw_card *card, u8 offset, u8 value)
{
	u8 bytes[] = { offset, value };
	struct i2c_msg message = { .addr = TW_I2C_ADDRESS, .len = sizeof(bytes), .buf = bytes };

	return i2c_transfer(&card->i2c.adapter, &message, 1) == 1 ? 0 : -EIO;
}

int tw_eeprom_read(struct tw_card *card, u8 offset, void *to, u16 bytes)
{
	int err;

	mutex_lock(&card->i2c.lock);
	card->i2c.bus = TW_I2C_BUS_EEPROM;
	err = tw_i2c_read(card, offset, to, bytes);
	mutex_unlock(&card->i2c.lock);
	return err;
}

static bool tw_module_is_qsfp(u8 id)
{
	return id == TW_MODULE_ID_QSFP || id == TW_MODULE_ID_QSFP_PLUS || id == TW_MODULE_ID_QSFP28;
}

static bool tw_port_has_whole_cage(const struct tw_port *port)
{
	return port->card->port_count <= TW_CAGES;
}

static unsigned int tw_port_cage(const struct tw_port *port)
{
	return tw_port_has_whole_cage(port) ? port->number : port->number / TW_CAGE_LANES;
}

/* Takes the bus for the port's module. False if there is none. */
static bool tw_transceiver_select(struct tw_port *port)
{
	struct tw_card *card = port->card;
	u32 link = tw_read(card, TW_REG_LINK_STATE(port->number));

	if (!(link & TW_LINK_MODULE) || (link & TW_LINK_NO_PORT))
		return false;
	mutex_lock(&card->i2c.lock);
	card->i2c.bus = TW_I2C_BUS_MODULES;
	tw_i2c_set_pins(card, TW_I2C_DESELECT_CAGE(tw_port_cage(port)), false);
	msleep(TW_CAGE_SELECT_MS);
	return true;
}

static void tw_transceiver_deselect(struct tw_port *port)
{
	tw_i2c_set_pins(port->card, TW_I2C_DESELECT_CAGE(tw_port_cage(port)), true);
	mutex_unlock(&port->card->i2c.lock);
}

static int tw_transceiver_set_lanes(struct tw_card *card, u8 lanes, bool on)
{
	u8 id, disabled;
	int err = tw_i2c_read(card, TW_MODULE_ID, &id, 1);

	if (err)
		return err;
	if (!tw_module_is_qsfp(id))
		return 0;
	return tw_i2c_read(card, TW_MODULE_TX_DISABLE, &disabled, 1)
		       ?: tw_i2c_write_byte(card, TW_MODULE_TX_DISABLE,
					    on ? disabled & ~lanes : disabled | lanes);
}

/* A port works without this if its module is absent or silent, as a passive cable may be. */
void tw_transceiver_enable(struct tw_port *port, bool on)
{
	u8 lanes = tw_port_has_whole_cage(port) ? GENMASK(TW_CAGE_LANES - 1, 0)
						: BIT(port->number % TW_CAGE_LANES);

	if (!tw_transceiver_select(port))
		return;
	if (tw_transceiver_set_lanes(port->card, lanes, on))
		netdev_info(port->netdev, "the transceiver does not answer\n");
	tw_transceiver_deselect(port);
}

/* Of a QSFP module. Page 0 is left selected, as it is at power-on. */
static int tw_transceiver_read_page(struct tw_card *card, u8 page, u8 offset, void *to, u16 bytes)
{
	u8 head[TW_MODULE_STATUS + 1];
	int err = tw_i2c_read(card, 0, head, sizeof(head));

	if (err)
		return err;
	if (!tw_module_is_qsfp(head[TW_MODULE_ID]) ||
	    (head[TW_MODULE_STATUS] & TW_MODULE_STATUS_FLAT))
		return -EINVAL;
	err = tw_i2c_write_byte(card, TW_MODULE_PAGE, page) ?: tw_i2c_read(card, offset, to, bytes);
	return tw_i2c_write_byte(card, TW_MODULE_PAGE, 0) ?: err;
}

/* -ENODEV: the cage is empty. -EINVAL: the module has no such page. */
int tw_transceiver_read(struct tw_port *port, u8 address, u8 page, u8 offset, void *to, u16 bytes)
{
	int err;

	if (page && address != TW_I2C_ADDRESS)
		return -EINVAL;
	if (!tw_transceiver_select(port))
		return -ENODEV;
	err = page ? tw_transceiver_read_page(port->card, page, offset, to, bytes)
		   : tw_i2c_read_from(port->card, address, offset, to, bytes);
	tw_transceiver_deselect(port);
	return err;
}

int tw_i2c_add(struct tw_card *card)
{
	struct tw_i2c *i2c = &card->i2c;

	mutex_init(&i2c->lock);
	tw_i2c_set_pins(card, TW_I2C_IDLE, true);
	i2c->bits = (struct i2c_algo_bit_data){
		.data = card,
		.setsda = tw_i2c_set_sda,
		.setscl = tw_i2c_set_scl,
		.getsda = tw_i2c_get_sda,
		/* Old firmware cannot read the clock back. */
		.getscl = tw_i2c_get_scl(card) ? tw_i2c_get_scl : NULL,
		.pre_xfer = tw_i2c_recover,
		.udelay = TW_I2C_HALF_PERIOD_US,
		.timeout = HZ / 10,
	};
	i2c->adapter.owner = THIS_MODULE;
	i2c->adapter.algo_data = &i2c->bits;
	i2c->adapter.dev.parent = &card->pdev->dev;
	strscpy(i2c->adapter.name, KBUILD_MODNAME, sizeof(i2c->adapter.name));
	i2c_set_adapdata(&i2c->adapter, card);
	return i2c_bit_add_bus(&i2c->adapter);
}

void tw_i2c_remove(struct tw_card *card)
{
	i2c_del_adapter(&card->i2c.adapter);
}
