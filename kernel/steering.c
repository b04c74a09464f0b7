// SPDX-License-Identifier: GPL-2.0-only
/*
 * Extra rings, rules and hashing. The card's tables are write-only, so each match word is worked
 * out from our copy of the rules. A rule needs a match for every byte of its key: it comes alive
 * when the words of byte 0 are written, and is dead as soon as those are cleared.
 */
#include <linux/cred.h>
#include <linux/delay.h>
#include <linux/log2.h>
#include <linux/nospec.h>
#include <linux/pci.h>

#include "quota.h"
#include "steering.h"

static const unsigned int tw_key_bytes[TW_RULE_CLASSES] = {
	[TW_RULE_MAC] = sizeof(struct tw_mac_key),
	[TW_RULE_IP] = sizeof(struct tw_ip_key),
};

/* For TW_RULE_IP. What is 0 in `tuple` matches anything. `share` goes by the remote port. */
struct tw_match tw_match_of_tuple(u8 protocol, const struct tw_tuple *tuple, u32 share)
{
	struct tw_match match = {
		.share_at = offsetof(struct tw_ip_key, src_port) + 1,
		.share = share,
	};
	struct tw_ip_key key = { tuple->local_port, tuple->remote_port, tuple->local.v4,
				 tuple->remote.v4, protocol };
	struct tw_ip_key mask = {
		.dst_port = htons(key.dst_port ? U16_MAX : 0),
		.src_port = htons(key.src_port ? U16_MAX : 0),
		.dst_addr = htonl(key.dst_addr ? U32_MAX : 0),
		.src_addr = htonl(key.src_addr ? U32_MAX : 0),
		.protocol = U8_MAX,
	};

	memcpy(match.key, &key, sizeof(key));
	memcpy(match.mask, &mask, sizeof(mask));
	return match;
}

static bool tw_match_takes(const struct tw_match *match, unsigned int at, u8 value)
{
	bool differs = (value ^ match->key[at]) & match->mask[at];

	return differs == !!(match->unlike & BIT(at)) &&
	       (at != match->share_at || tw_share_takes_byte(match->share, value));
}

static u32 tw_match_word(const struct tw_rule *bank, unsigned int at, u8 value)
{
	u32 word = 0;

	for (unsigned int i = 0; i < TW_RULES_PER_BANK; i++)
		if (bank[i].owner && tw_match_takes(&bank[i].match, at, value))
			word |= BIT(i);
	return word;
}

/* Writes the words for one byte of the key, in the bank that has this rule. */
static void tw_match_write(struct tw_port *port, unsigned int class, unsigned int rule,
			   unsigned int at)
{
	unsigned int bank = rule / TW_RULES_PER_BANK;
	const struct tw_rule *rules = &port->steering->rules[class][bank * TW_RULES_PER_BANK];

	if (port->steering->stopped)
		return;
	for (unsigned int value = 0; value <= U8_MAX; value++)
		tw_write(port->card, TW_REG_MATCH(port->number, class, at, value, bank),
			 tw_match_word(rules, at, value));
	cond_resched();
}

/* Once the read returns, the card has seen every write before it. */
static void tw_steering_flush(struct tw_port *port)
{
	if (!port->steering->stopped)
		tw_read(port->card, TW_REG_ABI_REV);
}

static void tw_steering_drain(struct tw_port *port)
{
	tw_steering_flush(port);
	usleep_range(TW_DRAIN_US, 2 * TW_DRAIN_US);
}

/* Drops the rules of `owner`, and those that feed `ring`. Either may be NULL. */
static void tw_rules_drop(struct tw_port *port, const void *owner, const struct tw_extra_ring *ring)
{
	struct tw_steering *steering = port->steering;

	for (unsigned int class = 0; class < TW_RULE_CLASSES; ++class) {
		for (unsigned int n = 0; n < steering->rule_count[class]; n++) {
			struct tw_rule *rule = &steering->rules[class][n];

			if (!rule->owner ||
			    (rule->owner != owner && &steering->rings[rule->ring] != ring))
				continue;
			rule->owner = NULL;
			tw_match_write(port, class, n, 0);
			tw_lanes_changed();
		}
	}
}

