// SPDX-License-Identifier: MIT
#include "card/waveform.h"

#include <inttypes.h>
#include <string.h>

#define CYCLE_PS	 UINT64_C(3103)
#define UNCHANGED_CYCLES 64 /* are shown, and any more left out */
#define BREAK_CYCLES	 8  /* stand for what is left out, with the clock stopped */

/* A variable's code is "v" and its number. */
enum {
	VAR_CLOCK,
	VAR_CYCLE,
	VAR_FAULTS,
	VAR_PORTS
};

#define SIGNAL(member, width)                                           \
	{                                                               \
#member, width, offsetof(struct tw_logic_port, member), \
			sizeof(((struct tw_logic_port *)0)->member)     \
	}

static const struct signal {
	const char *name;
	unsigned int bits;
	size_t offset, bytes;
} signals[] = {
	SIGNAL(rx_vld_net, 1),	     SIGNAL(rx_sof_net, 1),	 SIGNAL(rx_eof_net, 1),
	SIGNAL(rx_len_net, 2),	     SIGNAL(rx_crc_fail_net, 1), SIGNAL(rx_data_net, 32),
	SIGNAL(payload_conn_id, 16), SIGNAL(payload_length, 16), SIGNAL(window_available, 1),
	SIGNAL(payload_csum, 32),    SIGNAL(tx_sof_net, 1),	 SIGNAL(tx_eof_net, 1),
	SIGNAL(tx_len_net, 2),	     SIGNAL(tx_data_net, 32),	 SIGNAL(tx_ack_net, 1),
};

_Static_assert(sizeof(signals) / sizeof(signals[0]) == WAVEFORM_PORT_SIGNALS, "signals");

static unsigned int variable_of(unsigned int port, unsigned int signal)
{
	return VAR_PORTS + port * WAVEFORM_PORT_SIGNALS + signal;
}

static void declare(FILE *file, unsigned int variable, const char *name, unsigned int bits)
{
	fprintf(file, "$var wire %u v%u %s", bits, variable, name);
	if (bits > 1)
		fprintf(file, " [%u:0]", bits - 1);
	fputs(" $end\n", file);
}

void waveform_begin(struct waveform *waveform, FILE *file, unsigned int ports)
{
	*waveform = (struct waveform){ .file = file, .ports = ports };
	fputs("$version tickwire's emulated card $end\n$timescale 1ps $end\n"
	      "$scope module card $end\n",
	      file);
	declare(file, VAR_CLOCK, "clk", 1);
	declare(file, VAR_CYCLE, "cycle", 64);
	declare(file, VAR_FAULTS, "faults", 32);
	for (unsigned int port = 0; port < ports; port++) {
		fprintf(file, "$scope module port%u $end\n", port);
		for (unsigned int at = 0; at < WAVEFORM_PORT_SIGNALS; at++)
			declare(file, variable_of(port, at), signals[at].name, signals[at].bits);
		fputs("$upscope $end\n", file);
	}
	fputs("$upscope $end\n$enddefinitions $end\n", file);
	fflush(file);
}

static void put_value(FILE *file, unsigned int variable, uint64_t value, unsigned int bits)
{
	if (bits > 1)
		fputc('b', file);
	for (int bit = 63 - __builtin_clzll(value | 1); bit >= 0; bit--)
		fputc('0' + (value >> bit & 1), file);
	fprintf(file, "%sv%u\n", bits > 1 ? " " : "", variable);
}

static uint32_t value_of(const struct tw_logic_port *port, const struct signal *signal)
{
	uint32_t value = 0;

	memcpy(&value, (const char *)port + signal->offset, signal->bytes);
	return value & UINT32_MAX >> (32 - signal->bits);
}

static bool has_changed(const struct waveform *waveform, const struct tw_logic_io *io)
{
	for (unsigned int port = 0; port < waveform->ports; port++)
		for (unsigned int at = 0; at < WAVEFORM_PORT_SIGNALS; at++)
			if (value_of(io->port[port], &signals[at]) != waveform->values[port][at])
				return true;
	return false;
}

static void put_port(struct waveform *waveform, unsigned int number,
		     const struct tw_logic_port *port)
{
	for (unsigned int at = 0; at < WAVEFORM_PORT_SIGNALS; at++) {
		uint32_t value = value_of(port, &signals[at]);

		if (value != waveform->values[number][at] || !waveform->started)
			put_value(waveform->file, variable_of(number, at), value, signals[at].bits);
		waveform->values[number][at] = value;
	}
}

void waveform_record(struct waveform *waveform, const struct tw_logic_io *io, uint32_t faults)
{
	FILE *file = waveform->file;

	if (faults != waveform->faults || has_changed(waveform, io))
		waveform->unchanged = 0;
	else if (waveform->unchanged == UNCHANGED_CYCLES)
		return;
	else
		waveform->unchanged++;
	if (waveform->started && io->cycle != waveform->next_cycle)
		waveform->time += BREAK_CYCLES * CYCLE_PS;
	fprintf(file, "#%" PRIu64 "\n", waveform->time);
	put_value(file, VAR_CLOCK, 1, 1);
	put_value(file, VAR_CYCLE, io->cycle, 64);
	if (faults != waveform->faults || !waveform->started)
		put_value(file, VAR_FAULTS, faults, 32);
	for (unsigned int port = 0; port < waveform->ports; port++)
		put_port(waveform, port, io->port[port]);
	fprintf(file, "#%" PRIu64 "\n", waveform->time + CYCLE_PS / 2);
	put_value(file, VAR_CLOCK, 0, 1);
	waveform->time += CYCLE_PS;
	waveform->next_cycle = io->cycle + 1;
	waveform->faults = faults;
	waveform->started = true;
}

bool waveform_flush(struct waveform *waveform)
{
	if (fflush(waveform->file) == 0 && !ferror(waveform->file))
		return true;
	waveform->file = NULL;
	return false;
}
