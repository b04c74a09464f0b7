// SPDX-License-Identifier: GPL-2.0-only
/*
 * Stacks' own rings, and the rules that feed them. Every frame reaches its owner whichever ring it
 * comes on (see struct tw_own_ring), so the rules may lag behind the claims. One work item brings
 * them up to date, and is the only one to change a lane.
 */
#include <linux/delay.h>

#include "stack.h"
#include "steering.h"

/* A group's members come and go in bursts, and each changes the rules of all. */
#define TW_SETTLE_MS 10

static struct delayed_work tw_lanes_work;

/* Listeners, ports or addresses have changed, or a ring or a rule has become free. */
void tw_lanes_changed(void)
{
	/* What the work frees, it has offered to all by the time that it ends. */
	if (current_work() != &tw_lanes_work.work)
		queue_delayed_work(system_unbound_wq, &tw_lanes_work,
				   msecs_to_jiffies(TW_SETTLE_MS));
}

static bool tw_portions_equal(const struct tw_portion *a, const struct tw_portion *b)
{
	return tw_tuple_equal(&a->name, &b->name) && a->share == b->share;
}

static bool tw_wishes_have(const struct tw_wishes *wishes, const struct tw_portion *portion)
{
	for (unsigned int i = 0; i < wishes->count; i++)
		if (tw_portions_equal(&wishes->portions[i], portion))
			return true;
	return false;
}

static bool tw_lane_has(const struct tw_lane *lane, const struct tw_portion *portion)
{
	for (unsigned int i = 0; i < lane->rule_count; i++)
		if (tw_portions_equal(&lane->rules[i].portion, portion))
			return true;
	return false;
}

static void tw_lane_publish(struct tw_stack *stack, const struct tw_port *port, bool has_ring,
			    bool steered)
{
	u32 own_rings = (stack->own_rings & ~BIT(port->index)) | has_ring << port->index;
	u32 all_steered = (stack->steered & ~BIT(port->index)) | steered << port->index;

	if (own_rings == stack->own_rings && all_steered == stack->steered)
		return;
	WRITE_ONCE(stack->own_rings, own_rings);
	stack->steered = all_steered;
	smp_store_release(&stack->arena->own_rings, own_rings);
	smp_store_release(&stack->arena->steered, all_steered);
	tw_alert(stack, TW_ATTEND_HOPS, NULL);
}

static int tw_lane_take(struct tw_lane *lane, struct tw_port *port)
{
	u32 starts = READ_ONCE(port->rx.starts);
	struct tw_extra_ring *ring = tw_ring_get(port, lane->stack->uid, TW_ANY_RING);

	if (IS_ERR(ring))
		return PTR_ERR(ring);
	tw_stack_get(lane->stack);
	lane->ring = ring;
	lane->starts = starts;
	WRITE_ONCE(lane->shared->number, ring->number);
	tw_rx_attach(port, lane, ring->dma.memory);
	return 0;
}

/* It has no rule left. */
static void tw_lane_give_back(struct tw_lane *lane, struct tw_port *port)
{
	tw_lane_publish(lane->stack, port, false, false);
	usleep_range(TW_DRAIN_US, 2 * TW_DRAIN_US);
	tw_rx_detach(port, lane);
	if (lane->mapped)
		tw_mmap_show_lane(lane, port, NULL);
	tw_ring_put(port, lane->ring);
	lane->ring = NULL;
	tw_stack_put(lane->stack);
}

/* Whether the card goes on where it was in an extra ring, after a port's restart, is not known. */
static void tw_lane_prune(struct tw_stack *stack, struct tw_port *port, struct tw_wishes *wishes)
{
	struct tw_lane *lane = stack->lanes ? &stack->lanes[port->index] : NULL;

	if (!lane || !lane->ring)
		return;
	if (lane->starts != READ_ONCE(port->rx.starts))
		wishes->count = 0;
	for (unsigned int i = lane->rule_count; i--;) {
		if (tw_wishes_have(wishes, &lane->rules[i].portion))
			continue;
		tw_rule_remove(port, lane, TW_RULE_IP, lane->rules[i].number);
		lane->rules[i] = lane->rules[--lane->rule_count];
	}
	if (!wishes->count)
		tw_lane_give_back(lane, port);
}

