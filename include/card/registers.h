/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The registers of the Cisco Nexus SmartNIC+ V5P. docs/card.md says what each one does.
 *
 * Every TW_REG_ name is a byte offset into BAR 0. Registers are 32 bits wide and little-endian.
 * "Wire order" means that a register's bytes, lowest address first, are those of the packet.
 */
#ifndef TW_CARD_REGISTERS_H
#define TW_CARD_REGISTERS_H

#define TW_PCI_VENDOR	    0x1ce4
#define TW_PCI_DEVICE	    0x0008
#define TW_BAR_REGISTERS    0
#define TW_BAR_MEMORY	    2 /* transmit memory, then user-logic memory */
#define TW_BAR_EXTRA_MEMORY 4 /* more user-logic memory, on some cards */
#define TW_CARD_PORTS	    8

/* Global registers */
#define TW_REG_ABI_REV	    0x00 /* writes do nothing */
#define TW_REG_BOARD_KIND   0x04
#define TW_REG_SWITCHING    0x08
#define TW_REG_BUILD_TIME   0x0c
#define TW_REG_DMA_BITS	    0x10
#define TW_REG_DONE_BASE_HI 0x14
#define TW_REG_DONE_BASE_LO 0x18
#define TW_REG_CARD_OUI	    0x1c
#define TW_REG_IMAGE_KIND   0x20
#define TW_REG_TICK_LO	    0x24
#define TW_REG_TICK_LOAD_LO 0x28 /* applies both halves */
#define TW_REG_TRIM_COARSE  0x2c
#define TW_REG_PPS_TICK	    0x30
#define TW_REG_TICK_RATE    0x34
#define TW_REG_ABILITIES    0x38
#define TW_REG_TICK_HI	    0x3c
#define TW_REG_TICK_LOAD_HI 0x40
#define TW_REG_TRIM_FINE    0x44 /* signed, in units of 2^-40 */
#define TW_REG_BLINK	    0x48
#define TW_REG_ATE_PORTS    0x4c
#define TW_REG_MIRROR_MAP   0x50
#define TW_REG_LED	    0x80
#define TW_REG_EXTRA_RINGS  0x84
#define TW_REG_USER_REG_OFF 0x88 /* a window's size is the lowest set bit of its offset */
#define TW_REG_USER_MEM_OFF 0x8c
#define TW_REG_USER_LICENCE 0x90
#define TW_REG_USER_VERSION 0x94
#define TW_REG_USER_APP_ID  0xac

#define TW_ABI_REV   1
#define TW_BOARD_V5P 8

#define TW_IMAGE_NIC	     0
#define TW_IMAGE_USER_LOGIC  3
#define TW_IMAGE_GRANDMASTER 4

#define TW_SWITCHING_BITS	    0x7fu
#define TW_SWITCHING_POWER_ON_SHIFT 8
#define TW_SWITCHING_POWER_ON	    (1u << 16)
#define TW_SWITCHING_STARTING	    (1u << 17)

#define TW_LED_GREEN (1u << 0)

#define TW_ABILITY_MSI	     (1u << 0)
#define TW_ABILITY_ATE	     (1u << 4)
#define TW_ABILITY_CLOCK_64  (1u << 8)
#define TW_ABILITY_TRIM_FINE (1u << 9)
#define TW_ABILITY_BLINK     (1u << 10)
#define TW_ABILITY_100M	     (1u << 24)
#define TW_ABILITY_1G	     (1u << 25)
#define TW_ABILITY_10G	     (1u << 26)
#define TW_ABILITY_40G	     (1u << 27)
#define TW_ABILITY_100G	     (1u << 28)
#define TW_ABILITY_25G	     (1u << 29)

#define TW_TRIM_COARSE_ADD    (1u << 24)
#define TW_TRIM_COARSE_PERIOD 0xffffffu
#define TW_TRIM_FINE_SHIFT    40
#define TW_TRIM_FINE_MAX_PPB  1953124

/* In the low half of a DMA base: the address is below 4 GiB. Write the low half first. */
#define TW_DMA_BELOW_4G 1u

/* Board registers */
#define TW_REG_RELOAD	   0x100
#define TW_REG_DIE_TEMP	   0x10c
#define TW_REG_V_CORE	   0x114
#define TW_REG_V_AUX	   0x118
#define TW_REG_I2C_PINS	   0x12c
#define TW_REG_OPTICS	   0x138
#define TW_REG_PPS_PINS	   0x154
#define TW_REG_FAN	   0x158
#define TW_REG_PULSE_AT	   0x15c
#define TW_REG_PULSE_WIDTH 0x160
#define TW_REG_PULSE_MODE  0x164
#define TW_REG_AUX_POWER   0x168

