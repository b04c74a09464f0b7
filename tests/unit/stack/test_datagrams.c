// SPDX-License-Identifier: MIT
#include "pair.h"
#include "stack/group.h"
#include "wire/build.h"

#define GROUP	  ((struct tw_addr){ tw_be32(0xef010203) })
#define BROADCAST ((struct tw_addr){ tw_be32(0x0a0000ff) })

static uint8_t payload[1472], heard[sizeof(payload)];

static ssize_t send_to(struct tw_handle from, uint16_t port, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++)
		payload[i] = (uint8_t)(i * 31 + bytes);
	if (tw_send_datagram_now(from, payload, bytes, far.addr, tw_be16(port)))
		return (ssize_t)bytes;
	return tw_send(from, &(struct tw_message){ .data = { (char *)payload, bytes, bytes, NULL },
						   .addr = far.addr,
						   .port = tw_be16(port) });
}

static void expect(struct tw_handle at, size_t bytes)
{
	assert_int_equal(rig_recv(at, heard, sizeof(heard)), bytes);
	assert_memory_equal(heard, payload, bytes);
}

/* One byte from `near` to port 53 of `to`, which `far` receives. */
static void inject(struct tw_addr to, uint16_t vlan)
{
	const struct tw_tuple tuple = { to, near.addr, tw_be16(53), tw_be16(1) };
	uint8_t frame[64] = { tw_addr_equal(to, far.addr) ? 2 : 1, 0, 0, 0, 0, 2 },
		*at = frame + 12;

	if (vlan) {
		memcpy(at, (uint8_t[]){ 0x81, 0, vlan >> 8, vlan }, TW_TAG_BYTES);
		at += TW_TAG_BYTES;
	}
	*at = 0x08;
	at += 2 + tw_build_udp(at + 2, 1, &tuple, 1, 0, payload[0] = 'x');
	*at++ = 'x';
	rig_receive(&far, frame, at - frame);
}

static struct tw_handle member(uint16_t groups)
{
	struct tw_handle handle = rig_bind(&far, 53);

	*(struct tw_groups *)tw_groups_of(handle.sock) =
		(struct tw_groups){ 1, true, true, groups, { { GROUP, 0, 0 } } };
	tw_group_follow(handle.sock);
	rig_settle();
	return handle;
}

TEST(every_length_arrives_awaited_or_queued)
{
	struct tw_handle from = rig_bind(&near, 1),
			 to[] = { rig_bind(&far, 53), rig_bind(&far, 54) };

	for (size_t bytes = 0; bytes <= sizeof(payload); bytes++) {
		for (int i = 0; i < 4; i++) {
			assert_int_equal(send_to(from, 53 + i / 2, bytes), bytes);
			if (i % 2)
				rig_settle();
			expect(to[i / 2], bytes);
		}
	}
	assert_int_equal(far.stack->counters.direct_deliveries, 2 * (sizeof(payload) + 1));
	rig_settle();
	assert_int_equal(far.stack->pool.free_count, far.stack->pool.high_water);
}

TEST(a_full_queue_counts_what_it_drops)
{
	struct tw_handle from = rig_bind(&near, 1), to;

	rig_options.rcvbuf = 4000;
	to = rig_bind(&far, 53);
	for (int i = 0; i < 10; i++)
		send_to(from, 53, 1000);
	rig_settle();
	assert_int_equal(far.stack->counters.drop_udp_queue_full, 6);
	for (int i = 0; i < 4; i++)
		expect(to, 1000);
	assert_int_equal(rig_recv(to, heard, sizeof(heard)), -EAGAIN);
}

TEST(each_member_gets_one_copy_and_all_get_broadcasts)
{
	struct tw_handle first = member(1), outsider = member(0), second = member(1);

	inject(GROUP, 0);
	inject(BROADCAST, 0);
	inject((struct tw_addr){ tw_be32(0x0a0001ff) }, 0); /* another subnet's */
	rig_settle();
	for (int i = 0; i < 2; i++) {
		expect(first, 1);
		expect(second, 1);
	}
	expect(outsider, 1);
	assert_int_equal(far.stack->counters.datagrams_in, 5);

	rig_close(first);
	inject(GROUP, 0);
	expect(second, 1);
	assert_int_equal(far.stack->counters.datagrams_in, 6);
}

TEST(a_tag_counts_only_where_the_port_has_the_address)
{
	struct tw_board_port *port = (struct tw_board_port *)tw_board(far.stack)->port;
	struct tw_handle to = member(1);

	inject(far.addr, 100);
	inject(GROUP, 100);
	assert_int_equal(rig_recv(to, heard, sizeof(heard)), -EAGAIN);
	port->addresses[port->address_count++] = (struct tw_board_address){ far.addr, 100, 24 };
	inject(GROUP, 100); /* it joined on the untagged interface */
	inject(far.addr, 0x4500 | 100 << 1);
	assert_int_equal(rig_recv(to, heard, sizeof(heard)), -EAGAIN);
	inject(far.addr, 0x6000 | 100);
	expect(to, 1);

	to.sock->shared.options.only_vlan = 1; /* bound to the untagged interface */
	inject(far.addr, 100);
	assert_int_equal(rig_recv(to, heard, sizeof(heard)), -EAGAIN);
}

TEST(of_two_sockets_with_one_name_the_one_on_the_frames_device_gets_it)
{
	struct tw_handle here = rig_bind(&far, 53), elsewhere = rig_bind(&far, 53);

	elsewhere.sock->shared.ports = 2;
	inject(far.addr, 0);
	expect(here, 1);
}

TEST(a_withdrawn_claim_keeps_only_what_the_driver_had_saved)
{
	struct tw_handle to = rig_bind(&far, 53);

	far.driver_first = true;
	inject(far.addr, 0);
	to.sock->shared.notices |= TW_NOTICE_UNCLAIMED;
	tw_sock_defer(to.sock);
	tw_stack_settle(far.stack);
	far.driver_first = false;
	inject(far.addr, 0);
	rig_settle();
	expect(to, 1);
	assert_int_equal(far.stack->counters.datagrams_in, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ENTRY(every_length_arrives_awaited_or_queued),
		ENTRY(a_full_queue_counts_what_it_drops),
		ENTRY(each_member_gets_one_copy_and_all_get_broadcasts),
		ENTRY(of_two_sockets_with_one_name_the_one_on_the_frames_device_gets_it),
		ENTRY(a_withdrawn_claim_keeps_only_what_the_driver_had_saved),
		ENTRY(a_tag_counts_only_where_the_port_has_the_address),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
