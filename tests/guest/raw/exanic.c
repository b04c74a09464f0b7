// SPDX-License-Identifier: MIT
/* libexanic. Numbers that the vendor documents are written out, not taken from our headers. */
#include <arpa/inet.h>
#include <stdio.h>
#include <unistd.h>

#include <exanic/config.h>
#include <exanic/exanic.h>
#include <exanic/fifo_rx.h>
#include <exanic/fifo_tx.h>
#include <exanic/filter.h>
#include <exanic/port.h>
#include <exanic/register.h>
#include <exanic/time.h>
#include <exanic/util.h>

#include "card/formats.h"
#include "kit.h"

#define FAILS(call, result, words) \
	(EQUAL(call, result), CHECK(strstr(exanic_get_last_error(), words)))

static exanic_t *handle(void)
{
	exanic_t *exanic = exanic_acquire_handle("exanic0");

	CHECK(exanic);
	return exanic;
}

static exanic_tx_t *sender(size_t size)
{
	exanic_tx_t *tx = exanic_acquire_tx_buffer(handle(), PORT, size);

	CHECK(tx);
	return tx;
}

static exanic_rx_t *quiet_buffer(void)
{
	exanic_rx_t *rx = exanic_acquire_unused_filter_buffer(handle(), PORT);

	CHECK(rx);
	EQUAL(exanic_filter_add_mac(rx->exanic, rx,
				    &(exanic_mac_filter_t){ .ethertype = htons(ETHERTYPE) }),
	      0);
	return rx;
}

static exanic_cycles32_t comes(exanic_rx_t *rx, const struct frame *frame)
{
	exanic_cycles32_t timestamp = 0;
	struct frame got;
	ssize_t bytes;

	far_end_sends(frame);
	do
		bytes = AWAIT(exanic_receive_frame(rx, got.data, sizeof(got.data), &timestamp));
	while (bytes > 0 && is_stray(got.data));
	EQUAL(bytes, frame->bytes + FCS);
	EQUAL(memcmp(got.data, frame->data, frame->bytes), 0);
	return timestamp;
}

static int raw_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[256];
	int count = 0;

	CHECK(maps);
	while (fgets(line, sizeof(line), maps))
		count += strstr(line, "[tickwire-raw]") != NULL;
	fclose(maps);
	return count;
}

CASE(exanic_handles)
{
	int before = raw_mappings();
	exanic_t *exanic = handle();
	exanic_rx_t *rx = exanic_acquire_rx_buffer(exanic, PORT, 0);
	exanic_tx_t *tx = exanic_acquire_tx_buffer(exanic, PORT, 0);

	EQUAL(handle(), exanic);
	exanic_retain_handle(exanic);
	for (int i = 0; i < 3; i++)
		exanic_release_handle(exanic);
	exanic_release_rx_buffer(rx);
	EQUAL(exanic_register_read(tx->exanic, TW_REG_BOARD_KIND / 4), 8);
	exanic_release_tx_buffer(tx);
	EQUAL(raw_mappings(), before);
	FAILS(exanic_acquire_handle("exanic9"), NULL, "no such card");
	FAILS(exanic_acquire_handle("tw1"), NULL, "Use \"exanic0\"");
	FAILS(exanic_acquire_handle(NULL), NULL, "no such card");
	EQUAL(raw_mappings(), before);
	EQUAL(setuid(65534), 0);
	FAILS(exanic_acquire_handle("exanic0"), NULL, "no permission");
}

