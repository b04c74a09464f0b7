/* SPDX-License-Identifier: MIT */
/* One connection's registers in the card's Accelerated TCP Engine. docs/card.md describes them. */
#ifndef TW_PORT_ENGINE_H
#define TW_PORT_ENGINE_H

#include "base/compiler.h"
#include "uapi/flow.h"

/* What the registers hold, so that they are never read back and are written only to change. */
struct tw_engine {
	uint32_t registers; /* their offset from where the port is mapped */
	uint32_t gate;
	uint32_t ack;
	uint32_t limit;
	uint16_t window;
	uint8_t macs[12]; /* destination, source */
};

/* Sets the connection up with its gate shut. `seq` numbers the first byte. */
void tw_engine_start(struct tw_engine *engine, uint8_t *port, uint16_t id,
		     const struct tw_tuple *tuple, uint32_t seq);
void tw_engine_address(struct tw_engine *engine, uint8_t *port, const uint8_t *to,
		       const uint8_t *from);
void tw_engine_acknowledge(struct tw_engine *engine, uint8_t *port, uint32_t ack, uint16_t window);
void tw_engine_limit(struct tw_engine *engine, uint8_t *port, uint32_t limit);
/* Whether user logic may send. Payloads from the host go either way. */
void tw_engine_gate(struct tw_engine *engine, uint8_t *port, bool open);
/* After a caller died between noting a value and writing it. */
void tw_engine_resume(struct tw_engine *engine, uint8_t *port);

/* The one register read: a round trip to the card, so not for the fast path. */
uint32_t tw_engine_next_seq(const struct tw_engine *engine, uint8_t *port);

#endif
