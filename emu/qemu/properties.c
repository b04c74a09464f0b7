// SPDX-License-Identifier: GPL-2.0-only
/* The device's options, and the switches and counters that QMP reaches while it runs. */
#include "qemu/osdep.h"

#include "hw/qdev-properties-system.h"
#include "hw/qdev-properties.h"
#include "qapi/error.h"
#include "qapi/visitor.h"
#include "sysemu/cpu-timers.h"

#include "device.h"
#include "logic/catalog.h"

static Property options[] = {
	DEFINE_PROP_NETDEV("netdev0", Tickwire, ports[0].conf.peers),
	DEFINE_PROP_NETDEV("netdev1", Tickwire, ports[1].conf.peers),
	DEFINE_PROP_NETDEV("netdev2", Tickwire, ports[2].conf.peers),
	DEFINE_PROP_NETDEV("netdev3", Tickwire, ports[3].conf.peers),
	DEFINE_PROP_NETDEV("netdev4", Tickwire, ports[4].conf.peers),
	DEFINE_PROP_NETDEV("netdev5", Tickwire, ports[5].conf.peers),
	DEFINE_PROP_NETDEV("netdev6", Tickwire, ports[6].conf.peers),
	DEFINE_PROP_NETDEV("netdev7", Tickwire, ports[7].conf.peers),
	DEFINE_PROP_UINT8("unit", Tickwire, options.unit, 0),
	DEFINE_PROP_UINT32("ports", Tickwire, options.ports, 2),
	DEFINE_PROP_INT32("ate-ports", Tickwire, options.ate_ports, TICKWIRE_EVERY_PORT),
	DEFINE_PROP_BOOL("crossover", Tickwire, options.crossover, false),
	DEFINE_PROP_STRING("logic", Tickwire, options.logic),
	DEFINE_PROP_STRING("vcd", Tickwire, options.vcd),
	DEFINE_PROP_UINT64("seed", Tickwire, options.seed, 1),
	DEFINE_PROP_INT32("fault-port", Tickwire, options.fault_port, RIG_EVERY_PORT),
	DEFINE_PROP_STRING("pcap", Tickwire, options.pcap),
	DEFINE_PROP_STRING("probe", Tickwire, options.probe),
	DEFINE_PROP_BOOL("probe-irq", Tickwire, options.probe_irq, false),
	DEFINE_PROP_UINT32("probe-size", Tickwire, options.probe_size, 128),
	DEFINE_PROP_UINT32("probe-samples", Tickwire, options.probe_samples, PROBE_SAMPLES),
	DEFINE_PROP_UINT32("probe-idle", Tickwire, options.probe_idle, 0),
	DEFINE_PROP_STRING("probe-out", Tickwire, options.probe_out),
	DEFINE_PROP_END_OF_LIST(),
};

void tickwire_add_options(DeviceClass *class)
{
	device_class_set_props(class, options);
}

static bool read_probe_options(const struct tickwire_options *given, struct probe_config *probe,
			       Error **errp)
{
	if (!probe_parse_target(given->probe, probe)) {
		error_setg(errp, "probe must be tcp:PORT or udp:PORT, not '%s'", given->probe);
		return false;
	}
	if (given->probe_size < 1 || given->probe_size > PROBE_MSS) {
		error_setg(errp, "probe-size must be from 1 to %d", PROBE_MSS);
		return false;
	}
	if (given->probe_samples < 1 || given->probe_samples > PROBE_MOST_SAMPLES) {
		error_setg(errp, "probe-samples must be from 1 to %d", PROBE_MOST_SAMPLES);
		return false;
	}
	if (given->probe_idle > (probe->protocol == PROTOCOL_TCP ? PROBE_MOST_IDLE : 0)) {
		error_setg(errp, "probe-idle needs TCP, and must be %d or less", PROBE_MOST_IDLE);
		return false;
	}
	if (given->crossover) {
		error_setg(errp, "probe needs the cable of port 1, which crossover takes");
		return false;
	}
	probe->bytes = given->probe_size;
	probe->samples = given->probe_samples;
	probe->idle = given->probe_idle;
	probe->prompt_interrupts = given->probe_irq;
	return true;
}