CASE(exanic_identity)
{
	exanic_t *exanic = handle();
	uint8_t mac[6];
	char name[16];
	int port = -1;

	CHECK(EXANIC_HW_V5P == 8 && EXANIC_HW_X10_HPT == 7);
	CHECK(EXANIC_FUNCTION_NIC == 0 && EXANIC_FUNCTION_DEVKIT == 3);
	EQUAL(exanic_get_hw_type(exanic), EXANIC_HW_V5P);
	EQUAL(exanic_get_function_id(exanic), EXANIC_FUNCTION_DEVKIT);
	EQUAL(exanic_get_caps(exanic), exanic->registers[TW_REG_ABILITIES / 4]);
	EQUAL(exanic->tick_hz, exanic->registers[TW_REG_TICK_RATE / 4]);
	EQUAL(exanic_get_num_ports(exanic), 2);
	EQUAL(exanic_get_mac_addr(exanic, PORT, mac), 0);
	ask("run grep -x %02x:%02x:%02x:%02x:%02x:%02x /sys/class/net/tw1/address", mac[0], mac[1],
	    mac[2], mac[3], mac[4], mac[5]);
	FAILS(exanic_get_mac_addr(exanic, -1, mac), -1, "no port -1");
	EQUAL(exanic_get_interface_name(exanic, PORT, name, 4), 0);
	EQUAL(strcmp(name, "tw1"), 0);
	FAILS(exanic_get_interface_name(exanic, PORT, name, 3), -1, "buffer of 4 bytes");
	EQUAL(exanic_find_port_by_interface_name("tw1", name, sizeof(name), &port), 0);
	CHECK(port == PORT && !strcmp(name, "exanic0"));
	FAILS(exanic_find_port_by_interface_name("tw1", name, 7, &port), -1, "buffer of 8 bytes");
	FAILS(exanic_find_port_by_interface_name("lo", name, 16, &port), -1, "not a port");
}

CASE(exanic_registers)
{
	const int led = TW_REG_LED / 4;
	exanic_t *exanic = handle();
	volatile uint32_t *logic = exanic_get_devkit_registers(exanic);
	char *memory = exanic_get_devkit_memory(exanic);
	void *same;

	for (uint32_t value = 3; value--;) {
		exanic_register_write(exanic, led, value);
		exanic_register_write(exanic, led + (1 << 30), 3);
		EQUAL(exanic_register_read(exanic, led), value);
		EQUAL(read_register(TW_REG_LED), value);
	}
	FAILS(exanic_register_read(exanic, -1), UINT32_MAX, "no register");
	/* The trigger counts here the broadcasts that it refuses. */
	CHECK(logic && memory);
	ask("refusals %u", logic[1]);
	ask("refusals %u", logic[1]);
	memcpy(memory + 64, "for the logic", 14);
	CHECK(tw_raw_window(card, TW_RAW_LOGIC_MEMORY, &same) > 0);
	EQUAL(strcmp((char *)same + 64, "for the logic"), 0);
	FAILS(exanic_get_extended_devkit_registers(exanic), NULL, "BAR 1");
	FAILS(exanic_get_extended_devkit_memory(exanic), NULL, "no such window");
}

CASE(exanic_receive)
{
	static const char *const errors[] = { "none", "aborted", "bad-fcs", "overflow" };
	exanic_rx_t *rx = exanic_acquire_rx_buffer(handle(), PORT, 0);
	struct frame frame = plain_frame(300, 0), got;
	exanic_cycles_t before = (exanic_cycles_t)tw_raw_clock(card), at;

	CHECK(rx && rx->port_number == PORT && rx->buffer_number == 0);
	at = exanic_expand_timestamp(rx->exanic, comes(rx, &frame));
	CHECK(before < at && at <= (exanic_cycles_t)tw_raw_clock(card));
	FAILS(exanic_acquire_rx_buffer(rx->exanic, PORT, -1), NULL, "no buffer -1");
	FAILS(exanic_acquire_rx_buffer(rx->exanic, 2, 0), NULL, "no port 2");

	CHECK(EXANIC_RX_FRAME_OK == 0 && EXANIC_RX_FRAME_ABORTED == 1 &&
	      EXANIC_RX_FRAME_CORRUPT == 2);
	CHECK(EXANIC_RX_FRAME_HWOVFL == 3 && EXANIC_RX_FRAME_SWOVFL == 256);
	rx = quiet_buffer();
	EQUAL(exanic_receive_frame(rx, got.data, sizeof(got.data), NULL), 0);
	far_end_sends(&frame);
	EQUAL(AWAIT(exanic_receive_frame(rx, got.data, 300, NULL)), -257);
	for (int status = 3; status >= 0; status--) {
		ask("set rx-error \"%s\"", errors[status]);
		far_end_sends(&frame);
		EQUAL(AWAIT(exanic_receive_frame(rx, got.data, 304, NULL)), -status ?: 304);
	}
	lap_the_ring();
	EQUAL(exanic_receive_frame(rx, got.data, sizeof(got.data), NULL), -256);
	comes(rx, &frame);
}

