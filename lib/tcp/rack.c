// SPDX-License-Identifier: MIT
/*
 * RACK-TLP (RFC 8985, whose sections these are): a segment is lost once a later one has arrived and
 * a little time has passed. Proportional rate reduction (RFC 6937) paces the repair.
 */
#include "tcp/rack.h"

#include "tcp/rtt.h"

#define DUPLICATE_THRESHOLD 3
#define WIDE_RECOVERIES	    16 /* for which a widened reordering window lasts */
/* Linux's allowance for jitter at either host, which can far exceed a LAN's round trip. */
#define TIMER_SLACK TW_TCP_MS(2)

/* 6.2, step 4 */
static uint32_t reordering_window(const struct tw_tcp *tcp)
{
	const struct tw_tcp_rack *rack = &tcp->rack;
	uint64_t window = (uint64_t)rack->min_rtt * (rack->widenings + 1) / 4;

	if (!rack->reordering && (tcp->recovery.phase != TW_TCP_PHASE_OPEN ||
				  tcp->scoreboard.sacked >= DUPLICATE_THRESHOLD * tcp->mss))
		return 0;
	return window < tcp->rtt.smoothed / 8 ? window : tcp->rtt.smoothed / 8;
}

/* Likewise: once a round trip, if a retransmission proves needless. */
static void widen(struct tw_tcp *tcp)
{
	struct tw_tcp_rack *rack = &tcp->rack;

	rack->reordering = true;
	if (rack->in_dsack_round)
		return;
	rack->in_dsack_round = true;
	rack->dsack_round = tcp->snd_nxt;
	rack->widenings += rack->widenings < UINT8_MAX;
	rack->persist = WIDE_RECOVERIES;
}

/* 6.2, step 5. Returns whether it found a new loss. */
static bool detect_losses(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	uint32_t patience = tcp->rack.rtt + reordering_window(tcp);
	uint32_t lost_before = tcp->scoreboard.lost, wait = 0;
	struct tw_tcp_burst *bursts = tw_bursts(tcp, io);

	tw_rack_keep_comparable(tcp, io->now);
	for (size_t i = 0; i < tcp->scoreboard.count; i++) {
		uint32_t stamp = bursts[i].stamp, age = tw_stamp_age(stamp, io->now);

		if (stamp & (TW_SACKED | TW_LOST))
			continue;
		if (!tw_sent_after(tcp->rack.latest, bursts[i])) {
			if (!(stamp & TW_RESENT))
				break; /* all that follows left later still */
		} else if (age < patience) {
			wait = tw_max32(wait, patience - age);
		} else {
			io->counters->resends_lost += !!(stamp & TW_RESENT);
			bursts[i].stamp |= TW_LOST;
			tcp->scoreboard.lost += bursts[i].end - tw_burst_start(tcp, bursts, i);
		}
	}
	if (wait)
		tw_tcp_start(tcp, io, TW_TCP_TIMER_LOSS, wait + TIMER_SLACK);
	else if (tcp->rack.awaiting)
		tw_tcp_stop(tcp, TW_TCP_TIMER_LOSS);
	tcp->rack.awaiting = wait;
	return tcp->scoreboard.lost != lost_before;
}

/* RFC 6937 3. As in Linux, it slow-starts only on an ACK that shows the repair going well. */
static void reduce_rate(struct tw_tcp *tcp, uint32_t delivered, bool going_well)
{
	struct tw_tcp_recovery *recovery = &tcp->recovery;
	uint32_t pipe = tw_scoreboard_pipe(tcp), threshold = tcp->congestion.threshold, allowed;

	recovery->prr_delivered += delivered;
	if (pipe > threshold) {
		uint32_t share =
			(uint64_t)recovery->prr_delivered * threshold / recovery->prr_flight;

		/* Rounded up, since only whole segments leave. */
		allowed = share > recovery->prr_out ? share - recovery->prr_out + tcp->mss - 1 : 0;
	} else {
		allowed = recovery->prr_delivered -
			  tw_min32(recovery->prr_out, recovery->prr_delivered);
		allowed = tw_max32(allowed, delivered) + (going_well ? tcp->mss : 0);
		allowed = tw_min32(allowed, threshold - pipe);
	}
	if (!recovery->prr_out)
		allowed = tw_max32(allowed, tcp->mss); /* the fast retransmission itself */
	tcp->congestion.window = tw_max32(pipe + allowed, tcp->mss);
}

