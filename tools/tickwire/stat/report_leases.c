// SPDX-License-Identifier: MIT
/* Native contexts' leases, as the module lists them. */
#include <arpa/inet.h>
#include <netlink/genl/genl.h>

#include "../module.h"
#include "fallback.h"
#include "report.h"

static void put_ring(json_object *object, uint64_t ring, enum tw_fallback fallback)
{
	put(object, "ring", fallback ? 0 : ring);
	put_word(object, "fallback", fallback_text(fallback));
}

static json_object *report_figures(const struct nlattr *attribute)
{
	json_object *object = json_object_new_object();
	struct tw_raw_figures figures = { 0 };

	nla_memcpy(&figures, attribute, sizeof(figures));
	put(object, "streams", figures.streams);
	put(object, "connections_opened", figures.connections_opened);
	put(object, "frames_own_ring", figures.frames_own_ring);
	put(object, "frames_main_ring", figures.frames_main_ring);
	put(object, "frames_foreign", figures.frames_foreign);
	put(object, "frames_out", figures.frames_out);
	put(object, "ring_laps", figures.ring_laps);
	return object;
}

static json_object *report_lease(struct nlattr **found)
{
	const char *interface = nla_get_string(found[TW_ATTR_INTERFACE]);
	json_object *object = json_object_new_object();

	put(object, "id", nla_get_u64(found[TW_ATTR_LEASE_ID]));
	put(object, "pid", nla_get_u32(found[TW_ATTR_PID]));
	put_name(object, "program", nla_get_string(found[TW_ATTR_PROGRAM]), SIZE_MAX);
	put(object, "uid", nla_get_u32(found[TW_ATTR_UID]));
	if (*interface)
		put_name(object, "interface", interface, SIZE_MAX);
	else
		put_word(object, "interface", NULL);
	put_ring(object, nla_get_u32(found[TW_ATTR_RING]), nla_get_u32(found[TW_ATTR_FALLBACK]));
	json_object_object_add(object, "claims", json_object_new_array());
	json_object_object_add(object, "counters", report_figures(found[TW_ATTR_FIGURES]));
	return object;
}

static void add_claim(json_object *lease, const struct nlattr *attribute)
{
	static const char *const kinds[] = { "port", "block", "to_host", "from_host" };
	json_object *object = json_object_new_object();
	struct tw_raw_claim claim = { 0 };
	char address[INET_ADDRSTRLEN];

	nla_memcpy(&claim, attribute, sizeof(claim));
	put_word(object, "protocol", claim.protocol == TW_PROTO_TCP ? "tcp" : "udp");
	put_word(object, "kind", claim.kind < TW_COUNT(kinds) ? kinds[claim.kind] : "unknown");
	put_word(object, "address", inet_ntop(AF_INET, &claim.address, address, sizeof(address)));
	put(object, "port", ntohs(claim.port));
	put(object, "last_port",
	    ntohs(claim.port) + (claim.kind == TW_RAW_CLAIM_BLOCK ? TW_RAW_BLOCK_PORTS - 1 : 0));
	put(object, "share", claim.share & UINT16_MAX);
	put(object, "shares", (claim.share >> 16) + 1);
	put_ring(object, json_object_get_uint64(json_object_object_get(lease, "ring")),
		 claim.fallback);
	json_object_array_add(json_object_object_get(lease, "claims"), object);
}

static bool is_lease(struct nlattr **found)
{
	return found[TW_ATTR_LEASE_ID] && found[TW_ATTR_PID] && found[TW_ATTR_PROGRAM] &&
	       found[TW_ATTR_UID] && found[TW_ATTR_INTERFACE] && found[TW_ATTR_RING] &&
	       found[TW_ATTR_FALLBACK] && found[TW_ATTR_FIGURES];
}

static int take_answer(struct nl_msg *message, void *leases)
{
	static struct nla_policy policy[TW_ATTR_COUNT] = {
		[TW_ATTR_LEASE_ID] = { .type = NLA_U64 },
		[TW_ATTR_UID] = { .type = NLA_U32 },
		[TW_ATTR_PID] = { .type = NLA_U32 },
		[TW_ATTR_PROGRAM] = { .type = NLA_STRING },
		[TW_ATTR_INTERFACE] = { .type = NLA_STRING },
		[TW_ATTR_RING] = { .type = NLA_U32 },
		[TW_ATTR_FALLBACK] = { .type = NLA_U32 },
	};
	size_t count = json_object_array_length(leases);
	struct nlattr *found[TW_ATTR_COUNT];

	if (genlmsg_parse(nlmsg_hdr(message), 0, found, TW_ATTR_COUNT - 1, policy))
		return NL_SKIP;
	if (is_lease(found))
		json_object_array_add(leases, report_lease(found));
	else if (found[TW_ATTR_CLAIM] && count)
		add_claim(json_object_array_get_idx(leases, count - 1), found[TW_ATTR_CLAIM]);
	return NL_OK;
}

int report_leases(json_object *leases)
{
	return ask_module(TW_CMD_GET_LEASE, take_answer, leases);
}
