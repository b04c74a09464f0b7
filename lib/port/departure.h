/* SPDX-License-Identifier: MIT */
/*
 * When a frame left. A port has one transmit stamp, for its latest frame, so a sender can trust it
 * only if the port's count of frames rose by exactly one. These all read registers.
 */
#ifndef TW_PORT_DEPARTURE_H
#define TW_PORT_DEPARTURE_H

#include "card/registers.h"
#include "port/tx.h"

/* A card that is not held up reports a record within microseconds. */
#define TW_DEPARTURE_LOOKS 100000
#define TW_DEPARTURE_READS 200

static inline uint32_t tw_port_register(const uint8_t *port, uint32_t offset)
{
	return *(const volatile uint32_t *)(port + TW_PORT_REGISTERS + offset);
}

static inline bool tw_tx_drain(const struct tw_tx *tx, const uint8_t *port)
{
	for (int look = 0; look < TW_DEPARTURE_LOOKS; look++)
		if (!tw_tx_outstanding(tx, port))
			return true;
	return false;
}

/* Before the doorbell. `number` is the port's on its card. */
static inline uint32_t tw_departure_begin(const struct tw_tx *tx, const uint8_t *port,
					  unsigned int number)
{
	if (tx->bytes)
		tw_tx_drain(tx, port);
	return tw_port_register(port, TW_REG_SENT(number));
}

/* After it, with what that returned. False if there is no telling. */
static inline bool tw_departure_end(const struct tw_tx *tx, const uint8_t *port,
				    unsigned int number, uint32_t sent, uint32_t *tick)
{
	if (tx->bytes && !tw_tx_drain(tx, port))
		return false;
	for (int read = 0; read < TW_DEPARTURE_READS; read++)
		if (tw_port_register(port, TW_REG_SENT(number)) != sent)
			break;
	*tick = tw_port_register(port, TW_REG_TX_TICK(number));
	return tw_port_register(port, TW_REG_SENT(number)) == sent + 1;
}

#endif
