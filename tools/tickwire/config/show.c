// SPDX-License-Identifier: MIT
/* What `tickwire config` shows. docs/config.md lists the fields, and docs/card.md the scales. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "../json.h"
#include "../link.h"
#include "../options.h"
#include "../routes.h"
#include "card/registers.h"
#include "config.h"

static void put_decimal(json_object *object, const char *name, double value, int places)
{
	char digits[32];

	snprintf(digits, sizeof(digits), "%.*f", places, value);
	put_part(object, name, json_object_new_double_s(value, digits));
}

static void put_sensors(json_object *card, const uint32_t *number)
{
	json_object *sensors = put_part(card, "sensors", json_object_new_object());
	uint64_t pulses = number[TW_ATTR_FAN] & 0xffffff, shift = number[TW_ATTR_FAN] >> 24;

	put_decimal(sensors, "celsius", number[TW_ATTR_DIE_TEMP] * 509.314 / 4096 - 280.231, 1);
	put_decimal(sensors, "core_volts", number[TW_ATTR_V_CORE] * 3.0 / 4096, 2);
	put_decimal(sensors, "aux_volts", number[TW_ATTR_V_AUX] * 3.0 / 4096, 2);
	put(sensors, "fan_rpm", shift < 64 ? 30 * pulses * number[TW_ATTR_TICK_RATE] >> shift : 0);
	put_flag(sensors, "external_power", number[TW_ATTR_AUX_POWER] & 1);
}

static void put_firmware(json_object *card, const uint32_t *number)
{
	json_object *firmware = put_part(card, "firmware", json_object_new_object());
	uint32_t kind = number[TW_ATTR_IMAGE_KIND];
	time_t built = number[TW_ATTR_BUILD_TIME];
	char date[16];

	strftime(date, sizeof(date), "%F", gmtime(&built));
	put_word(firmware, "kind",
		 kind == TW_IMAGE_NIC		? "nic"
		 : kind == TW_IMAGE_USER_LOGIC	? "user_logic"
		 : kind == TW_IMAGE_GRANDMASTER ? "grandmaster"
						: "unknown");
	put_word(firmware, "date", date);
	put(firmware, "logic_id", number[TW_ATTR_USER_APP_ID]);
	put(firmware, "logic_version", number[TW_ATTR_USER_VERSION]);
}

static json_object *report_card(const struct facts *port)
{
	json_object *card = json_object_new_object();
	const uint32_t *number = port->number;
	char name[32];

	snprintf(name, sizeof(name), "exanic%u", number[TW_ATTR_CARD]);
	put_word(card, "name", name);
	put_name(card, "pci", port->bus, sizeof(port->bus));
	put_name(card, "serial", port->serial, sizeof(port->serial));
	put_flag(card, "answering", !number[TW_ATTR_VANISHED]);
	put_firmware(card, number);
	put_sensors(card, number);
	if (number[TW_ATTR_VANISHED])
		put_part(card, "sensors", NULL);
	put_flag(card, "iommu", number[TW_ATTR_HAS_IOMMU]);
	put_flag(card, "interrupt", number[TW_ATTR_HAS_IRQ]);
	put(card, "tick_rate", number[TW_ATTR_TICK_RATE]);
	snprintf(name, sizeof(name), "/dev/ptp%u", number[TW_ATTR_PTP_INDEX]);
	put_word(card, "ptp_clock", number[TW_ATTR_PTP_INDEX] == UINT32_MAX ? NULL : name);
	put(card, "feed_channels", number[TW_ATTR_FEED_CHANNELS]);
	put_part(card, "ports", json_object_new_array());
	return card;
}

static void add_address(const struct own_address *own, void *port)
{
	char text[INET_ADDRSTRLEN + sizeof("/32")];

	if (own->ifindex != number_of(port, "ifindex"))
		return;
	snprintf(text, sizeof(text), "%s/%u", inet_ntoa((struct in_addr){ own->address }),
		 own->bits % 64);
	json_object_array_add(part_of(port, "addresses"), json_object_new_string(text));
}

static void put_toggles(json_object *object, const struct facts *port, const struct link *link)
{
	json_object *offloads = json_object_new_object();

	put_flag(object, toggles[0].name, link->promiscuity);
	for (const struct toggle *toggle = toggles + 1; toggle->name; toggle++) {
		if (toggle->needs && !port->number[toggle->needs])
			put_part(offloads, toggle->name, NULL);
		else
			put_flag(toggle->needs ? offloads : object, toggle->name,
				 link_has(link, toggle->name));
	}
	put_part(object, "offloads", offloads);
}

static json_object *report_port(const struct facts *port, const struct link *link)
{
	json_object *object = json_object_new_object();
	const uint32_t *number = port->number;
	const uint8_t *mac = link->mac;
	char text[sizeof("00:00:00:00:00:00")];

	put(object, "number", number[TW_ATTR_PORT]);
	put_name(object, "interface", port->interface, sizeof(port->interface));
	put(object, "ifindex", number[TW_ATTR_IFINDEX]);
	put_flag(object, "up", link->flags & IFF_UP);
	put_flag(object, "link", link->carrier);
	put_flag(object, "transceiver", number[TW_ATTR_LINK_STATE] & TW_LINK_MODULE);
	put(object, "mbps", number[TW_ATTR_MBPS]);
	put(object, "mtu", link->mtu);
	snprintf(text, sizeof(text), "%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2],
		 mac[3], mac[4], mac[5]);
	put_word(object, "mac", text);
	put_part(object, "addresses", json_object_new_array());
	visit_addresses(add_address, object);
	put_toggles(object, port, link);
	put(object, "tx_bytes", number[TW_ATTR_TX_BYTES]);
	put(object, "extra_rings", number[TW_ATTR_EXTRA_RINGS]);
	put(object, "ip_rules", number[TW_ATTR_IP_RULES]);
	put(object, "mac_rules", number[TW_ATTR_MAC_RULES]);
	put(object, "captures", number[TW_ATTR_CAPTURES]);
	return object;
}

static void print_toggles(const char *title, json_object *object, bool offloads)
{
	const char *separator = "";

	printf("    %-10s", title);
	for (const struct toggle *toggle = toggles; toggle->name; toggle++) {
		if ((toggle->needs != 0) != offloads)
			continue;
		printf("%s%s %s", separator, toggle->name,
		       !part_of(object, toggle->name) ? "absent"
		       : holds(object, toggle->name)  ? "on"
						      : "off");
		separator = ", ";
	}
	putchar('\n');
}

static void print_port(json_object *port)
{
	json_object *addresses = part_of(port, "addresses");

	printf("\n  port %s: %s, %s, %s, %s Mbit/s, mtu %s\n", field(port, "number"),
	       field(port, "interface"), holds(port, "up") ? "up" : "down",
	       holds(port, "link")	    ? "link"
	       : holds(port, "transceiver") ? "no link"
					    : "no transceiver",
	       field(port, "mbps"), field(port, "mtu"));
	printf("    addresses %s", field(port, "mac"));
	for (size_t i = 0; i < length_of(addresses); i++)
		printf(", %s", json_object_get_string(item_of(addresses, i)));
	putchar('\n');
	print_toggles("modes", port, false);
	print_toggles("offloads", part_of(port, "offloads"), true);
	printf("    has       %s bytes to send from, %s extra rings, %s IP and %s MAC rules\n",
	       field(port, "tx_bytes"), field(port, "extra_rings"), field(port, "ip_rules"),
	       field(port, "mac_rules"));
	if (number_of(port, "captures"))
		printf("    captures  %s, so stacks send through the module\n",
		       field(port, "captures"));
}

static void print_card(json_object *card)
{
	json_object *firmware = part_of(card, "firmware"), *sensors = part_of(card, "sensors");
	json_object *ports = part_of(card, "ports");

	printf("%s: Cisco Nexus SmartNIC+ V5P at %s, serial %s\n", field(card, "name"),
	       field(card, "pci"), *field(card, "serial") ? field(card, "serial") : "unknown");
	printf("  firmware  %s of %s; logic %#lx, version %s; %s market-data channels\n",
	       field(firmware, "kind"), field(firmware, "date"), number_of(firmware, "logic_id"),
	       field(firmware, "logic_version"), field(card, "feed_channels"));
	if (sensors)
		printf("  sensors   %s C; core %s V, aux %s V; fan %s rpm; %sexternal power\n",
		       field(sensors, "celsius"), field(sensors, "core_volts"),
		       field(sensors, "aux_volts"), field(sensors, "fan_rpm"),
		       holds(sensors, "external_power") ? "" : "no ");
	else
		puts("  The card has stopped answering.");
	printf("  host      %s; %s; %s at %s Hz\n", holds(card, "iommu") ? "IOMMU" : "no IOMMU",
	       holds(card, "interrupt") ? "MSI" : "polled",
	       field(card, "ptp_clock") ?: "a clock without PTP", field(card, "tick_rate"));
	for (size_t i = 0; i < length_of(ports); i++)
		print_port(item_of(ports, i));
}

static bool report_cards(json_object *cards, const struct facts *first, const struct facts *end)
{
	json_object *card = NULL;

	for (const struct facts *port = first; port < end; port++) {
		struct link link;
		int error = link_read(port->number[TW_ATTR_IFINDEX], port->interface, &link);

		if (error) {
			fprintf(stderr, CONFIG_COMMAND ": cannot read the settings of %s: %s\n",
				TEXT(port->interface), strerror(-error));
			return false;
		}
		if (port == first || port->number[TW_ATTR_CARD] != port[-1].number[TW_ATTR_CARD]) {
			card = report_card(port);
			json_object_array_add(cards, card);
		}
		json_object_array_add(part_of(card, "ports"), report_port(port, &link));
	}
	return true;
}

int show_ports(const struct facts *first, const struct facts *end, bool as_json)
{
	json_object *all = json_object_new_object();
	json_object *cards = put_part(all, "cards", json_object_new_array());
	bool known = report_cards(cards, first, end);

	if (known && as_json)
		print_json(all, false);
	for (size_t i = 0; known && !as_json && i < length_of(cards); i++) {
		if (i)
			putchar('\n');
		print_card(item_of(cards, i));
	}
	json_object_put(all);
	return known ? finish_output(CONFIG_COMMAND) : EXIT_FAILURE;
}
