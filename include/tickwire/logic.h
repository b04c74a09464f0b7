/* SPDX-License-Identifier: MIT */
/*
 * User logic for the emulated card: a shared object that defines `tickwire_logic`, and is clocked
 * on the signals of the TCP engine. There is nothing to link. docs/logic.md is the manual.
 *
 * This interface is stable. Structures grow only at their ends, the card allocates all of them but
 * struct tw_logic, and a new member of that one changes nothing while it is 0. So a plug-in, once
 * built, works with every later card.
 */
#ifndef TICKWIRE_LOGIC_H
#define TICKWIRE_LOGIC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TW_LOGIC_MAGIC	  0x474c5754u
#define TW_LOGIC_REVISION 2	    /* rises whenever a structure grows */
#define TW_LOGIC_HZ	  322265625 /* two cycles to a tick of the card's clock */
#define TW_LOGIC_PORTS	  8
#define TW_LOGIC_IDS	  512

/*
 * A port's signals in one cycle. A word's first byte is in bits 7:0. With eof, a len is the number
 * of bytes in the last word, and 0 means all four.
 */
struct tw_logic_port {
	/* To the logic: every frame, a word a cycle, from its destination address to its FCS. */
	uint32_t rx_data_net;
	bool rx_vld_net;
	bool rx_sof_net;
	bool rx_eof_net;
	uint8_t rx_len_net;
	bool rx_crc_fail_net; /* with eof: the frame was damaged or cut short */

	/* To the logic, from the engine. */
	bool tx_ack_net;       /* it takes this cycle's word; rises once the headers have gone */
	bool window_available; /* advice; valid two cycles after the id or the length changes */

	/* From the logic. These three hold from sof until ack. */
	bool tx_sof_net;
	bool tx_eof_net;
	uint8_t tx_len_net;
	uint32_t tx_data_net;
	/* From the logic. Each is stable from the stated cycle until ack. */
	uint16_t payload_conn_id; /* a cycle before sof */
	uint16_t payload_length;  /* the 3rd cycle after sof */
	uint32_t payload_csum; /* the 9th: the sum of little-endian 16-bit words, folded or not */

	/*
	 * From the logic to the emulator, and no signal of a card: the rest of the frame that is
	 * arriving, eof included, need not be simulated. The emulator lowers it again.
	 */
	bool skip_frame;
};

/* For the logic to raise. The emulator shows them as trigger-fired and trigger-refused. */
struct tw_logic_counters {
	uint64_t fired;
	uint64_t refused;
};

/* What the card gives its logic. The structure itself is read-only. */
struct tw_logic_io {
	uint32_t revision;  /* the card's TW_LOGIC_REVISION */
	uint32_t ports;	    /* how many the card has */
	uint32_t ate_ports; /* a bit for each that has the engine */
	uint64_t cycle;	    /* rises by one while the logic is busy, and jumps while it is idle */
	void *state;	    /* the logic's own state_bytes */
	uint8_t *memory;    /* the memory window, which the host may write at any time */
	size_t memory_bytes;
	struct tw_logic_counters *counters;
	struct tw_logic_port *port[TW_LOGIC_PORTS]; /* never NULL; an absent port is silent */
};

struct tw_logic_abi {
	uint32_t magic;
	uint32_t revision;
	uint32_t bytes;
};

struct tw_feed_event; /* <tickwire/feed.h> */

/* Only `abi` is required. Hooks are called one at a time, and must return. */
struct tw_logic {
	struct tw_logic_abi abi; /* TW_LOGIC_ABI */
	uint32_t app_id;	 /* the register USER_APP_ID */
	uint32_t version;	 /* the register USER_VERSION */
	uint32_t ignored_ports;	 /* a bit for each port whose frames need not be simulated */
	size_t state_bytes;
	/*
	 * The rising edge that ends io->cycle: it reads that cycle's signals, and the outputs that
	 * it leaves are those of the next. Returns true to be clocked again even if no frame is
	 * arriving, no payload is leaving and no output has changed.
	 */
	bool (*clock)(const struct tw_logic_io *io);
	/* The register window, between two cycles, of which one at least follows. Offsets are
	 * bytes. */
	uint32_t (*read)(const struct tw_logic_io *io, uint32_t offset);
	void (*write)(const struct tw_logic_io *io, uint32_t offset, uint32_t value);
	/* At power-on and each reset of the card, once the state and the outputs are zero. A cycle
	 * follows. */
	void (*reset)(const struct tw_logic_io *io);
	/*
	 * From revision 2. The market-data engine's next event, in a cycle before `clock`, which is
	 * then required. Returns true to take it, or false to be shown it again in the next cycle.
	 */
	bool (*feed)(const struct tw_logic_io *io, const struct tw_feed_event *event);
};

#define TW_LOGIC_ABI                                                       \
	{                                                                  \
		TW_LOGIC_MAGIC, TW_LOGIC_REVISION, sizeof(struct tw_logic) \
	}

extern const struct tw_logic tickwire_logic __attribute__((visibility("default")));

/* A payload's payload_csum, unfolded. */
static inline uint32_t tw_logic_csum(const void *payload, size_t bytes)
{
	uint32_t sum = 0;

	for (size_t at = 0; at < bytes; at++)
		sum += (uint32_t)((const uint8_t *)payload)[at] << (at % 2 * 8);
	return sum;
}

/* Drives data, sof, eof and len with the word at offset `at`, or lowers them beyond the last. */
static inline void tw_logic_drive(struct tw_logic_port *port, const void *payload, size_t bytes,
				  size_t at)
{
	port->tx_data_net = 0;
	for (size_t byte = 0; byte < 4 && at + byte < bytes; byte++)
		port->tx_data_net |= (uint32_t)((const uint8_t *)payload)[at + byte] << (byte * 8);
	port->tx_sof_net = at == 0 && bytes > 0;
	port->tx_eof_net = at < bytes && bytes - at <= 4;
	port->tx_len_net = (uint8_t)(port->tx_eof_net ? bytes % 4 : 0);
}

#ifdef __cplusplus
}
#endif

#endif