CASE(exanic_chunks)
{
	struct frame frame = plain_frame(200, 0), got = { 0 };
	exanic_rx_t *rx = quiet_buffer();
	exanic_rx_t *whole = exanic_acquire_rx_buffer(rx->exanic, PORT, rx->buffer_number);
	exanic_cycles32_t timestamp = comes(whole, &frame);
	int more = 0;
	uint32_t id;
	char *data;

	EQUAL(exanic_receive_chunk_inplace(rx, &data, &id, &more), 120);
	CHECK(more && !memcmp(data, frame.data, 120) && exanic_receive_chunk_recheck(rx, id));
	EQUAL(exanic_receive_chunk_timestamp(rx, id), timestamp);
	EQUAL(exanic_receive_chunk(rx, got.data, &more), 84);
	CHECK(!more && !memcmp(got.data, frame.data + 120, 80));
	EQUAL(exanic_receive_chunk(rx, got.data, &more), 0);

	ask("set slot-by-slot true");
	ask("set rx-error \"bad-fcs\"");
	far_end_sends(&frame);
	EQUAL(AWAIT(exanic_receive_chunk(rx, got.data, &more)), 120);
	EQUAL(exanic_receive_abort(rx), -EXANIC_RX_FRAME_CORRUPT);
	far_end_sends(&frame);
	EQUAL(AWAIT(exanic_receive_chunk_inplace(rx, &data, NULL, &more)), 120);
	EQUAL(AWAIT(exanic_receive_chunk(rx, got.data, &more)), -EXANIC_RX_FRAME_CORRUPT);
	CHECK(!more);
	ask("set rx-error \"none\"");
	ask("set slot-by-slot false");
	far_end_sends(&frame);
	EQUAL(AWAIT(exanic_receive_chunk(rx, got.data, &more)), 120);
	EQUAL(exanic_receive_abort(rx), 0);
	EQUAL(exanic_receive_chunk(rx, got.data, &more), 0);

	lap_the_ring();
	CHECK(!exanic_receive_chunk_recheck(rx, id));
	EQUAL(exanic_receive_chunk(rx, got.data, &more), -EXANIC_RX_FRAME_SWOVFL);
}

/* A frame that is cut off must not look finished. */
CASE(exanic_port_down)
{
	struct frame frame = plain_frame(200, 0), got;
	exanic_rx_t *rx = quiet_buffer();
	exanic_tx_t *tx = sender(0);
	int more = 0;

	far_end_sends(&frame);
	EQUAL(AWAIT(exanic_receive_chunk(rx, got.data, &more)), 120);
	shell("ip link set tw1 down");
	CHECK(exanic_receive_chunk(rx, got.data, &more) == 0 && more);
	EQUAL(exanic_receive_frame(rx, got.data, sizeof(got.data), NULL), 0);
	FAILS(exanic_transmit_frame(tx, frame.data, frame.bytes), -1, "port is down");
	FAILS(exanic_acquire_rx_buffer(rx->exanic, PORT, 0), NULL, "port is down");
	shell("ip link set tw1 up");
	CHECK(exanic_receive_chunk(rx, got.data, &more) == -EXANIC_RX_FRAME_SWOVFL && !more);
	comes(rx, &frame);
}

