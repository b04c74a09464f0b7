// SPDX-License-Identifier: GPL-2.0-only
/*
 * The card's counter as a PTP clock. Its time is the counter itself, with no offset kept in
 * software, so that raw readers, user logic and sockets all agree on what a tick means.
 */
#include <linux/pci.h>

#include "card.h"
#include "uapi/board.h"

/* Well within half of the 27 s in which a 32-bit stamp wraps. */
#define TW_CLOCK_REFRESH HZ

static struct tw_card *tw_clock_card(struct ptp_clock_info *info)
{
	return container_of(info, struct tw_card, clock.info);
}

static u64 tw_clock_read(struct tw_card *card, struct ptp_system_timestamp *system)
{
	bool wide = card->abilities & TW_ABILITY_CLOCK_64;
	u32 high = wide ? tw_read(card, TW_REG_TICK_HI) : 0, low;

	ptp_read_system_prets(system);
	low = tw_read(card, TW_REG_TICK_LO);
	ptp_read_system_postts(system);
	if (!wide)
		return tw_ticks_widen(card->clock.recent, low);
	/* If the low half has wrapped meanwhile, a small one belongs with the later high half. */
	if (low < BIT(31))
		high = tw_read(card, TW_REG_TICK_HI);
	return (u64)high << 32 | low;
}

static void tw_clock_publish(struct tw_card *card, u64 ticks)
{
	card->clock.recent = ticks;
	for (unsigned int i = 0; i < card->port_count; i++)
		WRITE_ONCE(card->ports[i].board->clock.recent, ticks);
}

static void tw_clock_load(struct tw_card *card, u64 ticks)
{
	tw_write(card, TW_REG_TICK_LOAD_HI, upper_32_bits(ticks));
	tw_write(card, TW_REG_TICK_LOAD_LO, lower_32_bits(ticks));
	tw_clock_publish(card, ticks);
}

static u64 tw_clock_ticks_in(const struct tw_card *card, u64 ns)
{
	return mul_u64_u32_div(ns, card->clock.rate, NSEC_PER_SEC);
}

static void tw_clock_refresh(struct work_struct *work)
{
	struct tw_card *card = container_of(work, struct tw_card, clock.refresh.work);

	spin_lock_irq(&card->clock.lock);
	tw_clock_publish(card, tw_clock_read(card, NULL));
	spin_unlock_irq(&card->clock.lock);
	queue_delayed_work(system_power_efficient_wq, &card->clock.refresh, TW_CLOCK_REFRESH);
}

static int tw_clock_get(struct ptp_clock_info *info, struct timespec64 *time,
			struct ptp_system_timestamp *system)
{
	struct tw_card *card = tw_clock_card(info);
	unsigned long flags;
	u64 ticks;

	spin_lock_irqsave(&card->clock.lock, flags);
	ticks = tw_clock_read(card, system);
	spin_unlock_irqrestore(&card->clock.lock, flags);
	*time = ns_to_timespec64(tw_ticks_to_ns(ticks, card->clock.rate));
	return READ_ONCE(card->vanished) ? -ENODEV : 0;
}

static int tw_clock_set(struct ptp_clock_info *info, const struct timespec64 *time)
{
	struct tw_card *card = tw_clock_card(info);
	unsigned long flags;

	if (!timespec64_valid_settod(time))
		return -EINVAL;
	spin_lock_irqsave(&card->clock.lock, flags);
	tw_clock_load(card, tw_clock_ticks_in(card, timespec64_to_ns(time)));
	spin_unlock_irqrestore(&card->clock.lock, flags);
	return 0;
}

/* The card cannot add to its counter, so a step loses the time of one register access. */
static int tw_clock_step(struct ptp_clock_info *info, s64 ns)
{
	struct tw_card *card = tw_clock_card(info);
	u64 step = tw_clock_ticks_in(card, ns < 0 ? -(u64)ns : ns), ticks;
	u64 latest = tw_clock_ticks_in(card, TIME_SETTOD_SEC_MAX * NSEC_PER_SEC);
	unsigned long flags;

	spin_lock_irqsave(&card->clock.lock, flags);
	ticks = tw_clock_read(card, NULL) + (ns < 0 ? -step : step);
	if (ticks < latest)
		tw_clock_load(card, ticks);
	spin_unlock_irqrestore(&card->clock.lock, flags);
	return ticks < latest ? 0 : -ERANGE;
}

/* A scaled ppm is a 2^16th of a part in a million. */
static int tw_clock_trim(struct ptp_clock_info *info, long scaled_ppm)
{
	struct tw_card *card = tw_clock_card(info);
	u64 period;

	if (card->abilities & TW_ABILITY_TRIM_FINE) {
		tw_write(card, TW_REG_TRIM_FINE,
			 scaled_ppm * (s64)BIT(TW_TRIM_FINE_SHIFT - 16) / 1000000);
		return 0;
	}
	period = scaled_ppm ? (1000000ULL << 16) / abs(scaled_ppm) : 0;
	if (period > TW_TRIM_COARSE_PERIOD)
		period = 0;
	tw_write(card, TW_REG_TRIM_COARSE, period | (scaled_ppm > 0 ? TW_TRIM_COARSE_ADD : 0));
	return 0;
}

static const struct ptp_clock_info tw_clock_info = {
	.owner = THIS_MODULE,
	.name = KBUILD_MODNAME,
	.max_adj = TW_TRIM_FINE_MAX_PPB,
	.adjfine = tw_clock_trim,
	.adjtime = tw_clock_step,
	.gettimex64 = tw_clock_get,
	.settime64 = tw_clock_set,
};

/* Once the ports are on the board. Timestamps work even if Linux gives the clock no device. */
void tw_clock_add(struct tw_card *card)
{
	struct tw_clock *clock = &card->clock;
	struct ptp_clock *device;

	spin_lock_init(&clock->lock);
	INIT_DELAYED_WORK(&clock->refresh, tw_clock_refresh);
	clock->info = tw_clock_info;
	tw_write(card, TW_REG_TRIM_COARSE, 0);
	tw_write(card, TW_REG_TRIM_FINE, 0);
	tw_clock_load(card, tw_clock_ticks_in(card, ktime_get_real_ns()));
	queue_delayed_work(system_power_efficient_wq, &clock->refresh, TW_CLOCK_REFRESH);
	if (!IS_ENABLED(CONFIG_TICKWIRE_PTP))
		return;
	device = ptp_clock_register(&clock->info, &card->pdev->dev);
	if (IS_ERR(device)) {
		pci_warn(card->pdev, "no PTP clock: %pe\n", device);
	} else if (device) {
		clock->device = device;
		WRITE_ONCE(clock->index, ptp_clock_index(device));
	}
}

/* Before the ports leave the board. */
void tw_clock_remove(struct tw_card *card)
{
	WRITE_ONCE(card->clock.index, -1);
	if (card->clock.device)
		ptp_clock_unregister(card->clock.device);
	cancel_delayed_work_sync(&card->clock.refresh);
}