static int tw_lane_add_rule(struct tw_lane *lane, struct tw_port *port,
			    const struct tw_portion *portion)
{
	struct tw_match match = tw_match_of_tuple(TW_PROTO_TCP, &portion->name, portion->share);
	int number;

	if (lane->rule_count == TW_LANE_RULES)
		return -ENOSPC;
	number = tw_rule_add(port, lane, lane->stack->uid, TW_RULE_IP, &match, lane->ring->number);
	if (number < 0)
		return number;
	lane->rules[lane->rule_count++] = (struct tw_lane_rule){ *portion, number };
	return 0;
}

static enum tw_fallback tw_lane_fill(struct tw_lane *lane, struct tw_port *port,
				     const struct tw_wishes *wishes)
{
	int err = lane->ring ? 0 : tw_lane_take(lane, port);

	if (err)
		return tw_fallback_of(err, TW_FALLBACK_NO_RING);
	for (unsigned int i = 0; i < wishes->count && !err; i++)
		if (!tw_lane_has(lane, &wishes->portions[i]))
			err = tw_lane_add_rule(lane, port, &wishes->portions[i]);
	if (lane->rule_count) {
		if (!lane->mapped)
			tw_mmap_show_lane(lane, port, lane->ring->dma.memory);
		tw_lane_publish(lane->stack, port, true, !err && !wishes->others);
	} else {
		tw_lane_give_back(lane, port);
	}
	return err ? tw_fallback_of(err, TW_FALLBACK_NO_RULE) : wishes->fallback;
}

static bool tw_lanes_create(struct tw_stack *stack)
{
	struct tw_lane *lanes = kcalloc(TW_MAX_PORTS, sizeof(*lanes), GFP_KERNEL);

	if (!lanes)
		return false;
	for (unsigned int index = 0; index < TW_MAX_PORTS; index++) {
		lanes[index].stack = stack;
		lanes[index].shared = &stack->arena->rings[index];
	}
	smp_store_release(&stack->lanes, lanes);
	return true;
}

static void tw_lane_grant(struct tw_stack *stack, struct tw_port *port, struct tw_wishes *wishes)
{
	enum tw_fallback fallback = wishes->fallback;

	if (wishes->count && (stack->lanes || tw_lanes_create(stack)))
		fallback = tw_lane_fill(&stack->lanes[port->index], port, wishes);
	else if (wishes->count)
		fallback = TW_FALLBACK_NO_MEMORY;
	WRITE_ONCE(stack->arena->rings[port->index].fallback, fallback);
}

static void tw_lanes_visit(void (*visit)(struct tw_stack *, struct tw_port *, struct tw_wishes *))
{
	struct tw_stack *stack = NULL;
	struct tw_wishes wishes;
	unsigned int index;

	while ((stack = tw_stack_next(stack))) {
		for_each_set_bit(index, &stack->ports, TW_MAX_PORTS) {
			tw_flows_wishes(stack, stack->port[index], &wishes);
			visit(stack, stack->port[index], &wishes);
		}
	}
}

/* Old rules go first, since they may overlap the new ones or hold their places. */
static void tw_lanes_update(struct work_struct *work)
{
	tw_lanes_visit(tw_lane_prune);
	tw_lanes_visit(tw_lane_grant);
}

/* TW_CALL_FOLLOW */
int tw_lane_follow(struct tw_stack *stack, struct tw_port *port)
{
	const struct tw_lane *lanes = smp_load_acquire(&stack->lanes);

	if (!lanes || !(READ_ONCE(stack->own_rings) & BIT(port->index)))
		return -ENOENT;
	tw_rx_pass(port, &lanes[port->index],
		   READ_ONCE(stack->arena->cursor[TW_OWN_LANE(port->index)]));
	return 0;
}

int tw_lanes_init(void)
{
	INIT_DELAYED_WORK(&tw_lanes_work, tw_lanes_update);
	return 0;
}

/* The last listeners' rings may still be waiting to go back. */
void tw_lanes_exit(void)
{
	flush_delayed_work(&tw_lanes_work);
}
