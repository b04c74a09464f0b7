// SPDX-License-Identifier: MIT
/* A port's received frames as the logic sees them: a word a cycle, at line rate. */
#include <string.h>

#include "card/parts.h"

bool card_feed_add(struct feed *feed, const struct card_arrival *arrival)
{
	size_t size = sizeof(*arrival) + arrival->bytes;
	struct card_arrival *copy = feed->frames.length < CARD_QUEUE_FRAMES ? malloc(size) : NULL;

	if (!copy)
		return false;
	card_queue_push(&feed->frames, memcpy(copy, arrival, size));
	return true;
}

static void end_frame(struct feed *feed, unsigned int gap)
{
	free(card_queue_pop(&feed->frames));
	feed->at = 0;
	feed->gap = gap;
}

static void drive_word(struct feed *feed, struct tw_logic_port *signals)
{
	const struct card_arrival *frame = feed->frames.first;
	size_t left = frame->bytes - feed->at;

	signals->rx_vld_net = true;
	signals->rx_sof_net = feed->at == 0;
	if (left > WORD_BYTES) {
		memcpy(&signals->rx_data_net, frame->data + feed->at, WORD_BYTES);
		feed->at += WORD_BYTES;
		return;
	}
	signals->rx_data_net = 0;
	memcpy(&signals->rx_data_net, frame->data + feed->at, left);
	signals->rx_eof_net = true;
	signals->rx_len_net = left % WORD_BYTES;
	signals->rx_crc_fail_net = frame->result != TW_RESULT_GOOD;
	end_frame(feed, FRAME_GAP_CYCLES);
}

void card_feed_cycle(struct fabric_port *port, uint64_t cycle)
{
	struct tw_logic_port *signals = &port->signals;
	struct feed *feed = &port->feed;

	if (signals->skip_frame && feed->at)
		end_frame(feed, 1);
	signals->skip_frame = false;
	if (feed->gap) {
		feed->gap--;
		signals->rx_vld_net = signals->rx_sof_net = signals->rx_eof_net = false;
		signals->rx_crc_fail_net = false;
		signals->rx_len_net = 0;
		signals->rx_data_net = 0;
	} else if (feed->at) {
		drive_word(feed, signals);
	} else if (feed->frames.first && later(feed->frames.first->cycle, feed->free_at) <= cycle) {
		feed->free_at = cycle + card_wire_cycles(feed->frames.first->bytes);
		drive_word(feed, signals);
	}
}