static void begin_recovery(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	tw_recovery_begin_fast(tcp, io);
	tcp->recovery.prr_flight = tw_max32(tcp->congestion.window, tcp->congestion.threshold);
	tcp->rack.probing = false;
	if (!tcp->rack.awaiting)
		tw_tcp_stop(tcp, TW_TCP_TIMER_LOSS);
}

static void end_recovery(struct tw_tcp *tcp)
{
	if (tcp->recovery.phase == TW_TCP_PHASE_FAST)
		tcp->congestion.window = tw_max32(tcp->congestion.threshold, tcp->mss);
	tcp->recovery.phase = TW_TCP_PHASE_OPEN;
	if (tcp->rack.persist && !--tcp->rack.persist)
		tcp->rack.widenings = 0;
}

/* 7.4: a probe that repaired a loss all by itself must still cost what a loss costs. */
static void judge_probe(struct tw_tcp *tcp, const struct tw_delivery *delivery)
{
	struct tw_tcp_rack *rack = &tcp->rack;
	struct tw_seq_range duplicate = delivery->duplicate;

	if (tw_seq_before(tcp->snd_una, rack->probe_end))
		return;
	if (!rack->probe_resent || delivery->bare ||
	    (duplicate.start != duplicate.end && duplicate.end == rack->probe_end)) {
		rack->probing = false;
	} else if (tcp->snd_una != rack->probe_end) {
		rack->probing = false;
		tw_congestion_back_off(tcp);
	}
}

void tw_rack_conclude(struct tw_tcp *tcp, const struct tw_tcp_io *io,
		      const struct tw_delivery *delivery)
{
	const struct tw_tcp_recovery *recovery = &tcp->recovery;
	bool found, was_fast = recovery->phase == TW_TCP_PHASE_FAST;

	if (tcp->rack.in_dsack_round && !tw_seq_before(tcp->snd_una, tcp->rack.dsack_round))
		tcp->rack.in_dsack_round = false;
	if (delivery->duplicate.start != delivery->duplicate.end &&
	    tw_undo_duplicate(tcp, io, delivery->duplicate))
		widen(tcp);
	if (tcp->rack.probing)
		judge_probe(tcp, delivery);
	if (recovery->phase != TW_TCP_PHASE_OPEN && !tw_seq_before(tcp->snd_una, recovery->recover))
		end_recovery(tcp);

	found = detect_losses(tcp, io);
	if (tcp->scoreboard.lost && recovery->phase == TW_TCP_PHASE_OPEN)
		begin_recovery(tcp, io);
	if (recovery->phase == TW_TCP_PHASE_FAST) {
		if (delivery->bytes || found)
			reduce_rate(tcp, delivery->bytes, delivery->acked && !found);
	} else if (recovery->phase == TW_TCP_PHASE_TIMEOUT) {
		/* Such an ACK can cover much that arrived long ago (RFC 3465 2.3). */
		tw_congestion_grow(tcp, tw_min32(delivery->bytes, 2 * tcp->mss), io->now);
	} else if (!was_fast && (delivery->acked || tcp->rack.reordering) &&
		   tw_congestion_in_use(tcp)) {
		/* A SACK alone is bad news, unless the path is known to reorder. */
		tw_congestion_grow(tcp, delivery->bytes, io->now);
	}
}

/* 7.2 */
void tw_rack_plan_probe(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	uint64_t latest = tcp->timers[TW_TCP_TIMER_RETRANSMIT];
	bool lone = tcp->scoreboard.count == 1 && tw_tcp_flight(tcp) <= tcp->mss;
	/* A lone segment may have to wait for a delayed ACK. */
	uint64_t when = io->now + tcp->rtt.smoothed / 4 + (lone ? TW_TCP_RTO_MIN : TIMER_SLACK);

	if (tcp->rack.awaiting)
		return;
	if (tcp->recovery.phase != TW_TCP_PHASE_OPEN || tcp->rack.probing || !tcp->rtt.smoothed)
		when = 0;
	tcp->timers[TW_TCP_TIMER_LOSS] = when < latest ? when : latest;
}

