// SPDX-License-Identifier: MIT
/* The program's steps. */
#include "stack/group.h"
#include "world.h"

#define MOST_WRITTEN TW_KIB(512) /* by one input, which keeps it quick */
#define MOST_SENT    1400	 /* in a datagram */

static struct tw_handle listener, datagrams, sharer;
static uint8_t buffer[MOST_BYTES];
static size_t written;

static void take_options(struct tw_options *options)
{
	const uint32_t usual = TW_OPTION_TIMESTAMPS | TW_OPTION_SACK | TW_OPTION_ECN_ASK |
			       TW_OPTION_ECN_ACCEPT | TW_OPTION_COOKIES;
	uint32_t which = take(1);

	options->flags = (take(2) ^ usual) & (2 * TW_OPTION_UNSCALED - 1);
	/* The least and the most are those that Linux lets a program set. */
	options->sndbuf = which & 1 ? 4608 + take_size(1 << 23) : 4608;
	options->rcvbuf = which & 2 ? 2304 + take_size(1 << 23) : 2304;
	options->max_segment = which & 4 ? 88 + take_size(32767 - 88) : 0;
	options->user_timeout = which & 8 ? take_size(1 << 20) : 0;
	options->low_water = which & 16 ? take_size(1 << 20) : 0;
	options->keep_idle = which & 32 ? 1 + take_size(32766) : 1;
	options->keep_interval = which & 32 ? 1 + take_size(32766) : 1;
	options->keep_count = which & 32 ? 1 + take(1) % 127 : 3;
	options->tos = which & 64 ? take(1) : 0;
}

void program_start(void)
{
	take_options(&rig_options);
	listener = rig_listen(&host, LISTEN_PORT, 1);
	datagrams = rig_bind(&host, UDP_PORT);
	sharer = rig_bind(&host, UDP_PORT);
	written = 0;
	rig_settle();
}

static void close_handle(struct tw_handle *handle)
{
	if (handle->sock)
		rig_close(*handle);
	handle->sock = NULL;
}

static void give(struct flow *flow, struct tw_handle handle)
{
	close_handle(&flow->handle);
	flow->handle = handle;
	flow->connected = false;
}

static void accept_one(void)
{
	struct tw_handle handle = listener.sock ? rig_accept(listener) : listener;

	if (!handle.sock)
		return;
	for (struct flow *flow = flows; flow < flows + FLOWS; flow++) {
		if (tw_tuple_equal(&flow->tuple, &handle.sock->shared.tuple)) {
			give(flow, handle);
			return;
		}
	}
	rig_close(handle);
}

static bool tuple_is_taken(const struct flow *flow)
{
	for (uint32_t index = 1; index <= host.stack->high_water; index++) {
		const struct tw_sock *sock = tw_sock_at(host.stack, index);

		if (sock->in_table && tw_tuple_equal(&sock->tuple, &flow->tuple))
			return true;
	}
	return false;
}

/* The module refuses a tuple that is still claimed. */
void program_open(struct flow *flow)
{
	uint16_t number = flow - flows;

	if (number % 2 == 0)
		accept_one();
	else if (!tuple_is_taken(flow))
		give(flow, rig_connect(&host, CLIENT_PORT + number, PEER_PORT + number));
}

void program_connect(void)
{
	program_open(take_flow());
}

/* The bytes of a buffer, in two pieces if `split` is within it. */
static struct tw_cursor cursor_over(const uint8_t *data, size_t bytes, size_t split,
				    struct iovec *rest)
{
	split = split ? tw_min(split, bytes) : bytes;
	*rest = (struct iovec){ (char *)data + split, bytes - split };
	return (struct tw_cursor){ (char *)data, split, bytes, rest };
}

void program_send(void)
{
	struct flow *flow = take_flow();
	size_t bytes = 1 + take_size(MOST_BYTES - 1);
	struct tw_message message = { 0 };
	uint32_t code = take(1);
	struct iovec rest;
	ssize_t taken;

	if (!oracle_follow(flow) || written > MOST_WRITTEN)
		return;
	message.data = cursor_over(outbound_at(flow->write_seq), bytes, code / 4, &rest);
	message.flags = code & 2 ? MSG_MORE : 0;
	taken = code & 3 ? tw_send(flow->handle, &message)
			 : rig_send(flow->handle, message.data.at, bytes);
	if (taken == -EAGAIN || taken == TW_ASK_KERNEL)
		return;
	require(taken > 0 && (size_t)taken <= bytes);
	flow->write_seq += taken;
	written += taken;
}

