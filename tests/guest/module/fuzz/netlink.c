// SPDX-License-Identifier: MIT
/* Requests to the module's generic netlink family, and to no other. */
#include <linux/genetlink.h>

#include "fuzz.h"
#include "uapi/netlink.h"

#define COMMANDS 12 /* more than there are */

struct message {
	struct nlmsghdr header;
	struct genlmsghdr generic;
	uint8_t attributes[2 * PAGE];
};

static _Thread_local int fd;
static _Thread_local uint16_t family;

static void put(struct message *message, uint16_t type, const void *value, uint16_t bytes)
{
	struct nlattr attribute = { NLA_HDRLEN + bytes, type };
	uint8_t *end = (uint8_t *)message + message->header.nlmsg_len;

	memcpy(mempcpy(end, &attribute, NLA_HDRLEN), value, bytes);
	message->header.nlmsg_len += NLA_ALIGN(attribute.nla_len);
}

static struct message request(uint16_t to, uint16_t flags, uint8_t command)
{
	return (struct message){ .header = { .nlmsg_len = NLMSG_LENGTH(GENL_HDRLEN),
					     .nlmsg_type = to,
					     .nlmsg_flags = NLM_F_REQUEST | flags },
				 .generic = { .cmd = command, .version = TW_GENL_VERSION } };
}

void prepare_netlink(void)
{
	struct message message = request(GENL_ID_CTRL, 0, CTRL_CMD_GETFAMILY);
	struct nlattr attribute;

	fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK, NETLINK_GENERIC);
	put(&message, CTRL_ATTR_FAMILY_NAME, TW_GENL_NAME, sizeof(TW_GENL_NAME));
	CHECK(send(fd, &message, message.header.nlmsg_len, 0) > 0);
	CHECK(recv(fd, &message, sizeof(message), 0) > 0 &&
	      message.header.nlmsg_type == GENL_ID_CTRL);
	for (const uint8_t *at = message.attributes; !family; at += NLA_ALIGN(attribute.nla_len)) {
		memcpy(&attribute, at, sizeof(attribute));
		if (attribute.nla_type == CTRL_ATTR_FAMILY_ID)
			memcpy(&family, at + NLA_HDRLEN, sizeof(family));
	}
}

int ask_for_capture(uint32_t ifindex)
{
	struct message message;
	struct nlmsgerr refusal;

	while (recv(fd, &message, sizeof(message), 0) > 0)
		;
	message = request(family, 0, TW_CMD_CAPTURE);
	put(&message, TW_ATTR_IFINDEX, &ifindex, sizeof(ifindex));
	CHECK(send(fd, &message, message.header.nlmsg_len, 0) > 0);
	CHECK(recv(fd, &message, sizeof(message), 0) > 0);
	if (message.header.nlmsg_type != NLMSG_ERROR)
		return 0;
	memcpy(&refusal, (uint8_t *)&message + NLMSG_HDRLEN, sizeof(refusal));
	errno = -refusal.error;
	return -1;
}

static void capture_without_the_right(void)
{
	CHECK(ask_for_capture(1 + below(4)) && errno == EPERM);
}

static void ask(void)
{
	struct message message =
		request(family, one_in(4) ? NLM_F_ACK : NLM_F_DUMP,
			one_in(4) ? below(COMMANDS) : ONE_OF(TW_CMD_GET_STACK, TW_CMD_GET_LEASE));
	long answer = -1, listed = -1;
	uint32_t value[4];

	while (one_in(3) && message.header.nlmsg_len < PAGE) {
		for (size_t i = 0; i < COUNT(value); i++)
			value[i] = mostly(below(4));
		put(&message, mostly(below(TW_ATTR_COUNT)), value, ONE_OF(0, 1, 4, 4, 8, 16));
	}
	if (one_in(8))
		message.attributes[below(2)] = draw();
	send(fd, &message, message.header.nlmsg_len - (one_in(16) ? below(8) : 0), 0);
	/* Now and then it leaves a dump half read. */
	while (!one_in(32) && recv(fd, &message, sizeof(message), 0) > 0) {
		if (message.header.nlmsg_type != NLMSG_ERROR)
			answer = 0;
		if (message.header.nlmsg_type == family &&
		    (message.generic.cmd == TW_CMD_GET_STACK ||
		     message.generic.cmd == TW_CMD_GET_LEASE))
			listed = 0;
	}
	errno = ENODATA;
	tally("netlink", answer);
	tally("netlink-listed", listed);
}

const struct move netlink_moves[] = { { ask, 12 }, { capture_without_the_right, 1 }, { 0 } };
