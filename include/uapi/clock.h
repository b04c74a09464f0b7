/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* From the card's 32-bit stamps to the time of its PTP clock, with no register read. */
#ifndef TW_UAPI_CLOCK_H
#define TW_UAPI_CLOCK_H

#include <linux/types.h>

#define TW_NS_PER_SECOND 1000000000ULL

/* A port's view of its card's clock. */
struct tw_port_clock {
	__u64 recent;	/* the counter, at most a few seconds ago */
	__u32 rate;	/* ticks a second; never 0 */
	__u8 stamps_rx; /* as SIOCSHWTSTAMP has set them */
	__u8 stamps_tx;
};

/* The count nearest to `recent` that has these low bits. */
static inline __u64 tw_ticks_widen(__u64 recent, __u32 low)
{
	return recent + (__s32)(low - (__u32)recent);
}

static inline __u64 tw_ticks_to_ns(__u64 ticks, __u32 rate)
{
	return ticks / rate * TW_NS_PER_SECOND + ticks % rate * TW_NS_PER_SECOND / rate;
}

static inline __u64 tw_port_clock_ns(const struct tw_port_clock *clock, __u32 tick)
{
	return tw_ticks_to_ns(tw_ticks_widen(*(const volatile __u64 *)&clock->recent, tick),
			      clock->rate);
}

#endif
