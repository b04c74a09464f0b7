// SPDX-License-Identifier: GPL-2.0-only
/* The card as a PCI device of QEMU 7.2. Everything here runs under QEMU's big lock. */
#include "qemu/osdep.h"

#include "hw/pci/msi.h"
#include "hw/pci/pcie.h"
#include "migration/vmstate.h"
#include "qapi/error.h"
#include "qemu/error-report.h"
#include "qemu/module.h"
#include "qemu/timer.h"
#include "sysemu/runstate.h"

#include "cable/capture.h"
#include "device.h"

/*
 * Under icount this is exact even inside a register access, because TCG translates the block
 * again so that the access is its last instruction.
 */
static int64_t virtual_now(void *context)
{
	return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
}

static int64_t real_now(void *context)
{
	return qemu_clock_get_ns(QEMU_CLOCK_REALTIME);
}

static void dma_write(void *context, uint64_t address, const void *data, size_t bytes)
{
	/* A ring aimed at some device's registers, our own included, must not work that device. */
	const MemTxAttrs ram_only = { .memory = 1 };
	Tickwire *device = context;

	if (device->unresponsive)
		return;
	smp_wmb(); /* a slot's data before its trailer */
	pci_dma_rw(&device->pci, address, (void *)data, bytes, DMA_DIRECTION_FROM_DEVICE, ram_only);
}

static void interrupt(void *context)
{
	Tickwire *device = context;

	if (!device->unresponsive && msi_enabled(&device->pci))
		msi_notify(&device->pci, 0);
}

static void transmit(void *context, unsigned int port, const uint8_t *frame, size_t bytes)
{
	Tickwire *device = context;

	if (device->ports[port].nic)
		qemu_send_packet(qemu_get_queue(device->ports[port].nic), frame, (int)bytes);
}

static void say(void *context, const char *line)
{
	fprintf(stderr, "%s\n", line);
}

static void observe(void *context, const uint8_t *frame, size_t bytes)
{
	Tickwire *device = context;

	if (!device->pcap ||
	    capture_frame(device->pcap, device->pcap_epoch + virtual_now(device), frame, bytes))
		return;
	warn_report("stopped recording to %s: %s", device->options.pcap, strerror(errno));
	fclose(device->pcap);
	device->pcap = NULL;
}

static void probe_finished(void *context)
{
	Tickwire *device = context;

	probe_report(&device->rig.probe, device->probe_out);
	if (fflush(device->probe_out) != 0)
		error_report("cannot write the probe's result: %s", strerror(errno));
	qemu_system_shutdown_request(SHUTDOWN_CAUSE_GUEST_SHUTDOWN);
}

/* Follows every call into the rig. */
static void set_timer(Tickwire *device)
{
	int64_t deadline = rig_deadline(&device->rig);

	if (deadline == device->timer_deadline)
		return;
	device->timer_deadline = deadline;
	if (deadline == CARD_NEVER)
		timer_del(device->timer);
	else
		timer_mod(device->timer, deadline);
}

static void timer_fires(void *context)
{
	Tickwire *device = context;

	device->timer_deadline = CARD_NEVER;
	rig_advance(&device->rig);
	set_timer(device);
}

static uint32_t read_word(Tickwire *device, typeof(card_read) *reader, hwaddr offset)
{
	uint32_t value;

	if (device->unresponsive)
		return UINT32_MAX;
	value = reader(&device->rig.card, offset);
	set_timer(device);
	return value;
}

static void write_word(Tickwire *device, typeof(card_write) *writer, hwaddr offset, uint32_t value)
{
	if (device->unresponsive)
		return;
	writer(&device->rig.card, offset, value);
	set_timer(device);
}

static uint64_t read_register(void *context, hwaddr offset, unsigned int size)
{
	return read_word(context, card_read, offset);
}

static void write_register(void *context, hwaddr offset, uint64_t value, unsigned int size)
{
	write_word(context, card_write, offset, value);
}

static uint64_t read_engine(void *context, hwaddr offset, unsigned int size)
{
	return read_word(context, card_engine_read, offset);
}

static void write_engine(void *context, hwaddr offset, uint64_t value, unsigned int size)
{
	write_word(context, card_engine_write, offset, value);
}

#define WORD_OPS(reader, writer)                                                         \
	{                                                                                \
		.read = (reader), .write = (writer), .endianness = DEVICE_LITTLE_ENDIAN, \
		.valid = { .min_access_size = 4, .max_access_size = 8 },                 \
		.impl = { .min_access_size = 4, .max_access_size = 4 },                  \
	}

static const MemoryRegionOps register_ops = WORD_OPS(read_register, write_register);
static const MemoryRegionOps engine_ops = WORD_OPS(read_engine, write_engine);

/* The card has no back-pressure, so a frame is always taken. */
static ssize_t receive(NetClientState *client, const uint8_t *frame, size_t bytes)
{
	struct tickwire_port *port = qemu_get_nic_opaque(client);

	rig_receive(&port->device->rig, port->number, frame, bytes);
	set_timer(port->device);
	return (ssize_t)bytes;
}

static NetClientInfo port_info = {
	.type = NET_CLIENT_DRIVER_NIC,
	.size = sizeof(NICState),
	.receive = receive,
};

static void connect_ports(Tickwire *device)
{
	for (unsigned int number = 0; number < device->options.ports; number++) {
		struct tickwire_port *port = &device->ports[number];

		port->device = device;
		port->number = number;
		if (port->conf.peers.ncs[0])
			port->nic = qemu_new_nic(&port_info, &port->conf, TYPE_TICKWIRE, NULL,
						 &DEVICE(device)->mem_reentrancy_guard, port);
	}
}

