// SPDX-License-Identifier: MIT
/*
 * What a context does when a card goes. A device of the rig plays the card between polls, and this
 * file plays the driver. tests/system/test_card_removal.py removes a real one.
 */
#include "native/card.h"
#include "rig.h"

static struct tw_card card;

int driver_claim(struct tw_lease *, struct tw_lease_claim *) __asm__("__wrap_tw_lease_claim");
void driver_unclaim(struct tw_lease *, int) __asm__("__wrap_tw_lease_unclaim");

int driver_claim(struct tw_lease *lease, struct tw_lease_claim *claim)
{
	(void)lease, (void)claim;
	return card.lost ? -ENODEV : 0;
}

void driver_unclaim(struct tw_lease *lease, int number)
{
	(void)lease, (void)number;
}

static void play_card(struct host *host, int number)
{
	card.lost = false;
	host->context->devices[number]->card = &card;
}

static void lose(struct host *host, int number)
{
	play_card(host, number);
	host->plugs[number].takes = 1;
	tw_card_lose(host->context, host->context->devices[number]);
	assert_true(card.lost);
}

static void stop_playing(struct host *host)
{
	for (uint32_t number = 0; number < host->context->device_count; number++)
		host->context->devices[number]->card = NULL;
}

static void assert_error(struct host *host, tickwire_stream stream, int error)
{
	stop_playing(host);
	host_poll(host);
	assert_int_equal(news(host, stream).error, error);
	assert_int_equal(info_of(host, stream).error, error);
}

static tickwire_stream open_udp(struct host *host, const char *text)
{
	const struct tickwire_address local = at(text);
	tickwire_stream stream;

	assert_int_equal(tickwire_open_udp(host->context, &local, NULL, &stream), 0);
	return stream;
}

static int send_to(struct host *host, tickwire_stream stream, const char *text)
{
	const struct tickwire_datagram datagram = { (char[]){ "x" }, 1, at(text) };

	return tickwire_send_datagrams(host->context, stream, &datagram, 1);
}

static void add_second_device(void)
{
	const struct tickwire_device_config plain = { 0 };

	host_create(&middle, (struct tickwire_config){ 0 });
	rig_join(host_plug(&server, "10.0.1.2", plain), host_plug(&middle, "10.0.1.1", plain));
}

TEST(every_stream_fails_and_says_why)
{
	tickwire_stream udp = open_udp(&server, ":53");
	struct pair pair = open_pair();

	lose(&server, 0);
	assert_error(&server, pair.server, -ECONNABORTED);
	assert_error(&server, listener, -ENODEV);
	assert_error(&server, udp, -ENODEV);
}

TEST(a_transparent_listener_and_its_requests_fail)
{
	const struct tickwire_options transparent = { .flags = TICKWIRE_TRANSPARENT };
	const struct tickwire_address far = at("10.9.9.9:81"), any = at("0.0.0.0");
	const struct tickwire_address via = at("10.0.0.2");
	tickwire_stream requests, request;

	assert_int_equal(tickwire_add_route(client.context, 0, &any, 0, &via), 0);
	assert_int_equal(tickwire_listen(server.context, &far, &transparent, &requests), 0);
	dial("10.9.9.9:81", NULL);
	settle();
	request = accept_one(&server, requests);
	lose(&server, 0);
	assert_error(&server, requests, -ENODEV);
	assert_error(&server, request, -ECONNABORTED);
}

TEST(a_wildcard_stream_goes_on_by_its_other_device)
{
	tickwire_stream any, bound;

	add_second_device();
	any = open_udp(&server, ":53");
	bound = open_udp(&server, "10.0.0.2:54");
	assert_int_equal(send_to(&server, any, "10.0.0.1:9"), 1);
	settle();
	lose(&server, 0);
	assert_int_equal(send_to(&server, any, "10.0.0.1:9"), -ENODEV);
	assert_int_equal(send_to(&server, any, "10.0.1.1:9"), 1);
	assert_error(&server, any, 0);
	assert_error(&server, bound, -ENODEV);
}

TEST(a_dial_fails_at_once)
{
	struct tickwire_dial item = { .remote = at("10.0.0.2:80") };

	lose(&client, 0);
	assert_int_equal(tickwire_connect(client.context, NULL, &item, 1), 0);
	assert_int_equal(item.result, -ENODEV);
	stop_playing(&client);
}

TEST(time_wait_does_not_keep_a_dead_claim_for_the_next_listener)
{
	const struct tickwire_address local = at(":80");
	struct pair closed, shut;

	hang_up(&server, listener);
	play_card(&server, 0);
	assert_int_equal(tickwire_listen(server.context, &local, NULL, &listener), 0);
	stop_playing(&server);
	closed = open_pair();
	shut = open_pair();
	hang_up(&server, closed.server);
	put(&server, shut.server, "", 0, TICKWIRE_END);
	settle();
	hang_up(&client, closed.client);
	hang_up(&client, shut.client);
	settle();
	assert_int_equal(counter(&server, "streams_in_time_wait"), 1);
	lose(&server, 0);
	hang_up(&server, listener);
	assert_int_equal(tickwire_listen(server.context, &local, NULL, &listener), -ENODEV);
	assert_error(&server, shut.server, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ENTRY(every_stream_fails_and_says_why),
		ENTRY(a_transparent_listener_and_its_requests_fail),
		ENTRY(a_wildcard_stream_goes_on_by_its_other_device),
		ENTRY(a_dial_fails_at_once),
		ENTRY(time_wait_does_not_keep_a_dead_claim_for_the_next_listener),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