static bool tw_rules_any(const struct tw_steering *steering)
{
	for (unsigned int n = 0; n < TW_MAX_RULES; n++)
		if (steering->rules[TW_RULE_MAC][n].owner || steering->rules[TW_RULE_IP][n].owner)
			return true;
	return false;
}

static bool tw_rings_within_quota(const struct tw_steering *steering, kuid_t user)
{
	unsigned int held = 0;

	for (unsigned int i = 0; i < steering->ring_count; i++)
		held += steering->rings[i].users && uid_eq(steering->rings[i].taker, user);
	return tw_quota_has_room(user, held, steering->ring_count);
}

static bool tw_rules_within_quota(const struct tw_steering *steering, unsigned int class,
				  kuid_t user)
{
	const struct tw_rule *rules = steering->rules[class];
	unsigned int held = 0;

	for (unsigned int n = 0; n < steering->rule_count[class]; n++)
		held += rules[n].owner && uid_eq(rules[n].user, user);
	return tw_quota_has_room(user, held, steering->rule_count[class]);
}

static int tw_ring_hold(struct tw_port *port, kuid_t user, struct tw_extra_ring *ring)
{
	int err;

	if (!ring->users && !tw_rings_within_quota(port->steering, user))
		return -ENOSPC;
	if (ring->users++)
		return 0;
	ring->taker = user;
	ring->dma = (struct tw_dma){ .bus = DMA_MAPPING_ERROR };
	err = tw_dma_map(port->card, &ring->dma, TW_RING_BYTES);
	if (err) {
		tw_dma_unmap(port->card, &ring->dma);
		tw_dma_free(&ring->dma);
		ring->users = 0;
		return err;
	}
	memset(ring->dma.memory, TW_RING_FILL, TW_RING_BYTES);
	tw_write_address(port->card, TW_REG_EXTRA_RING_LO(port->number, ring->number),
			 TW_REG_EXTRA_RING_HI(port->number, ring->number), ring->dma.bus);
	return 0;
}

/* Takes the ring from the card, which must have stopped writing it: the address is two writes. */
static void tw_ring_withdraw(struct tw_port *port, struct tw_extra_ring *ring)
{
	tw_write(port->card, TW_REG_EXTRA_RING_LO(port->number, ring->number), 0);
	tw_write(port->card, TW_REG_EXTRA_RING_HI(port->number, ring->number), 0);
	tw_steering_flush(port);
	tw_dma_unmap(port->card, &ring->dma);
}

static void tw_ring_release(struct tw_port *port, struct tw_extra_ring *ring)
{
	if (--ring->users)
		return;
	tw_rules_drop(port, NULL, ring);
	if (!port->steering->stopped) {
		tw_steering_drain(port);
		tw_ring_withdraw(port, ring);
	}
	tw_dma_free(&ring->dma);
}

static int tw_steering_check(const struct tw_steering *steering)
{
	if (steering->stopped)
		return -ENODEV;
	return steering->ring_count ? 0 : -EOPNOTSUPP;
}

static struct tw_extra_ring *tw_ring_find(struct tw_steering *steering, unsigned int number)
{
	if (number < steering->ring_count)
		return &steering->rings[array_index_nospec(number, steering->ring_count)];
	if (number != TW_ANY_RING)
		return ERR_PTR(-ERANGE);
	for (number = 0; number < steering->ring_count; number++)
		if (!steering->rings[number].users)
			return &steering->rings[number];
	return ERR_PTR(-ENOSPC);
}

/* Any number of users can share a ring. TW_ANY_RING picks one that has none. */
struct tw_extra_ring *tw_ring_get(struct tw_port *port, kuid_t user, unsigned int number)
{
	struct tw_steering *steering = port->steering;
	struct tw_extra_ring *ring;
	int err;

	mutex_lock(&steering->mutex);
	ring = tw_ring_find(steering, number);
	err = tw_steering_check(steering) ?: PTR_ERR_OR_ZERO(ring) ?: tw_ring_hold(port, user, ring);
	mutex_unlock(&steering->mutex);
	return err ? ERR_PTR(err) : ring;
}

