// SPDX-License-Identifier: MIT
/* The simulation's programs. Each sends its share of the pattern, and checks the other's. */
#include "../tcp/pattern.h"
#include "sim.h"

#define MOST_CALLS 400 /* for a whole transfer, roughly */
/* A program's pauses add up to well under the minute that a closed peer waits for it. */
#define MOST_PAUSING_US 10000000

static uint32_t draw_flags(void)
{
	static const struct {
		uint32_t flag;
		double chance;
	} choices[] = {
		{ TW_OPTION_NODELAY, 0.5 },    { TW_OPTION_CORK, 0.05 },
		{ TW_OPTION_KEEPALIVE, 0.2 },  { TW_OPTION_SNDBUF, 0.3 },
		{ TW_OPTION_RCVBUF, 0.3 },     { TW_OPTION_RENO, 0.5 },
		{ TW_OPTION_TIMESTAMPS, 0.7 }, { TW_OPTION_SACK, 0.7 },
		{ TW_OPTION_ECN_ASK, 0.6 },    { TW_OPTION_ECN_ACCEPT, 0.7 },
		{ TW_OPTION_COOKIES, 0.5 },    { TW_OPTION_UNSCALED, 0.15 },
	};
	uint32_t flags = 0;

	for (size_t i = 0; i < TW_COUNT(choices); i++)
		flags |= sim_chance(choices[i].chance) ? choices[i].flag : 0;
	return flags;
}

struct tw_options sim_draw_options(void)
{
	struct tw_options options = { .flags = draw_flags(), .keep_count = 9, .ttl = 64 };

	/* One draw a statement: the order within an initializer is the compiler's choice. */
	options.sndbuf = 2048 + sim_scale(TW_KIB(256));
	options.rcvbuf = 2048 + sim_scale(TW_KIB(256));
	options.keep_idle = 1 + sim_below(10);
	options.keep_interval = 1 + sim_below(10);
	options.max_segment = sim_chance(0.1) ? 88 + sim_scale(2000) : 0;
	return options;
}

void sim_program_draw(struct sim_program *program, size_t mss)
{
	size_t most = sim_chance(0.004) ? TW_MIB(6) : 256 * mss;

	program->origin = sim_below(PATTERN_PERIOD);
	program->to_send = sim_chance(0.1)   ? 0
			   : sim_chance(0.5) ? sim_scale(most)
					     : sim_below(most) / 4;
	program->most_written = program->to_send / MOST_CALLS * 2 + sim_scale(TW_KIB(64));
	program->most_read = sim_scale(TW_KIB(64));
	program->write_pause = sim_chance(0.2) ? sim_scale(2000000) : 0;
	program->read_pause = sim_chance(0.3) ? sim_scale(2000000) : 0;
	program->spins = sim_chance(0.5);
	program->general = sim_chance(0.3);
	program->half_closes = sim_chance(0.6);
	program->fickle = sim_chance(0.15);
}

/* When to call again, having moved `bytes` of `total`. */
static uint64_t pause_until(uint64_t longest, size_t bytes, size_t total)
{
	return rig_now + sim_below(tw_min(longest, MOST_PAUSING_US * bytes / total) + 1);
}

static void change_options(struct sim_program *program)
{
	struct tw_options options = sim_draw_options();

	rig_change_options(program->handle, &options);
	rig_change_quickack(program->handle, sim_chance(0.5));
}

static bool has_read_all(const struct sim_program *program)
{
	return program->received == program->other->to_send;
}

static bool write_some(struct sim_program *program)
{
	char *data = (char *)pattern_at(program->origin + program->sent);
	size_t bytes = program->to_send - program->sent;
	struct tw_message message;
	ssize_t taken;

	if (!bytes || rig_now < program->write_at || (program->answers && !has_read_all(program)) ||
	    !(tw_readiness(program->handle) & POLLOUT))
		return false;
	bytes = tw_min(bytes, 1 + sim_below(program->most_written));
	message = (struct tw_message){ .data = { data, bytes, bytes, NULL } };
	taken = program->general ? tw_send(program->handle, &message)
				 : rig_send(program->handle, data, bytes);
	/* Frames or new options that the call itself came upon can have taken the room away. */
	if (taken == TW_ASK_KERNEL || taken == -EAGAIN)
		return false;
	sim_check(taken > 0 && (size_t)taken <= bytes);
	program->sent += taken;
	program->write_at = pause_until(program->write_pause, taken, program->to_send);
	if (program->fickle && sim_chance(0.1))
		change_options(program);
	return true;
}

static bool read_some(struct sim_program *program)
{
	static uint8_t buffer[PATTERN_RUN];
	const struct sim_program *other = program->other;
	size_t most = program->most_read + other->to_send / MOST_CALLS * 2;
	ssize_t got;

	if (program->at_end || rig_now < program->read_at ||
	    !(program->spins || (tw_readiness(program->handle) & POLLIN)))
		return false;
	got = rig_recv(program->handle, buffer, 1 + sim_below(most));
	if (got == -EAGAIN)
		return false;
	if (got == TW_ASK_KERNEL) {
		program->at_end = true;
		return true;
	}
	sim_check(got > 0 && program->received + got <= other->sent);
	sim_check(pattern_matches(buffer, other->origin + program->received, got));
	program->received += got;
	program->read_at = pause_until(program->read_pause, got, other->to_send);
	sim_totals.bytes += got;
	return true;
}

void sim_program_give_up(struct sim_program *program)
{
	rig_close(program->handle);
	program->closed = true;
	sim_totals.failed++;
}

/* A reset is the news that the other end has timed out. The test checks that one of them did. */
static bool notice_error(struct sim_program *program)
{
	int error = program->handle.sock->shared.error;

	if (!error)
		return false;
	sim_check(error == ETIMEDOUT || error == ECONNRESET || error == EPIPE);
	sim_program_give_up(program);
	return true;
}

static bool finish(struct sim_program *program)
{
	const struct sim_program *other = program->other;

	/* The end of the stream never comes early without an error. */
	sim_check(!program->at_end || (has_read_all(program) && (other->shut || other->closed)));
	if (program->sent < program->to_send ||
	    !(program->handle.sock->shared.state & TW_STATE_CONNECTED))
		return false;
	if (program->half_closes && !program->shut) {
		rig_shutdown(program->handle);
		program->shut = true;
		return true;
	}
	if (program->half_closes ? !program->at_end : !has_read_all(program))
		return false;
	rig_close(program->handle);
	program->closed = true;
	sim_totals.orderly++;
	return true;
}

bool sim_program_run(struct sim_program *program)
{
	bool moved;

	if (!program->handle.sock || program->closed)
		return false;
	moved = read_some(program);
	moved |= write_some(program);
	return notice_error(program) || finish(program) || moved;
}

uint64_t sim_program_deadline(const struct sim_program *program)
{
	uint64_t read_at = program->read_at > rig_now ? program->read_at : TW_NEVER;

	return tw_min(read_at,
		      program->write_at > rig_now ? program->write_at : (uint64_t)TW_NEVER);
}
