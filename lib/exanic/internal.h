/* SPDX-License-Identifier: MIT */
/* Each public structure is the start of a private one, which has the raw object behind it. */
#ifndef TW_EXANIC_INTERNAL_H
#define TW_EXANIC_INTERNAL_H

#include "exanic/fifo_rx.h"
#include "raw/internal.h"

struct tw_exanic {
	exanic_t public;
	struct tw_raw_card *card;
	struct tw_raw_card_info info;
	unsigned int count;
	struct tw_exanic *next;
};

struct tw_exanic_rx {
	exanic_rx_t public;
	struct tw_raw_rx *raw;
};

static inline struct tw_exanic *tw_exanic(exanic_t *exanic)
{
	return (struct tw_exanic *)exanic;
}

static inline struct tw_raw_rx *tw_exanic_rx(const exanic_rx_t *rx)
{
	return ((const struct tw_exanic_rx *)rx)->raw;
}

/* The raw call has left its reason where exanic_get_last_error() looks. */
static inline int tw_exanic_result(int result)
{
	return result < 0 ? -1 : result;
}

/* calloc() that explains its failure. */
void *tw_exanic_allocate(size_t bytes);

#endif