CASE(exanic_transmit)
{
	struct frame frame = plain_frame(60, 0), longer = plain_frame(1514, 0);
	exanic_tx_t *tx = sender(0);
	exanic_cycles_t before = (exanic_cycles_t)tw_raw_clock(card), left;
	char *place;

	CHECK(tx->port_number == PORT && tx->buffer_size == 4096);
	EQUAL(exanic_get_tx_mtu(tx), 1526);
	EQUAL(exanic_get_tx_mtu(sender(8192)), 3574);
	FAILS(exanic_acquire_tx_buffer(tx->exanic, PORT, 5000), NULL, "multiple of 4096");
	FAILS(exanic_transmit_frame(tx, longer.data, 1527), -1, "MTU of 1526");
	FAILS(exanic_begin_transmit_frame(tx, 1527), NULL, "MTU of 1526");

	EQUAL(exanic_transmit_frame_ex(tx, longer.data, longer.bytes, EXA_FRAME_WARM), 0);
	EQUAL(exanic_transmit_frame(tx, frame.data, frame.bytes), 0);
	far_end_gets(&frame);
	left = exanic_expand_timestamp(tx->exanic, exanic_get_tx_timestamp(tx));
	CHECK(before < left && left <= (exanic_cycles_t)tw_raw_clock(card));
	EQUAL(exanic_transmit_frame_ex(tx, longer.data, longer.bytes, 0), 0);
	far_end_gets(&longer);

	CHECK(exanic_begin_transmit_frame(tx, 100));
	EQUAL(exanic_abort_transmit_frame(tx), 0);
	FAILS(exanic_end_transmit_frame(tx, 0), -1, "nothing to end");
	for (size_t spare = 0; spare <= 40; spare += 40) {
		place = exanic_begin_transmit_frame(tx, frame.bytes + spare);
		CHECK(place);
		memcpy(place, frame.data, frame.bytes);
		EQUAL(exanic_end_transmit_frame(tx, spare ? frame.bytes : 0), 0);
		far_end_gets(&frame);
	}
}

/* Programs reach into a buffer to load a frame early, and ring for it themselves. */
CASE(exanic_preloading)
{
	const struct tw_tx_record head = { .report = TW_REPORT_NONE,
					   .size = TW_RAW_SIZE(80),
					   .kind = EXANIC_TX_TYPE_RAW };
	struct frame frame = plain_frame(80, 0);
	exanic_tx_t *tx = sender(0);

	memcpy(tx->buffer + 2048, &head, sizeof(head));
	memcpy(tx->buffer + 2048 + sizeof(head), frame.data, frame.bytes);
	__builtin_ia32_sfence();
	tx->exanic->registers[TW_REG_DOORBELL(tx->port_number) / 4] = tx->buffer_offset + 2048;
	far_end_gets(&frame);
}

CASE(ate_exanic_payloads)
{
	static const uint8_t odd[] = { 0xab, 0xcd, 0xef, 0xca, 0xdb, 0xec, 0xad };
	const exanic_tx_type_id_t type = EXANIC_TX_TYPE_TCP_ACCEL;
	exanic_tx_t *tx = sender(0);
	uint16_t *sum;
	char *place;

	EQUAL(type, 2);
	FAILS(exanic_transmit_payload(tx, ATE_ID, EXANIC_TX_TYPE_RAW, "x", 1), -1, "TCP_ACCEL");
	FAILS(exanic_begin_transmit_payload(tx, 512, type, 1, &sum), NULL, "no connection 512");
	EQUAL(exanic_transmit_payload(tx, ATE_ID, type, "order", 5), 0);
	place = exanic_begin_transmit_payload(tx, ATE_ID, type, 7, &sum);
	CHECK(place);
	memcpy(place, odd, 7);
	*sum = 0x2486;
	EQUAL(exanic_end_transmit_payload(tx, type, 7), 0);
	ask("read order\\xab\\xcd\\xef\\xca\\xdb\\xec\\xad");
}