/* The last user takes the ring's rules with it. */
void tw_ring_put(struct tw_port *port, struct tw_extra_ring *ring)
{
	mutex_lock(&port->steering->mutex);
	tw_ring_release(port, ring);
	mutex_unlock(&port->steering->mutex);
	tw_lanes_changed();
}

static int tw_rule_install(struct tw_port *port, unsigned int class, const struct tw_rule *rule)
{
	struct tw_steering *steering = port->steering;

	if (steering->hash_owner)
		return -EBUSY;
	if (!tw_rules_within_quota(steering, class, rule->user))
		return -ENOSPC;
	for (unsigned int n = 0; n < steering->rule_count[class]; n++) {
		if (steering->rules[class][n].owner)
			continue;
		steering->rules[class][n] = *rule;
		tw_write(port->card, TW_REG_RULE_RING(port->number, class, n), rule->ring);
		for (unsigned int at = tw_key_bytes[class]; at--;)
			tw_match_write(port, class, n, at);
		tw_steering_flush(port);
		return n;
	}
	return -ENOSPC;
}

/* Returns the rule's number. The ring must have a user. */
int tw_rule_add(struct tw_port *port, const void *owner, kuid_t user, unsigned int class,
		const struct tw_match *match, unsigned int ring)
{
	struct tw_steering *steering = port->steering;
	struct tw_rule rule = { .owner = owner, .user = user, .match = *match, .ring = ring };
	int result;

	mutex_lock(&steering->mutex);
	result = tw_steering_check(steering);
	if (!result && (class >= TW_RULE_CLASSES || ring >= steering->ring_count ||
			!steering->rings[rule.ring].users))
		result = -EINVAL;
	if (!result)
		result = tw_rule_install(port, array_index_nospec(class, TW_RULE_CLASSES), &rule);
	mutex_unlock(&steering->mutex);
	return result;
}

int tw_rule_remove(struct tw_port *port, const void *owner, unsigned int class, unsigned int number)
{
	struct tw_steering *steering = port->steering;
	struct tw_rule *rule;
	int err = -ENOENT;

	if (class >= TW_RULE_CLASSES || number >= TW_MAX_RULES)
		return err;
	rule = &steering->rules[array_index_nospec(class, TW_RULE_CLASSES)]
			       [array_index_nospec(number, TW_MAX_RULES)];
	mutex_lock(&steering->mutex);
	if (rule->owner == owner) {
		rule->owner = NULL;
		tw_match_write(port, class, number, 0);
		tw_steering_flush(port);
		tw_lanes_changed();
		err = 0;
	}
	mutex_unlock(&steering->mutex);
	return err;
}

/* Holds the first rings, as memory and quota allow, and returns their number: a power of two. */
static int tw_hashing_hold_rings(struct tw_port *port, unsigned int wanted)
{
	struct tw_extra_ring *rings = port->steering->rings;
	unsigned int held = 0;
	int err = 0;

	while (held < wanted && !(err = tw_ring_hold(port, current_euid(), &rings[held])))
		held++;
	while (held && !is_power_of_2(held))
		tw_ring_release(port, &rings[--held]);
	return held ? held : err;
}

/* Returns the number of rings. Hashing turns rules off, so it cannot start while there are any. */
int tw_hashing_start(struct tw_port *port, const void *owner, unsigned int rings,
		     unsigned int input)
{
	struct tw_steering *steering = port->steering;
	int result;

	mutex_lock(&steering->mutex);
	result = tw_steering_check(steering);
	if (!result && (!is_power_of_2(rings) || input >= steering->hash_kinds))
		result = -EINVAL;
	if (!result && (steering->hash_owner || tw_rules_any(steering)))
		result = -EBUSY;
	if (!result)
		result = tw_hashing_hold_rings(
			port, min_t(u32, rings, rounddown_pow_of_two(steering->ring_count)));
	if (result > 0) {
		steering->hash_owner = owner;
		steering->hash_rings = result;
		tw_write(port->card, TW_REG_HASHING(port->number),
			 TW_HASHING_ON | input << TW_HASHING_INPUT_SHIFT | (result - 1));
		tw_steering_flush(port);
		/* Or nothing would tell the administrator where the port's traffic went. */
		dev_info_ratelimited(&port->card->pdev->dev,
				     "port %u: %s now hashes all TCP and UDP to its own rings\n",
				     port->number, current->comm);
	}
	mutex_unlock(&steering->mutex);
	return result;
}

