// SPDX-License-Identifier: MIT
#include "module.h"

#include <errno.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include "stack/map.h"
#include "text.h"

static int errno_of(int result)
{
	switch (-result) {
	case NLE_OBJ_NOTFOUND:
		return -ENOENT;
	case NLE_PERM:
	case NLE_NOACCESS:
		return -EACCES;
	case NLE_OPNOTSUPP:
		return -EPROTO;
	case NLE_NODEV:
		return -ENODEV;
	case NLE_NOMEM:
		return -ENOMEM;
	default:
		return result < 0 ? -EIO : 0;
	}
}

static int take_facts(struct nl_msg *message, void *argument)
{
	struct facts *facts = argument;
	struct nlattr *attribute;
	int left;

	*facts = (struct facts){ 0 };
	nlmsg_for_each_attr(attribute, nlmsg_hdr(message), GENL_HDRLEN, left)
	{
		int type = nla_type(attribute);

		if (type == TW_ATTR_INTERFACE)
			nla_strlcpy(facts->interface, attribute, sizeof(facts->interface));
		else if (type == TW_ATTR_BUS)
			nla_strlcpy(facts->bus, attribute, sizeof(facts->bus));
		else if (type == TW_ATTR_SERIAL)
			nla_strlcpy(facts->serial, attribute, sizeof(facts->serial));
		else if (type < TW_ATTR_COUNT && nla_len(attribute) == sizeof(uint32_t))
			facts->number[type] = nla_get_u32(attribute);
	}
	return NL_OK;
}

/* `ifindex` is left out if it is 0. */
static int request(struct module *module, int command, int flags, unsigned int ifindex,
		   nl_recvmsg_msg_cb_t take, void *argument)
{
	struct nl_msg *message = nlmsg_alloc();
	int result = -NLE_NOMEM;

	nl_socket_modify_cb(module->netlink, NL_CB_VALID, NL_CB_CUSTOM, take, argument);
	if (message &&
	    genlmsg_put(message, NL_AUTO_PORT, NL_AUTO_SEQ, module->family, 0, flags, command,
			TW_GENL_VERSION) &&
	    (!ifindex || !nla_put_u32(message, TW_ATTR_IFINDEX, ifindex)))
		result = nl_send_auto(module->netlink, message);
	nlmsg_free(message);
	return errno_of(result < 0 ? result : nl_recvmsgs_default(module->netlink));
}

static int greet(struct module *module, uint32_t *abi)
{
	struct facts facts = { 0 };
	int result;

	module->netlink = nl_socket_alloc();
	if (!module->netlink)
		return -ENOMEM;
	if (genl_connect(module->netlink))
		return -ECONNREFUSED;
	module->family = genl_ctrl_resolve(module->netlink, TW_GENL_NAME);
	if (module->family < 0)
		return errno_of(module->family);
	/* Each request is then answered once: by what it asked for, or by an error. */
	nl_socket_disable_auto_ack(module->netlink);
	result = request(module, TW_CMD_GET_MODULE, 0, 0, take_facts, &facts);
	*abi = facts.number[TW_ATTR_ABI];
	return result == -EPROTO ? 0 : result;
}

int module_open(struct module *module)
{
	uint32_t abi = 0;

	return greet(module, &abi) ?: abi == TW_ABI ? 0 : -EPROTO;
}

void module_close(struct module *module)
{
	nl_socket_free(module->netlink);
	module->netlink = NULL;
}

int module_capture(struct module *module, unsigned int ifindex, struct facts *counts)
{
	return request(module, TW_CMD_CAPTURE, 0, ifindex, take_facts, counts);
}

int ask_module(int command, int (*take)(struct nl_msg *message, void *argument), void *argument)
{
	struct module module;
	int error =
		module_open(&module) ?: request(&module, command, NLM_F_DUMP, 0, take, argument);

	module_close(&module);
	return error;
}

int ask_abi(uint32_t *abi)
{
	struct module module;
	int error = greet(&module, abi);

	module_close(&module);
	return error;
}

static int take_port(struct nl_msg *message, void *argument)
{
	struct port_list *list = argument;

	return list->count < TW_MAX_PORTS ? take_facts(message, &list->port[list->count++])
					  : NL_SKIP;
}

static int by_place(const void *first, const void *second)
{
	const struct facts *a = first, *b = second;

	return (int)(a->number[TW_ATTR_CARD] - b->number[TW_ATTR_CARD])
		       ?: (int)(a->number[TW_ATTR_PORT] - b->number[TW_ATTR_PORT]);
}

int list_ports(struct port_list *list)
{
	int error;

	list->count = 0;
	error = ask_module(TW_CMD_GET_PORT, take_port, list);
	qsort(list->port, list->count, sizeof(*list->port), by_place);
	return error;
}

const struct facts *find_port(const struct port_list *list, const char *name, const char *command)
{
	unsigned int ifindex = if_nametoindex(name);

	for (const struct facts *port = list->port; port < list->port + list->count; port++) {
		char place[32];

		snprintf(place, sizeof(place), "exanic%u:%u", port->number[TW_ATTR_CARD],
			 port->number[TW_ATTR_PORT]);
		/* Linux would take "tw1:x" for tw1. */
		if (strchr(name, ':') ? !strcmp(name, place)
				      : ifindex == port->number[TW_ATTR_IFINDEX])
			return port;
	}
	fprintf(stderr, "%s: '%s' is not a port of the card. `tickwire config` lists them.\n",
		command, TEXT(name));
	return NULL;
}

struct tw_diagnosis module_diagnose(int error)
{
	switch (-error) {
	case ENOENT:
		return (struct tw_diagnosis){ "the kernel module is not loaded",
					      "Run `modprobe tickwire` as root" };
	case ECONNREFUSED:
		return (struct tw_diagnosis){ "this process cannot open a netlink socket",
					      "Have its container or service allow AF_NETLINK" };
	case EPROTO:
		return (struct tw_diagnosis){
			"this command and the loaded module are of different versions",
			tw_stack_diagnose(error).cure
		};
	case ENODEV:
		return (struct tw_diagnosis){ "this network namespace has no port of a card",
					      "`tickwire doctor` says why" };
	case ENXIO:
		return (struct tw_diagnosis){ "the module is loaded, but there is no " TW_DEVICE,
					      "Give the device to this container" };
	case EACCES:
	case EPERM:
		return (struct tw_diagnosis){
			"this user may not open " TW_DEVICE,
			"Run as root, or see `tickwire doctor` for how to grant access"
		};
	default:
		return (struct tw_diagnosis){ strerror(-error), "See dmesg for the reason" };
	}
}

int module_failure(const char *command, int error)
{
	struct tw_diagnosis why = module_diagnose(error);

	fprintf(stderr, "%s: %s. %s.\n", command, why.cause, why.cure);
	return EXIT_FAILURE;
}