TW_APART void tw_rack_sent(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t space)
{
	/* Stamps wrap, so one from before a pause must not be compared with those that follow. */
	if (!tcp->scoreboard.count)
		tcp->rack.latest.stamp = tw_stamp(io->now) - TW_STAMP_STEP;
	tcp->recovery.prr_out += space;
	tw_scoreboard_sent(tcp, io);
	tw_rack_plan_probe(tcp, io);
}

static uint32_t resend(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq, uint32_t most)
{
	uint32_t space = tw_tcp_resend(tcp, io, seq, most);

	if (space)
		tw_scoreboard_resent(tcp, io, (struct tw_seq_range){ seq, seq + space });
	return space;
}

/* 7.3. The last segment must be one that can go whole, or it would prove nothing. */
static void send_probe(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	const struct tw_tcp_burst *bursts = tw_bursts(tcp, io);
	uint32_t last = tcp->snd_nxt - tw_burst_start(tcp, bursts, tcp->scoreboard.count - 1);
	uint32_t space = tw_min32(last, tcp->mss), seq = tcp->snd_nxt - space;

	tcp->rack.probe_resent = !tw_tcp_send_one(tcp, io);
	if (tcp->rack.probe_resent &&
	    (tw_tcp_flight(tcp) > tcp->snd_wnd || tw_tcp_known(tcp, seq, space) != space ||
	     !resend(tcp, io, seq, space)))
		return;
	io->counters->tail_probes++;
	tcp->rack.probing = true;
	tcp->rack.probe_end = tcp->snd_nxt;
	tw_tcp_note_waiting(tcp, tcp->timers[TW_TCP_TIMER_RETRANSMIT] - tw_rtt_timeout(&tcp->rtt));
	tw_tcp_stop(tcp, TW_TCP_TIMER_LOSS);
	tw_tcp_start(tcp, io, TW_TCP_TIMER_RETRANSMIT, tw_rtt_timeout(&tcp->rtt));
}

void tw_rack_expired(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	if (tcp->rack.awaiting)
		tw_rack_conclude(tcp, io, &(struct tw_delivery){ 0 });
	else
		send_probe(tcp, io);
	tcp->due |= TW_TCP_DUE_OUTPUT;
}

/* The first segment's worth of what is lost from `seq` on. Empty if there is none. */
static struct tw_seq_range next_lost(struct tw_tcp *tcp, const struct tw_tcp_io *io, uint32_t seq)
{
	const struct tw_tcp_burst *bursts = tw_bursts(tcp, io);
	size_t i = tw_scoreboard_find(tcp, io, seq), count = tcp->scoreboard.count;
	uint32_t start, length = 0;

	while (i < count && !(bursts[i].stamp & TW_LOST))
		i++;
	start = tw_burst_start(tcp, bursts, i);
	for (; i < count && (bursts[i].stamp & TW_LOST) && length < tcp->mss; i++)
		length = bursts[i].end - start;
	return (struct tw_seq_range){ start, start + tw_min32(length, tcp->mss) };
}

void tw_rack_resend(struct tw_tcp *tcp, const struct tw_tcp_io *io)
{
	for (uint32_t seq = tcp->snd_una; tcp->scoreboard.lost;) {
		struct tw_seq_range lost = next_lost(tcp, io, seq);
		uint32_t space = lost.end - lost.start;

		if (!space || tw_scoreboard_pipe(tcp) + space > tcp->congestion.window)
			return;
		space = resend(tcp, io, lost.start, space);
		if (!space)
			return;
		tcp->recovery.prr_out += space;
		seq = lost.start + space;
		/* This copy deserves a whole time-out of its own. */
		if (lost.start == tcp->snd_una && tcp->recovery.phase == TW_TCP_PHASE_FAST)
			tw_tcp_start(tcp, io, TW_TCP_TIMER_RETRANSMIT, tw_rtt_timeout(&tcp->rtt));
	}
}