static bool open_files(Tickwire *device, struct rig_config *config, Error **errp)
{
	const struct tickwire_options *options = &device->options;

	if (options->pcap) {
		device->pcap = fopen(options->pcap, "we");
		if (!device->pcap || !capture_begin(device->pcap)) {
			error_setg_errno(errp, errno, "cannot write pcap file %s", options->pcap);
			return false;
		}
		device->pcap_epoch = qemu_clock_get_ns(QEMU_CLOCK_HOST) - virtual_now(device);
	}
	if (options->vcd) {
		config->card.waveform = fopen(options->vcd, "we");
		if (!config->card.waveform) {
			error_setg_errno(errp, errno, "cannot write vcd file %s", options->vcd);
			return false;
		}
	}
	if (options->probe) {
		device->probe_out = options->probe_out ? fopen(options->probe_out, "we") : stdout;
		if (!device->probe_out) {
			error_setg_errno(errp, errno, "cannot write probe-out file %s",
					 options->probe_out);
			return false;
		}
	}
	return true;
}

static bool build_rig(Tickwire *device, struct rig_config *config, Error **errp)
{
	const struct rig_host host = {
		.card = { device, dma_write, interrupt, transmit, virtual_now, say },
		.observe = observe,
		.real_now = real_now,
		.probe_finished = probe_finished,
	};

	/* RAM that the card reads at the doorbell: trapping each store would be far slower. */
	memory_region_init_ram_nomigrate(&device->memory, OBJECT(device), "tickwire-memory",
					 CARD_MEMORY_BYTES, &error_fatal);
	config->card.memory = memory_region_get_ram_ptr(&device->memory);
	if (!rig_init(&device->rig, config, &host)) {
		error_setg(errp,
			   "no memory for the state of the user logic: lower its state_bytes");
		return false;
	}
	memory_region_init_io(&device->registers, OBJECT(device), &register_ops, device,
			      "tickwire-registers", card_register_bytes(&device->rig.card));
	memory_region_init_io(&device->engines, OBJECT(device), &engine_ops, device,
			      "tickwire-engines", CARD_ENGINE_BYTES);
	return true;
}

/* Nothing is undone: a failure ends QEMU, unless a card is hot-plugged with bad options. */
static void realize(PCIDevice *pci, Error **errp)
{
	Tickwire *device = TICKWIRE(pci);
	struct rig_config config;

	if (!tickwire_read_options(device, &config, errp) || !open_files(device, &config, errp) ||
	    !build_rig(device, &config, errp) || msi_init(pci, 0, 1, true, false, errp) < 0)
		return;
	if (pci_bus_is_express(pci_get_bus(pci)))
		pcie_endpoint_cap_init(pci, 0);
	pci_register_bar(pci, TW_BAR_REGISTERS, PCI_BASE_ADDRESS_SPACE_MEMORY, &device->registers);
	pci_register_bar(pci, TW_BAR_ENGINES, PCI_BASE_ADDRESS_SPACE_MEMORY, &device->engines);
	pci_register_bar(pci, TW_BAR_MEMORY,
			 PCI_BASE_ADDRESS_MEM_TYPE_64 | PCI_BASE_ADDRESS_MEM_PREFETCH,
			 &device->memory);
	/* QEMU would put its own subsystem IDs here. */
	pci_set_long(pci->config + PCI_SUBSYSTEM_VENDOR_ID, 0);
	connect_ports(device);
	device->timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, timer_fires, device);
	device->timer_deadline = CARD_NEVER;
}

static void unrealize(PCIDevice *pci)
{
	Tickwire *device = TICKWIRE(pci);

	/* A processor may still be on its way into a register. */
	device->unresponsive = true;
	timer_del(device->timer);
	for (unsigned int number = 0; number < device->options.ports; number++)
		if (device->ports[number].nic)
			qemu_del_nic(device->ports[number].nic);
	if (pci_bus_is_express(pci_get_bus(pci)))
		pcie_cap_exit(pci);
	msi_uninit(pci);
}

static void finalize(Object *object)
{
	Tickwire *device = TICKWIRE(object);

	if (!device->timer)
		return;
	timer_free(device->timer);
	card_destroy(&device->rig.card);
	if (device->pcap)
		fclose(device->pcap);
}

static void reset(DeviceState *state)
{
	Tickwire *device = TICKWIRE(state);

	card_reset(&device->rig.card);
	set_timer(device);
}

static const VMStateDescription no_migration = { .name = TYPE_TICKWIRE, .unmigratable = 1 };

static void init_class(ObjectClass *class, void *unused)
{
	DeviceClass *device = DEVICE_CLASS(class);
	PCIDeviceClass *pci = PCI_DEVICE_CLASS(class);

	pci->realize = realize;
	pci->exit = unrealize;
	pci->vendor_id = TW_PCI_VENDOR;
	pci->device_id = TW_PCI_DEVICE;
	pci->class_id = PCI_CLASS_NETWORK_ETHERNET;
	device->desc = "Cisco Nexus SmartNIC+ V5P, emulated";
	device->reset = reset;
	device->vmsd = &no_migration;
	set_bit(DEVICE_CATEGORY_NETWORK, device->categories);
	tickwire_add_options(device);
}

static const TypeInfo types[] = { {
	.name = TYPE_TICKWIRE,
	.parent = TYPE_PCI_DEVICE,
	.instance_size = sizeof(Tickwire),
	.instance_init = tickwire_add_controls,
	.instance_finalize = finalize,
	.class_init = init_class,
	.interfaces = (InterfaceInfo[]){ { INTERFACE_PCIE_DEVICE }, {} },
} };

DEFINE_TYPES(types)