#define TW_OPTICS_ON(port) (1u << (4 + (port)))

#define TW_PPS_INPUT	     (1u << 4)
#define TW_PPS_TERMINATE     (1u << 6)
#define TW_PPS_OUTPUT_ENABLE (1u << 7)
#define TW_PPS_OUTPUT_LEVEL  (1u << 8)
#define TW_PPS_RISING_EDGE   (1u << 9)

/* I2C_PINS: open-drain lines, with one clock for all buses */
#define TW_I2C_PULL_SDA(bus)	   (1u << (bus))
#define TW_I2C_PULL_SCL		   (1u << 7)
#define TW_I2C_SDA(bus)		   (1u << (8 + (bus)))
#define TW_I2C_SCL		   (1u << 15)
#define TW_I2C_LEVELS		   0xff00u
#define TW_I2C_DESELECT_CAGE(cage) (1u << (16 + (cage)))
#define TW_I2C_BUS_MODULES	   0
#define TW_I2C_BUS_EEPROM	   4
#define TW_I2C_ADDRESS		   0x50 /* of the EEPROM and of each module */
#define TW_CAGES		   2

#define TW_EEPROM_BYTES	       256
#define TW_EEPROM_PAGE	       16
#define TW_EEPROM_MAC	       0x00 /* of port 0; port p adds p to the last three bytes */
#define TW_EEPROM_SERIAL       0x10
#define TW_EEPROM_SERIAL_BYTES 16

/* SFF-8636 */
#define TW_MODULE_ID	       0
#define TW_MODULE_STATUS       2
#define TW_MODULE_TX_DISABLE   86 /* a bit a lane */
#define TW_MODULE_PAGE	       127
#define TW_MODULE_ID_QSFP      0x0c
#define TW_MODULE_ID_QSFP_PLUS 0x0d
#define TW_MODULE_ID_QSFP28    0x11
#define TW_MODULE_STATUS_FLAT  0x04

/* Port registers */
#define TW_PORT_STRIDE		0x40
#define TW_REG_PORT(port)	(0x200 + TW_PORT_STRIDE * (port))
#define TW_REG_RUN(port)	(TW_REG_PORT(port) + 0x00)
#define TW_REG_MBPS(port)	(TW_REG_PORT(port) + 0x04)
#define TW_REG_LINK_STATE(port) (TW_REG_PORT(port) + 0x08)
#define TW_REG_MAC_TAIL(port)	(TW_REG_PORT(port) + 0x0c) /* bytes 3-5, wire order */
#define TW_REG_MODE(port)	(TW_REG_PORT(port) + 0x10)
#define TW_REG_RING_HI(port)	(TW_REG_PORT(port) + 0x14)
#define TW_REG_RING_LO(port)	(TW_REG_PORT(port) + 0x18)
#define TW_REG_TX_KINDS(port)	(TW_REG_PORT(port) + 0x1c)
#define TW_REG_DOORBELL(port)	(TW_REG_PORT(port) + 0x20) /* an offset from the start of BAR 2 */
#define TW_REG_TX_START(port)	(TW_REG_PORT(port) + 0x24)
#define TW_REG_TX_BYTES(port)	(TW_REG_PORT(port) + 0x28)
#define TW_REG_TX_TICK(port)	(TW_REG_PORT(port) + 0x2c)
#define TW_REG_MAC_HEAD(port)	(TW_REG_PORT(port) + 0x30) /* bytes 0-2, wire order */
#define TW_REG_WAKE(port)	(TW_REG_PORT(port) + 0x34)
#define TW_REG_HASHING(port)	(TW_REG_PORT(port) + 0x38)

#define TW_LINK_ENABLED (1u << 0)
#define TW_LINK_MODULE	(1u << 1)
#define TW_LINK_SIGNAL	(1u << 2)
#define TW_LINK_UP	(1u << 3)
#define TW_LINK_NO_PORT (1u << 31)

#define TW_MODE_PROMISCUOUS   (1u << 0)
#define TW_MODE_AUTONEGOTIATE (1u << 3)
#define TW_MODE_LOOPBACK      (1u << 4)
#define TW_MODE_NO_PADDING    (1u << 5)
#define TW_MODE_NO_FCS	      (1u << 6)

#define TW_TX_KINDS_RAW (1u << 0)
#define TW_TX_KINDS_ATE (1u << 1)

/* WAKE asks for one MSI when this slot of the main ring has been written on this lap. */
#define TW_WAKE_ARM	   (1u << 31)
#define TW_WAKE_LAP_SHIFT  14
#define TW_WAKE_POSITION   0x3fffffu
#define TW_WAKE(lap, slot) (TW_WAKE_ARM | (0xffu & (lap)) << TW_WAKE_LAP_SHIFT | (slot))