static ssize_t receive(struct tw_handle handle, struct tw_message *message, size_t bytes)
{
	static struct iovec rest;
	uint32_t code = take(1);
	ssize_t got;

	/* At the buffer's end, so that the sanitizer sees an overrun. */
	message->data = cursor_over(buffer + sizeof(buffer) - bytes, bytes, code / 2, &rest);
	message->flags = code & 1 ? MSG_PEEK : 0;
	got = tw_receive(handle, message);
	require(got == -EAGAIN || got == TW_ASK_KERNEL || (got >= 0 && (size_t)got <= bytes));
	return got;
}

void program_receive(void)
{
	struct flow *flow = take_flow();
	size_t bytes = MOST_BYTES - take_size(MOST_BYTES - 1);
	struct tw_message message = { 0 };
	ssize_t got;

	if (take(1) & 1)
		bytes = MOST_BYTES + 1 - bytes;
	if (!oracle_follow(flow))
		return;
	got = receive(flow->handle, &message, bytes);
	if (got < 0)
		return;
	require(got && !memcmp(buffer + sizeof(buffer) - bytes, inbound_at(flow->read_seq), got));
	if (!(message.flags & MSG_PEEK))
		flow->read_seq += got;
}

void program_shutdown(void)
{
	struct flow *flow = take_flow();

	if (!flow->handle.sock)
		return;
	oracle_follow(flow);
	rig_shutdown(flow->handle);
}

/* Whatever is left unread must be right as well. */
static void check_unread(struct flow *flow)
{
	ssize_t got;

	if (!oracle_follow(flow))
		return;
	while ((got = rig_recv(flow->handle, buffer, sizeof(buffer))) > 0) {
		require(!memcmp(buffer, inbound_at(flow->read_seq), got));
		flow->read_seq += got;
	}
	if (got == TW_ASK_KERNEL && !tw_sock_has_data(flow->handle.sock))
		oracle_check_end(flow);
}

void program_close(void)
{
	close_handle(&take_flow()->handle);
}

void program_configure(void)
{
	uint32_t code = take(1);
	struct tw_handle handles[] = {
		flows[code / 16 % FLOWS].handle, listener, datagrams, { 0 }
	};
	struct tw_handle handle = handles[code % 4];
	struct tw_options options = handle.sock ? handle.sock->shared.options : rig_options;

	if (code % 4 == 0 && handle.sock && (code & 4)) {
		rig_change_quickack(handle, code & 8);
		return;
	}
	take_options(&options);
	if (handle.sock)
		rig_change_options(handle, &options);
	else
		rig_options = options;
}

void program_datagram(void)
{
	struct tw_message message = { .addr = host.peer->addr, .port = tw_be16(PEER_PORT) };
	size_t bytes = take_size(MOST_SENT);
	uint32_t code = take(1);
	struct tw_handle handle = code & 2 ? sharer : datagrams;
	struct iovec rest;
	ssize_t got;

	if (code & 1) {
		message.data = cursor_over(outbound_at(bytes), bytes, take(1), &rest);
		got = tw_send(handle, &message);
		require(got == (ssize_t)bytes || got == TW_ASK_KERNEL);
		return;
	}
	bytes = bytes ?: MOST_BYTES;
	got = receive(handle, &message, bytes);
	if (got > 0 && !message.truncated)
		require(!memcmp(buffer + sizeof(buffer) - bytes, inbound_at(got), got));
}

/* Joins or leaves the group, as the module reports it. */
void program_join(void)
{
	uint32_t code = take(1);
	struct tw_handle handle = code & 1 ? sharer : datagrams;
	struct tw_groups *groups = (struct tw_groups *)tw_groups_of(handle.sock);

	*groups = (struct tw_groups){
		groups->changes + 1, !(code & 2), true, !(code & 4), { { GROUP, 0, 0 } }
	};
	rig_change_options(handle, &handle.sock->shared.options);
}

void program_listen(void)
{
	if (listener.sock) {
		close_handle(&listener);
		return;
	}
	rig_settle(); /* the old one has to let go of the port */
	listener = rig_listen(&host, LISTEN_PORT, take(1) % 4);
}

void program_exit(void)
{
	for (struct flow *flow = flows; flow < flows + FLOWS; flow++) {
		check_unread(flow);
		close_handle(&flow->handle);
	}
	close_handle(&listener);
	close_handle(&datagrams);
	close_handle(&sharer);
}