static bool read_port_options(const struct tickwire_options *given, struct card_config *card,
			      Error **errp)
{
	uint32_t every_port;

	if (given->ports < 2 || given->ports > TW_CARD_PORTS) {
		error_setg(errp, "ports must be from 2 to %d", TW_CARD_PORTS);
		return false;
	}
	every_port = (1u << given->ports) - 1;
	card->ports = given->ports;
	card->ate_ports =
		given->ate_ports == TICKWIRE_EVERY_PORT ? every_port : (uint32_t)given->ate_ports;
	if (card->ate_ports & ~every_port) {
		error_setg(errp, "ate-ports must be a mask from 0 to %#x", every_port);
		return false;
	}
	if (given->crossover && given->ports % 2) {
		error_setg(errp, "crossover joins ports in pairs, so their number must be even");
		return false;
	}
	if (given->fault_port < RIG_EVERY_PORT || given->fault_port >= (int32_t)given->ports) {
		error_setg(errp, "fault-port must be from 0 to %u", given->ports - 1);
		return false;
	}
	return true;
}

bool tickwire_read_options(Tickwire *device, struct rig_config *config, Error **errp)
{
	const struct tickwire_options *given = &device->options;
	char reason[PATH_MAX];

	*config = (struct rig_config){
		.card.unit = given->unit,
		.crossover = given->crossover,
		.fault_port = given->fault_port,
		.seed = given->seed,
		.probing = given->probe != NULL,
	};
	if (!read_port_options(given, &config->card, errp))
		return false;
	if (!logic_find(given->logic ?: "none", &config->card.logic, reason, sizeof(reason))) {
		error_setg(errp, "%s", reason);
		return false;
	}
	return !config->probing || read_probe_options(given, &config->probe, errp);
}

static void visit_flag(Object *object, Visitor *visitor, const char *name, void *flag, Error **errp)
{
	visit_type_bool(visitor, name, flag, errp);
}

static void get_rate(Object *object, Visitor *visitor, const char *name, void *rate, Error **errp)
{
	g_autofree char *text = g_strdup_printf("%.15g", *(double *)rate);

	visit_type_str(visitor, name, &text, errp);
}

static void set_rate(Object *object, Visitor *visitor, const char *name, void *rate, Error **errp)
{
	g_autofree char *text = NULL;

	if (visit_type_str(visitor, name, &text, errp) && !fault_rate_parse(text, rate))
		error_setg(errp, "%s must be a fraction from 0 to 1, not '%s'", name, text);
}

static const char *const rx_errors[] = {
	[TW_RESULT_GOOD] = "none",
	[TW_RESULT_ABORTED] = "aborted",
	[TW_RESULT_BAD_FCS] = "bad-fcs",
	[TW_RESULT_OVERFLOW] = "overflow",
};

static char *get_rx_error(Object *object, Error **errp)
{
	return g_strdup(rx_errors[TICKWIRE(object)->rig.card.switches.rx_error]);
}

static void set_rx_error(Object *object, const char *text, Error **errp)
{
	for (size_t result = 0; result < ARRAY_SIZE(rx_errors); result++) {
		if (strcmp(text, rx_errors[result]) == 0) {
			TICKWIRE(object)->rig.card.switches.rx_error = result;
			return;
		}
	}
	error_setg(errp, "rx-error must be none, aborted, bad-fcs or overflow, not '%s'", text);
}

static char *get_last_fault(Object *object, Error **errp)
{
	return g_strdup(TICKWIRE(object)->rig.card.fabric.last_fault);
}

