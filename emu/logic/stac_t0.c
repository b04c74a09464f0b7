// SPDX-License-Identifier: MIT
/*
 * STAC-T0: a type A or B message on an odd port whose index fires is answered on the even port
 * below. The answer starts with the index's last byte, and so does not wait for the FCS.
 */
#include <string.h>

#include "outbox.h"

#define EVEN_PORTS 0x55u

/* Offsets in the frame. */
enum {
	ETHERTYPE_AT = 12,
	IP_PROTOCOL_AT = 23,
	TYPE_AT = 42,
	ID_AT = 44,
	HEAD_END = 46,
	INDEX_B_AT = 47,
	INDEX_A_AT = 275,
	INDEX_BYTES = 8,
	KEPT_BYTES = 284
};

/* The answer is the message's bytes from TYPE_AT to HEAD_END, and then its index. */
enum {
	ANSWER_INDEX_AT = HEAD_END - TYPE_AT,
	ANSWER_BYTES = ANSWER_INDEX_AT + INDEX_BYTES
};

struct pair {
	size_t seen;
	size_t index_at; /* 0 unless the frame is a message */
	uint8_t frame[KEPT_BYTES];
	struct order answer;
	struct outbox outbox;
};

/* By offsets alone, TCP segments and pings would now and then pass for messages. */
static bool can_be_message(const uint8_t *frame)
{
	unsigned int ethertype = frame[ETHERTYPE_AT] << 8 | frame[ETHERTYPE_AT + 1];

	return ethertype == 0xcccc || (ethertype == 0x0800 && frame[IP_PROTOCOL_AT] == 17);
}

static void read_head(struct pair *pair, const struct tw_logic_io *io, unsigned int answer_port)
{
	const uint8_t *frame = pair->frame;

	if (!can_be_message(frame) || (frame[TYPE_AT] != 'A' && frame[TYPE_AT] != 'B'))
		return;
	pair->index_at = frame[TYPE_AT] == 'A' ? INDEX_A_AT : INDEX_B_AT;
	pair->answer.id = frame[ID_AT] | frame[ID_AT + 1] << 8;
	pair->answer.bytes = ANSWER_BYTES;
	memcpy(pair->answer.payload, frame + TYPE_AT, ANSWER_INDEX_AT);
	outbox_foresee(&pair->outbox, io, answer_port, &pair->answer);
}

/* An index fires if its low 10 bits, read big-endian, are zero. */
static void read_index(struct pair *pair, const struct tw_logic_io *io)
{
	const uint8_t *index = pair->frame + pair->index_at;

	pair->index_at = 0;
	if (index[INDEX_BYTES - 1] || index[INDEX_BYTES - 2] & 3)
		return;
	memcpy(pair->answer.payload + ANSWER_INDEX_AT, index, INDEX_BYTES);
	outbox_add(&pair->outbox, io, &pair->answer);
}

static void take_word(struct pair *pair, const struct tw_logic_io *io, unsigned int answer_port)
{
	struct tw_logic_port *rx = io->port[answer_port + 1];

	if (rx->rx_sof_net)
		pair->seen = pair->index_at = 0;
	/* A last word holds only FCS, or the end of a frame that was cut short. */
	if (rx->rx_eof_net)
		return;
	memcpy(pair->frame + pair->seen, &rx->rx_data_net, sizeof(uint32_t));
	pair->seen += sizeof(uint32_t);
	if (pair->seen >= HEAD_END && pair->seen < HEAD_END + sizeof(uint32_t))
		read_head(pair, io, answer_port);
	if (pair->index_at && pair->seen >= pair->index_at + INDEX_BYTES)
		read_index(pair, io);
	rx->skip_frame = pair->seen >= HEAD_END && !pair->index_at;
}

static bool on_clock(const struct tw_logic_io *io)
{
	struct pair *pair = io->state;
	bool busy = false;

	for (unsigned int even = 0; even + 1 < io->ports; even += 2, pair++) {
		if (io->port[even + 1]->rx_vld_net)
			take_word(pair, io, even);
		busy |= outbox_clock(&pair->outbox, io, even);
	}
	return busy;
}

const struct tw_logic logic_stac_t0 = {
	.abi = TW_LOGIC_ABI,
	.app_id = 0x53544143, /* "STAC" */
	.version = 1,
	.ignored_ports = EVEN_PORTS,
	.state_bytes = sizeof(struct pair[TW_LOGIC_PORTS / 2]),
	.clock = on_clock,
	.read = outbox_read_counter,
};
