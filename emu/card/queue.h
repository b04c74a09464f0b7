/* SPDX-License-Identifier: MIT */
/* Frames that wait inside the card. */
#ifndef EMU_CARD_QUEUE_H
#define EMU_CARD_QUEUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define CARD_QUEUE_FRAMES 4096
/* Room after a frame on its way into a ring, since an engine's record can be the longer. */
#define CARD_ARRIVAL_SLACK 120

/* A frame, with its FCS, on its way into a ring or the logic. */
struct card_arrival {
	struct card_arrival *next;
	bool reflection;
	uint8_t result;
	uint32_t tick;
	uint64_t cycle; /* of its first word */
	int64_t due;	/* of a reflection that is held back */
	size_t padded;	/* its length as sent, without the FCS */
	size_t bytes;	/* what is delivered */
	uint8_t data[];
};

struct card_queue {
	struct card_arrival *first, *last;
	unsigned int length;
};

static inline void card_queue_push(struct card_queue *queue, struct card_arrival *arrival)
{
	arrival->next = NULL;
	*(queue->first ? &queue->last->next : &queue->first) = arrival;
	queue->last = arrival;
	queue->length++;
}

static inline struct card_arrival *card_queue_pop(struct card_queue *queue)
{
	struct card_arrival *arrival = queue->first;

	queue->first = arrival->next;
	queue->length--;
	return arrival;
}

static inline void card_queue_clear(struct card_queue *queue)
{
	while (queue->first)
		free(card_queue_pop(queue));
}

#endif
