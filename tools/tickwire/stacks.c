// SPDX-License-Identifier: MIT
#include "stacks.h"

#include <netlink/genl/genl.h>

#include "module.h"

struct visitor {
	void (*visit)(const struct stack_entry *entry, void *context);
	void *context;
};

static uint32_t number(struct nlattr *attribute)
{
	return attribute ? nla_get_u32(attribute) : 0;
}

static int take_answer(struct nl_msg *message, void *argument)
{
	static struct nla_policy policy[TW_ATTR_COUNT] = {
		[TW_ATTR_STACK_ID] = { .type = NLA_U64 },
		[TW_ATTR_UID] = { .type = NLA_U32 },
		[TW_ATTR_PID] = { .type = NLA_U32 },
		[TW_ATTR_PROGRAM] = { .type = NLA_STRING },
		[TW_ATTR_KEEPER_PID] = { .type = NLA_U32 },
	};
	const struct visitor *visitor = argument;
	struct nlattr *found[TW_ATTR_COUNT];

	if (genlmsg_parse(nlmsg_hdr(message), 0, found, TW_ATTR_COUNT - 1, policy) ||
	    !found[TW_ATTR_STACK_ID])
		return NL_SKIP;
	visitor->visit(
		&(struct stack_entry){
			.id = nla_get_u64(found[TW_ATTR_STACK_ID]),
			.uid = number(found[TW_ATTR_UID]),
			.pid = number(found[TW_ATTR_PID]),
			.keeper_pid = number(found[TW_ATTR_KEEPER_PID]),
			.program = found[TW_ATTR_PROGRAM] ? nla_get_string(found[TW_ATTR_PROGRAM])
							  : "",
		},
		visitor->context);
	return NL_OK;
}

int visit_stacks(void (*visit)(const struct stack_entry *entry, void *context), void *context)
{
	return ask_module(TW_CMD_GET_STACK, take_answer, &(struct visitor){ visit, context });
}
