// SPDX-License-Identifier: MIT
/* A context between two hosts, each of which takes it for a router. */
#include "rig.h"

#define SYN 0x02

static tickwire_stream requests;
static uint32_t syn_seq[4], syns[4];

static bool note(int where, const uint8_t *frame)
{
	if (number_at(frame + 12, 2) == 0x0800 && (frame[47] & SYN)) {
		syn_seq[where] = number_at(frame + 38, 4);
		syns[where]++;
	}
	return true;
}

#define WATCHER(name, where)                                    \
	static bool name(const uint8_t *frame, uint32_t length) \
	{                                                       \
		return length < 54 || note(where, frame);       \
	}
WATCHER(from_client, 0)
WATCHER(to_server, 1)
WATCHER(from_server, 2)
WATCHER(to_client, 3)

static void route(struct host *host, const char *gateway)
{
	const struct tickwire_address any = at("0.0.0.0"), via = at(gateway);

	assert_int_equal(tickwire_add_route(host->context, 0, &any, 0, &via), 0);
}

static void build(void)
{
	const struct tickwire_options transparent = { .flags = TICKWIRE_TRANSPARENT };
	const struct tickwire_address target = at("10.0.1.2:80"), own = at("10.0.0.254:80");
	const struct tickwire_device_config plain = { 0 };

	host_create(&client, (struct tickwire_config){ 0 });
	host_create(&server, (struct tickwire_config){ 0 });
	host_create(&middle, (struct tickwire_config){ 0 });
	rig_join(host_plug(&client, "10.0.0.1", plain), host_plug(&middle, "10.0.0.254", plain));
	rig_join(host_plug(&server, "10.0.1.2", plain), host_plug(&middle, "10.0.1.254", plain));
	route(&client, "10.0.0.254");
	route(&server, "10.0.1.254");
	assert_int_equal(tickwire_listen(server.context, &target, NULL, &listener), 0);
	assert_int_equal(tickwire_listen(middle.context, &own, &transparent, &requests), -EINVAL);
	assert_int_equal(tickwire_listen(middle.context, &target, &transparent, &requests), 0);
	client.plugs[0].watch = from_client;
	middle.plugs[1].watch = to_server;
	server.plugs[0].watch = from_server;
	middle.plugs[0].watch = to_client;
	memset(syns, 0, sizeof(syns));
}

static tickwire_stream pass_on(tickwire_stream request)
{
	struct tickwire_dial item = { .on_behalf_of = request };

	assert_int_equal(tickwire_connect(middle.context, NULL, &item, 1), 1);
	return item.stream;
}

TEST(the_handshake_passes_with_its_own_numbers)
{
	tickwire_stream ours, request, onward, theirs;

	build();
	ours = dial("10.0.1.2:80", NULL);
	pass(MS(1500));
	request = accept_one(&middle, requests);
	assert_int_equal(syns[0], 2);
	assert_int_equal(syns[3], 0);
	assert_int_equal(counter(&middle, "streams"), 2);
	assert_int_equal(put(&middle, request, "x", 1, 0), -EAGAIN);
	onward = pass_on(request);
	settle();
	assert_int_equal(syn_seq[1], syn_seq[0]);
	assert_int_equal(syn_seq[3], syn_seq[2]);
	assert_int_equal(news(&client, ours).flags, TICKWIRE_CONNECTED);
	assert_int_equal(news(&middle, onward).flags, TICKWIRE_CONNECTED);
	assert_int_equal(news(&middle, request).flags, TICKWIRE_CONNECTED | TICKWIRE_WRITABLE);
	theirs = accept_one(&server, listener);
	assert_int_equal(info_of(&server, theirs).remote.ip, at("10.0.0.1").ip);
	assert_int_equal(info_of(&server, theirs).remote.port, info_of(&client, ours).local.port);

	put(&server, theirs, "hello", 5, 0);
	settle();
	assert_reads(&middle, onward, "hello");
	middle.plugs[0].loss = 1;
	put(&middle, request, "hello", 5, 0);
	middle.plugs[0].loss = 0;
	pass(SECONDS(2));
	assert_reads(&client, ours, "hello");
	assert_int_equal(counter(&server, "tcp_retransmits"), 0);
}

TEST(a_refusal_passes_too)
{
	tickwire_stream ours, request, onward;

	build();
	hang_up(&server, listener);
	ours = dial("10.0.1.2:80", NULL);
	settle();
	request = accept_one(&middle, requests);
	onward = pass_on(request);
	settle();
	assert_int_equal(news(&client, ours).error, -ECONNREFUSED);
	assert_int_equal(news(&middle, request).error, -ECONNREFUSED);
	assert_int_equal(news(&middle, onward).error, -ECONNREFUSED);
	assert_int_equal(syns[3], 0);
	hang_up(&middle, request);
	hang_up(&middle, onward);
	assert_int_equal(counter(&middle, "tcp_resets_out"), 1);
}

TEST(a_rejected_request_is_refused_and_never_answered)
{
	struct tickwire_dial again = { 0 };
	tickwire_stream ours;

	build();
	ours = dial("10.0.1.2:80", NULL);
	settle();
	again.on_behalf_of = accept_one(&middle, requests);
	pass_on(again.on_behalf_of);
	assert_int_equal(tickwire_connect(middle.context, NULL, &again, 1), 0);
	assert_int_equal(again.result, -EADDRINUSE);
	assert_int_equal(tickwire_reject(middle.context, &again.on_behalf_of, 1), 1);
	settle();
	assert_int_equal(news(&client, ours).error, -ECONNREFUSED);
	assert_int_equal(syns[3], 0);
}

TEST(other_traffic_is_neither_taken_nor_answered)
{
	tickwire_stream ours;

	build();
	ours = dial("10.0.1.2:81", NULL);
	settle();
	assert_int_equal(news(&client, ours).flags, 0);
	assert_int_equal(counter(&middle, "drop_not_ours"), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		BARE(the_handshake_passes_with_its_own_numbers),
		BARE(a_refusal_passes_too),
		BARE(a_rejected_request_is_refused_and_never_answered),
		BARE(other_traffic_is_neither_taken_nor_answered),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