#define TW_HASHING_ON	       (1u << 31)
#define TW_HASHING_INPUT_SHIFT 8
#define TW_HASHING_INPUT       (0xfu << TW_HASHING_INPUT_SHIFT)
#define TW_HASHING_MASK	       0xffu
#define TW_HASH_PORTS	       0
#define TW_HASH_ADDRESSES      1
#define TW_HASH_BOTH	       2

/* Port counters, in frames */
#define TW_REG_COUNTERS(port)	 (0x400 + TW_PORT_STRIDE * (port))
#define TW_REG_CLEAR(port)	 (TW_REG_COUNTERS(port) + 0x00)
#define TW_REG_SENT(port)	 (TW_REG_COUNTERS(port) + 0x04)
#define TW_REG_TAKEN(port)	 (TW_REG_COUNTERS(port) + 0x08)
#define TW_REG_PASSED_OVER(port) (TW_REG_COUNTERS(port) + 0x0c)
#define TW_REG_BAD(port)	 (TW_REG_COUNTERS(port) + 0x10)
#define TW_REG_LOST(port)	 (TW_REG_COUNTERS(port) + 0x14)

/* Port limits */
#define TW_LIMITS_STRIDE	0x100
#define TW_REG_LIMITS(port)	(0x800 + TW_LIMITS_STRIDE * (port))
#define TW_REG_IP_RULES(port)	(TW_REG_LIMITS(port) + 0x00)
#define TW_REG_MAC_RULES(port)	(TW_REG_LIMITS(port) + 0x04)
#define TW_REG_HASH_KINDS(port) (TW_REG_LIMITS(port) + 0x08)

/* ATE: a connection's registers are at TW_REG_ATE(port, id) + TW_ATE_name. */
#define TW_ATE_IDS	     512
#define TW_ATE_STRIDE	     0x40
#define TW_ATE_PORT_STRIDE   0x8000
#define TW_REG_ATE(port, id) (0x40000 + TW_ATE_PORT_STRIDE * (port) + TW_ATE_STRIDE * (id))
#define TW_ATE_ETH_0	     0x00 /* ETH_0 to ETH_2: destination MAC, then source MAC; wire order */
#define TW_ATE_ETH_1	     0x04
#define TW_ATE_ETH_2	     0x08
#define TW_ATE_SEEDS	     0x0c /* numeric: the TCP seed above the IP seed */
#define TW_ATE_IP_LOCAL	     0x10 /* wire order, like all the rest but WIN and GATE */
#define TW_ATE_IP_PEER	     0x14
#define TW_ATE_L4_PORTS	     0x18 /* source, then destination */
#define TW_ATE_NEXT_SEQ	     0x1c /* the card advances it */
#define TW_ATE_ACK_A	     0x20
#define TW_ATE_WIN_A	     0x24 /* numeric, shifted by TW_ATE_WIN_SHIFT; the low half must be 0 */
#define TW_ATE_ACK_B	     0x28
#define TW_ATE_WIN_B	     0x2c
#define TW_ATE_GATE	     0x30
#define TW_ATE_SEQ_LIMIT     0x34

#define TW_ATE_WIN_SHIFT      16
#define TW_ATE_TCP_SEED_SHIFT 16
#define TW_ATE_IP_SEED	      0xc506 /* plus both addresses, in one's complement, not inverted */
#define TW_ATE_TCP_SEED	      0x501a /* plus both addresses and both ports */

#define TW_GATE_LOGIC (1u << 0) /* user logic may send */
#define TW_GATE_LIMIT (1u << 1) /* but only below SEQ_LIMIT */
#define TW_GATE_SET_B (1u << 2)

/* Steering tables, all write-only. Rule n is bit n % 32 of the match words of bank n / 32. */
#define TW_STEERING_STRIDE		 0x100000
#define TW_REG_STEERING(port)		 (0x400000 + TW_STEERING_STRIDE * (port))
#define TW_REG_EXTRA_RING_HI(port, ring) (TW_REG_STEERING(port) + 8 * (ring))
#define TW_REG_EXTRA_RING_LO(port, ring) (TW_REG_EXTRA_RING_HI(port, ring) + 4)
#define TW_REG_RULE_RING(port, class, rule) \
	(TW_REG_STEERING(port) + 0x20000 + 4 * (256 * (class) + (rule)))
#define TW_REG_MATCH(port, class, key_byte, value, bank)                             \
	(TW_REG_STEERING(port) + 0x40000 + 0x20000 * (class) + 0x2000 * (key_byte) + \
	 0x20 * (value) + 4 * (bank))

#define TW_RULE_MAC	  0
#define TW_RULE_IP	  1
#define TW_RULES_PER_BANK 32
#define TW_MAX_RULES	  256

#endif
