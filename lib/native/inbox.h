/* SPDX-License-Identifier: MIT */
/*
 * A UDP stream's datagrams. Those of the latest poll are lent to the program where they lie, in the
 * device's own memory. Only if it has not taken them by the next poll are they copied to a queue.
 */
#ifndef TW_NATIVE_INBOX_H
#define TW_NATIVE_INBOX_H

#include "native/state.h"

struct tw_inbox {
	/* These are all newer than the queue's. */
	struct tickwire_datagram *first;
	struct tickwire_datagram *end;
	struct tickwire_datagram fresh[TICKWIRE_BURST];

	uint32_t limit;
	uint64_t read; /* the queue's bytes before this have been lent to the program */
	struct tw_stream queue;
};

void tw_inbox_free(struct tickwire_context *context, struct tw_inbox *inbox);

void tw_inbox_add(struct tickwire_context *context, struct tw_endpoint *endpoint,
		  const struct tw_packet *packet);
/* The same in two steps: how many can be written at `end`, which is at least one; and how many
 * were. */
uint32_t tw_inbox_room(struct tickwire_context *context, struct tw_inbox *inbox);
void tw_inbox_added(struct tickwire_context *context, struct tw_endpoint *endpoint, uint32_t count);
/* The frames are about to go. */
void tw_inbox_keep(struct tickwire_context *context, struct tw_inbox *inbox);

#endif
