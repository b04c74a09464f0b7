// SPDX-License-Identifier: MIT
/* Timestamps as control messages, cut short as Linux's put_cmsg() cuts them. */
#include "preload/stamp.h"

#include <string.h>

#include "stack/stamp.h"

/* Returns the room that it has taken. */
static size_t put(struct msghdr *header, size_t used, const struct tw_stamp_message *message)
{
	size_t room = header->msg_control ? header->msg_controllen - used : 0;
	const struct cmsghdr head = { .cmsg_len = tw_min(CMSG_LEN(message->bytes), room),
				      .cmsg_level = SOL_SOCKET,
				      .cmsg_type = message->type };

	if (room < CMSG_LEN(message->bytes))
		header->msg_flags |= MSG_CTRUNC;
	if (room < sizeof(head))
		return 0;
	memcpy((char *)header->msg_control + used, &head, sizeof(head));
	memcpy((char *)header->msg_control + used + sizeof(head), message->words,
	       head.cmsg_len - sizeof(head));
	return tw_min(CMSG_SPACE(message->bytes), room);
}

void tw_put_stamps(struct msghdr *header, uint32_t wanted, const struct tw_message *message)
{
	struct tw_stamp stamp = message->stamp;
	struct tw_stamp_message messages[2];
	size_t used = 0;
	int count;

	/* It was queued before the option was set. */
	if (!stamp.software && message->from_datagram &&
	    (wanted & (TW_STAMP_TIMEVAL | TW_STAMP_TIMESPEC)))
		stamp.software = tw_stamp_now();
	count = tw_stamp_messages(wanted, stamp, messages);
	for (int i = 0; i < count; i++)
		used += put(header, used, &messages[i]);
	header->msg_controllen = used;
}
