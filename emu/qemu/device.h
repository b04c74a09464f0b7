/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef EMU_QEMU_DEVICE_H
#define EMU_QEMU_DEVICE_H

#include "hw/pci/pci.h"
#include "net/net.h"
#include "qom/object.h"

#include "cable/rig.h"

#define TYPE_TICKWIRE	    "tickwire"
#define TICKWIRE_EVERY_PORT (-1)

OBJECT_DECLARE_SIMPLE_TYPE(Tickwire, TICKWIRE)

struct tickwire_port {
	Tickwire *device;
	unsigned int number;
	NICConf conf;
	NICState *nic; /* NULL without a netdev */
};

/* The properties that are fixed when the device is created. */
struct tickwire_options {
	uint8_t unit;
	uint32_t ports;
	int32_t ate_ports; /* or TICKWIRE_EVERY_PORT */
	bool crossover;
	char *logic;
	char *vcd;
	uint64_t seed;
	int32_t fault_port;
	char *pcap;
	char *probe;
	bool probe_irq;
	uint32_t probe_size;
	uint32_t probe_samples;
	uint32_t probe_idle;
	char *probe_out;
};

struct Tickwire {
	PCIDevice pci;
	struct tickwire_options options;
	struct tickwire_port ports[TW_CARD_PORTS];
	MemoryRegion registers;
	MemoryRegion engines;
	MemoryRegion memory;
	bool unresponsive; /* as behind a broken PCIe link: only configuration space works */
	QEMUTimer *timer;  /* NULL until it has been realized */
	int64_t timer_deadline;
	FILE *pcap;
	int64_t pcap_epoch; /* the host's time at virtual time 0 */
	FILE *probe_out;
	struct rig rig;
};

/* properties.c */
void tickwire_add_options(DeviceClass *class);
void tickwire_add_controls(Object *object);
bool tickwire_read_options(Tickwire *device, struct rig_config *config, Error **errp);

#endif