int tw_hashing_stop(struct tw_port *port, const void *owner)
{
	struct tw_steering *steering = port->steering;
	int err = -ENOENT;

	mutex_lock(&steering->mutex);
	if (steering->hash_owner == owner) {
		steering->hash_owner = NULL;
		if (!steering->stopped)
			tw_write(port->card, TW_REG_HASHING(port->number), 0);
		tw_steering_flush(port);
		while (steering->hash_rings)
			tw_ring_release(port, &steering->rings[--steering->hash_rings]);
		tw_lanes_changed();
		err = 0;
	}
	mutex_unlock(&steering->mutex);
	return err;
}

void tw_steering_disown(struct tw_port *port, const void *owner)
{
	tw_hashing_stop(port, owner);
	mutex_lock(&port->steering->mutex);
	tw_rules_drop(port, owner, NULL);
	mutex_unlock(&port->steering->mutex);
}

/* Ends everybody's rules and hashing. Their rings stay theirs. */
void tw_steering_clear(struct tw_port *port)
{
	struct tw_steering *steering = port->steering;
	const void *hasher = READ_ONCE(steering->hash_owner);

	if (hasher)
		tw_hashing_stop(port, hasher);
	mutex_lock(&steering->mutex);
	for (unsigned int i = 0; i < steering->ring_count; i++)
		if (steering->rings[i].users)
			tw_rules_drop(port, NULL, &steering->rings[i]);
	mutex_unlock(&steering->mutex);
}

/* Turns off all that we or an earlier driver may have left, with no regard for our copy. */
void tw_steering_silence(struct tw_port *port)
{
	const struct tw_steering *steering = port->steering;

	tw_write(port->card, TW_REG_HASHING(port->number), 0);
	for (unsigned int class = 0; class < TW_RULE_CLASSES; ++class)
		for (u32 bank = 0; bank * TW_RULES_PER_BANK < steering->rule_count[class]; bank++)
			for (unsigned int value = 0; value <= U8_MAX; value++)
				tw_write(port->card,
					 TW_REG_MATCH(port->number, class, 0, value, bank), 0);
}

/* The device is going. The card loses the rings now, and their users keep the memory. */
void tw_steering_stop(struct tw_port *port)
{
	struct tw_steering *steering = port->steering;

	mutex_lock(&steering->mutex);
	tw_steering_silence(port);
	tw_steering_drain(port);
	for (unsigned int i = 0; i < steering->ring_count; i++)
		if (steering->rings[i].users)
			tw_ring_withdraw(port, &steering->rings[i]);
	steering->stopped = true;
	mutex_unlock(&steering->mutex);
}

/* The port's `steering` is freed with the card. */
int tw_steering_create(struct tw_port *port)
{
	struct tw_steering *steering = kvzalloc(sizeof(*steering), GFP_KERNEL);
	struct tw_card *card = port->card;
	unsigned int p = port->number;

	if (!steering)
		return -ENOMEM;
	port->steering = steering;
	mutex_init(&steering->mutex);
	for (unsigned int i = 0; i < ARRAY_SIZE(steering->rings); i++)
		steering->rings[i].number = i;
	if (card->register_bytes >= TW_REG_STEERING(p + 1))
		steering->ring_count =
			min_t(u32, tw_read(card, TW_REG_EXTRA_RINGS), ARRAY_SIZE(steering->rings));
	if (!steering->ring_count)
		return 0;
	steering->rule_count[TW_RULE_IP] =
		min_t(u32, tw_read(card, TW_REG_IP_RULES(p)), TW_MAX_RULES);
	steering->rule_count[TW_RULE_MAC] =
		min_t(u32, tw_read(card, TW_REG_MAC_RULES(p)), TW_MAX_RULES);
	steering->hash_kinds = min_t(u32, tw_read(card, TW_REG_HASH_KINDS(p)), TW_HASH_BOTH + 1);
	return 0;
}