/* Unlike the virtual clock, the raw count stands still while the guest is idle. */
static void get_instructions(Object *object, Visitor *visitor, const char *name, void *unused,
			     Error **errp)
{
	int64_t count;

	if (!icount_enabled()) {
		error_setg(errp, "instructions are counted only under emu/vm --count or --probe");
		return;
	}
	count = icount_get_raw();
	visit_type_int64(visitor, name, &count, errp);
}

static void add_flag(Object *object, const char *name, bool *flag)
{
	object_property_add(object, name, "bool", visit_flag, visit_flag, NULL, flag);
}

static void add_number(Object *object, const char *name, uint32_t *number)
{
	object_property_add_uint32_ptr(object, name, number, OBJ_PROP_FLAG_READWRITE);
}

static void add_rate(Object *object, const char *name, double *rate)
{
	object_property_add(object, name, "str", get_rate, set_rate, NULL, rate);
}

static void add_counter(Object *object, const char *name, const uint64_t *counter)
{
	object_property_add_uint64_ptr(object, name, counter, OBJ_PROP_FLAG_READ);
}

void tickwire_add_controls(Object *object)
{
	struct rig *rig = &TICKWIRE(object)->rig;
	struct card_switches *switches = &rig->card.switches;
	const struct card_counters *counters = &rig->card.counters;

	*switches = CARD_DEFAULT_SWITCHES;
	add_flag(object, "slot-by-slot", &switches->slot_by_slot);
	add_number(object, "slot-delay-ns", &switches->slot_delay_ns);
	add_flag(object, "late-completion", &switches->late_completion);
	add_number(object, "completion-delay-ns", &switches->completion_delay_ns);
	object_property_add_str(object, "rx-error", get_rx_error, set_rx_error);
	add_number(object, "drop-reflections", &switches->drop_reflections);
	add_number(object, "swap-reflections", &switches->swap_reflections);
	add_number(object, "reflection-delay-ns", &switches->reflection_delay_ns);
	add_number(object, "logic-burst", &switches->logic_burst);
	add_number(object, "link-down", &switches->link_down);
	add_flag(object, "nvme-stall", &switches->nvme_stall);
	add_flag(object, "no-steering", &switches->no_steering);
	add_flag(object, "unresponsive", &TICKWIRE(object)->unresponsive);

	add_rate(object, "loss", &rig->rates.loss);
	add_rate(object, "reorder", &rig->rates.reorder);
	add_rate(object, "duplicate", &rig->rates.duplicate);
	add_rate(object, "corrupt", &rig->rates.corrupt);

	add_counter(object, "register-reads", &counters->register_reads);
	add_counter(object, "register-writes", &counters->register_writes);
	add_counter(object, "doorbells", &counters->doorbells);
	add_counter(object, "interrupts", &counters->interrupts);
	add_counter(object, "bad-records", &counters->bad_records);
	add_counter(object, "dark-frames", &counters->dark_frames);
	add_counter(object, "ate-host-segments", &counters->ate_host_segments);
	add_counter(object, "ate-logic-segments", &counters->ate_logic_segments);
	add_counter(object, "logic-cycles", &counters->logic_cycles);
	add_counter(object, "logic-faults", &counters->logic_faults);
	object_property_add_str(object, "logic-last-fault", get_last_fault, NULL);
	add_counter(object, "logic-past-window", &counters->logic_past_window);
	add_counter(object, "logic-lost-frames", &counters->logic_lost_frames);
	add_counter(object, "trigger-fired", &counters->logic.fired);
	add_counter(object, "trigger-refused", &counters->logic.refused);
	add_counter(object, "cable-lost", &rig->faults.lost);
	add_counter(object, "cable-reordered", &rig->faults.reordered);
	add_counter(object, "cable-duplicated", &rig->faults.duplicated);
	add_counter(object, "cable-corrupted", &rig->faults.corrupted);
	object_property_add_uint32_ptr(object, "blink", &rig->card.board.blink, OBJ_PROP_FLAG_READ);
	object_property_add(object, "instructions", "int64", get_instructions, NULL, NULL, NULL);
}
