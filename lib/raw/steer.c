// SPDX-License-Identifier: MIT
/* Rules, as the keys and masks that the module takes; and hashing. */
#include <string.h>

#include "card/formats.h"
#include "raw/internal.h"

#define VLAN_IDS 4096

_Static_assert(TW_RAW_HASH_PORTS == TW_HASH_PORTS, "raw.h");
_Static_assert(TW_RAW_HASH_ADDRESSES == TW_HASH_ADDRESSES, "raw.h");
_Static_assert(TW_RAW_HASH_BOTH == TW_HASH_BOTH, "raw.h");

static bool is_zero(const void *bytes, size_t count)
{
	const uint8_t *byte = bytes;

	while (count && !byte[count - 1])
		count--;
	return !count;
}

/* Makes a part of the key exact, unless its value is 0. */
static void match(struct tw_raw_rule_request *request, size_t at, const void *value, size_t bytes)
{
	memcpy(request->key + at, value, bytes);
	memset(request->mask + at, is_zero(value, bytes) ? 0 : 0xff, bytes);
}

#define MATCH(request, key, member, value) \
	match(request, offsetof(struct key, member), &(value), sizeof(value))

static int fail_reserved(void)
{
	return tw_raw_fail(EINVAL, "the rule's reserved bytes are not 0. Clear it before use");
}

static int add(const struct tw_raw_rx *rx, struct tw_raw_rule_request *request)
{
	int result;

	if (rx->ring == TW_RAW_MAIN_RING)
		return tw_raw_fail(EINVAL,
				   "a rule cannot steer to the main ring. Use an extra ring");
	request->port = rx->port;
	request->number = rx->ring;
	result = tw_raw_ask(rx->card, TW_RAW_IOC_ADD_RULE, request);
	if (result == -ENOSPC)
		return tw_raw_fail(
			ENOSPC,
			"port %u has no room for another %s rule, or none within the module's `quota` for this user. Remove one",
			rx->port, request->class == TW_RULE_IP ? "IP" : "MAC");
	if (result == -EBUSY)
		return tw_raw_fail(EBUSY,
				   "port %u is hashing, which turns rules off. Stop that first",
				   rx->port);
	return result < 0 ? tw_raw_fail_port(rx->card, rx->port, -result, "add a rule") : result;
}

int tw_raw_add_ip_rule(const struct tw_raw_rx *rx, const struct tw_raw_ip_rule *rule)
{
	struct tw_raw_rule_request request = { .class = TW_RULE_IP };

	if (!is_zero(rule->reserved, sizeof(rule->reserved)))
		return fail_reserved();
	MATCH(&request, tw_ip_key, dst_port, rule->destination_port);
	MATCH(&request, tw_ip_key, src_port, rule->source_port);
	MATCH(&request, tw_ip_key, dst_addr, rule->destination);
	MATCH(&request, tw_ip_key, src_addr, rule->source);
	MATCH(&request, tw_ip_key, protocol, rule->protocol);
	return add(rx, &request);
}

static void match_vlan(struct tw_raw_rule_request *request, const struct tw_raw_mac_rule *rule)
{
	const size_t low = offsetof(struct tw_mac_key, vlan_low);
	const size_t high = offsetof(struct tw_mac_key, vlan_high);

	if (rule->vlan_match == TW_RAW_THIS_VLAN) {
		request->key[low] = rule->vlan & 0xff;
		request->key[high] = TW_MAC_KEY_TAGGED | rule->vlan >> 8;
		request->mask[low] = request->mask[high] = 0xff;
	} else if (rule->vlan_match != TW_RAW_ANY_FRAME) {
		request->key[high] = rule->vlan_match == TW_RAW_ANY_VLAN ? TW_MAC_KEY_TAGGED : 0;
		request->mask[high] = TW_MAC_KEY_TAGGED;
	}
}

int tw_raw_add_mac_rule(const struct tw_raw_rx *rx, const struct tw_raw_mac_rule *rule)
{
	struct tw_raw_rule_request request = { .class = TW_RULE_MAC };

	if (!is_zero(rule->reserved, sizeof(rule->reserved)))
		return fail_reserved();
	if (rule->vlan_match > TW_RAW_ANY_VLAN)
		return tw_raw_fail(EINVAL, "unknown way to match VLANs. Choose from 0 to %d",
				   TW_RAW_ANY_VLAN);
	if (rule->vlan_match == TW_RAW_THIS_VLAN && rule->vlan >= VLAN_IDS)
		return tw_raw_fail(EINVAL, "there is no VLAN %u. Give 0 to %d, in host order",
				   rule->vlan, VLAN_IDS - 1);
	MATCH(&request, tw_mac_key, dst, rule->destination);
	MATCH(&request, tw_mac_key, ethertype, rule->ethertype);
	match_vlan(&request, rule);
	return add(rx, &request);
}

static int remove_rule(struct tw_raw_card *card, unsigned int port, uint32_t kind, int rule)
{
	struct tw_raw_rule_request request = { .port = port, .class = kind, .number = rule };
	int error = tw_raw_ask(card, TW_RAW_IOC_REMOVE_RULE, &request);

	if (error == -ENOENT)
		return tw_raw_fail(ENOENT,
				   "this handle has no %s rule %d on port %u. Give a number that "
				   "adding one returned",
				   kind == TW_RULE_IP ? "IP" : "MAC", rule, port);
	return error ? tw_raw_fail_port(card, port, -error, "remove a rule") : 0;
}

int tw_raw_remove_ip_rule(struct tw_raw_card *card, unsigned int port, int rule)
{
	return remove_rule(card, port, TW_RULE_IP, rule);
}

int tw_raw_remove_mac_rule(struct tw_raw_card *card, unsigned int port, int rule)
{
	return remove_rule(card, port, TW_RULE_MAC, rule);
}

int tw_raw_start_hashing(struct tw_raw_card *card, unsigned int port, unsigned int rings,
			 enum tw_raw_hash hash)
{
	struct tw_raw_hash_request request = { .port = port, .rings = rings, .input = hash };
	int result = tw_raw_ask(card, TW_RAW_IOC_START_HASHING, &request);

	if (result == -EINVAL)
		return tw_raw_fail(EINVAL,
				   "cannot hash by function %d to %d rings. Give a function of the "
				   "card's, from 0 to %d, and a power of two",
				   (int)hash, (int)rings, TW_RAW_HASH_BOTH);
	if (result == -EBUSY)
		return tw_raw_fail(
			EBUSY, "port %u has rules, or is hashing already. End those first", port);
	return result < 0 ? tw_raw_fail_port(card, port, -result, "hash") : result;
}

int tw_raw_stop_hashing(struct tw_raw_card *card, unsigned int port)
{
	struct tw_raw_hash_request request = { .port = port };
	int error = tw_raw_ask(card, TW_RAW_IOC_STOP_HASHING, &request);

	if (error == -ENOENT)
		return tw_raw_fail(
			ENOENT, "this handle is not hashing on port %u. Use the one that began it",
			port);
	return error ? tw_raw_fail_port(card, port, -error, "stop hashing") : 0;
}