/* The expected values are for the model's 161,132,812 ticks a second. */
CASE(exanic_time)
{
	exanic_t *exanic = handle();
	const exanic_cycles_t second = 161132812, late = 1800000000 * second + 1000;
	struct exanic_timespecps fine;
	struct timespec time;
	bool overflow = true;

	EQUAL(exanic->tick_hz, second);
	EQUAL(exanic_cycles_to_ns(exanic, late), 1800000000000006206);
	EQUAL(exanic_cycles_to_ns(exanic, -1000), -6206);
	EQUAL(exanic_cycles_to_ps(exanic, second + 1000, &overflow), 1000006206060);
	CHECK(!overflow);
	EQUAL(exanic_cycles_to_ps(exanic, -1, NULL), -6206);
	EQUAL(exanic_cycles_to_ps(exanic, late, &overflow), INT64_MAX);
	CHECK(overflow);
	exanic_cycles_to_timespec(exanic, late, &time);
	CHECK(time.tv_sec == 1800000000 && time.tv_nsec == 6206);
	exanic_cycles_to_timespec(exanic, -1000, &time);
	CHECK(time.tv_sec == -1 && time.tv_nsec == 999993793);
	exanic_cycles_to_timespecps(exanic, late, &fine);
	CHECK(fine.tv_sec == 1800000000 && fine.tv_psec == 6206060);
}

CASE(exanic_filters)
{
	const exanic_ip_filter_t ip = { .src_addr = inet_addr("10.10.1.101"),
					.dst_addr = inet_addr("10.10.1.51"),
					.src_port = htons(300),
					.dst_port = htons(400),
					.protocol = IPPROTO_UDP };
	exanic_mac_filter_t mac = { .vlan = 0x123, .vlan_match_method = 1 };
	struct frame udp = udp_frame(300, 400), tagged = tagged_frame(0x123),
		     other = tagged_frame(5);
	exanic_t *exanic = handle();
	exanic_rx_t *main_rx = exanic_acquire_rx_buffer(exanic, PORT, 0);
	exanic_rx_t *first = exanic_acquire_unused_filter_buffer(exanic, PORT);
	exanic_rx_t *second = exanic_acquire_unused_filter_buffer(exanic, PORT);

	CHECK(first && first->buffer_number == 1 && second && second->buffer_number == 2);
	memcpy(mac.dst_mac, port_info.mac, sizeof(mac.dst_mac));
	EQUAL(exanic_filter_add_ip(exanic, first, &ip), 0);
	EQUAL(exanic_filter_add_mac(exanic, second, &mac), 0);
	comes(first, &udp);
	comes(second, &tagged);
	comes(main_rx, &other);
	EQUAL(exanic_filter_remove_ip(exanic, PORT, 0), 0);
	EQUAL(exanic_filter_remove_mac(exanic, PORT, 0), 0);
	comes(main_rx, &udp);
	comes(main_rx, &tagged);
	FAILS(exanic_filter_remove_ip(exanic, PORT, 0), -1, "no IP rule 0");
	FAILS(exanic_filter_remove_mac(exanic, PORT, 0), -1, "no MAC rule 0");
	FAILS(exanic_filter_add_ip(exanic, main_rx, &ip), -1, "Use an extra ring");
	FAILS(exanic_filter_add_ip(exanic, NULL, &ip), -1, "not a buffer");
	mac.vlan_match_method = 256;
	FAILS(exanic_filter_add_mac(exanic, first, &mac), -1, "from 0 to 3");
}

CASE(exanic_hashing)
{
	exanic_t *exanic = handle();
	exanic_rx_t *main_rx = exanic_acquire_rx_buffer(exanic, PORT, 0);
	struct frame udp = udp_frame(300, 400);

	FAILS(exanic_enable_flow_hashing(exanic, PORT, INT32_MIN, 0), -1, "power of two");
	EQUAL(exanic_enable_flow_hashing(exanic, PORT, 1024, 0), port_info.extra_rings);
	FAILS(exanic_acquire_unused_filter_buffer(exanic, PORT), NULL, "in use");
	exanic_disable_flow_hashing(exanic, PORT);
	EQUAL(exanic_enable_flow_hashing(exanic, PORT, 1, 2), 1);
	comes(exanic_acquire_rx_buffer(exanic, PORT, 1), &udp);
	exanic_disable_flow_hashing(exanic, PORT);
	comes(main_rx, &udp);
}
