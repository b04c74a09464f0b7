/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The module's side of a stack.
 *
 * A stack has two counts. `refs` keeps its memory, which is freed a grace period after the last
 * goes, so a stack found under RCU may be used without one. `users` counts what keeps it running:
 * endpoints, and files through which a program can write the arena. When the last user goes the
 * keeper is told to end, and when the keeper has gone, for whatever reason, the stack is `dead`.
 *
 * Locks nest in this order: a stack's mutex, a sock's lock, the flow table's mutex, spinlocks.
 * User memory is never touched under the first, and nothing that holds mmap_lock takes any mutex
 * of a stack.
 */
#ifndef TW_STACK_H
#define TW_STACK_H

#include <linux/xarray.h>

#include "card.h"
#include "uapi/board.h"
#include "uapi/control.h"
#include "uapi/raw.h"

#define TW_MAX_STACKS 256

#define TW_LANE_RULES 16

/* For memory that a program asks for and maps. Its cgroup's refusal is no news for the log. */
#define TW_GFP_USER (GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN)

struct tw_extra_ring;
struct tw_watch;

/* A listener's part of an SO_REUSEPORT group's frames. */
struct tw_portion {
	struct tw_tuple name;
	u32 share;
};

/* What a stack's listeners would have steered to it on one port. */
struct tw_wishes {
	unsigned int count;
	struct tw_portion portions[TW_LANE_RULES];
	bool others; /* it has listeners there beside these */
	enum tw_fallback fallback;
};

/* A stack's own ring on one port. Only lanes.c changes it, apart from what NAPI keeps. */
struct tw_lane {
	struct tw_stack *stack; /* with a reference, while there is a ring */
	struct tw_own_ring *shared;
	struct tw_extra_ring *ring; /* or NULL */
	void *mapped;		    /* what the stack sees, or NULL; see tw_mmap_show_lane() */
	u32 starts;		    /* the port's, when the ring was taken */
	unsigned int rule_count;
	struct tw_lane_rule {
		struct tw_portion portion;
		unsigned int number;
	} rules[TW_LANE_RULES];

	struct list_head link; /* in the port's */
	struct tw_follower follower;
};

static inline void tw_lane_count_other(const struct tw_lane *lane)
{
	WRITE_ONCE(lane->shared->frames_of_others, lane->shared->frames_of_others + 1);
}

struct tw_stack {
	struct tw_arena *arena;		    /* its first TW_ARENA_PRIVATE bytes */
	struct tw_port *port[TW_MAX_PORTS]; /* each holds a reference to its card */
	unsigned long ports;
	unsigned long ports_here; /* written under RTNL */
	unsigned long ports_gone; /* likewise */
	bool dead;

	struct tw_backlog *backlog;
	spinlock_t backlog_lock;
	u64 backlog_tail;
	u64 backlog_origin; /* of the newest frame */

	struct tw_lane *lanes;	/* one for each port; NULL until it first wishes for a ring */
	u32 own_rings, steered; /* as last published */

	/* Guarded by the flow table's mutex. */
	struct list_head listeners; /* their claims */
	u32 unsteerable;

	spinlock_t look_lock;
	struct hrtimer look_timer;
	u64 next_look;
	bool keeper_called;
	wait_queue_head_t keeper_wait;
	struct tw_watch __rcu *watches[TW_MAX_SETS];

	struct mutex mutex;	    /* guards `dead`, and each step in an endpoint's life */
	struct xarray endpoints;    /* by slot */
	struct xarray reservations; /* claims, by the slot of the connection; see TW_CALL_RESERVE */
	struct xarray pages;	    /* the rest of the arena; none is freed before the stack is */
	struct tw_loan loans[TW_MAX_PORTS]; /* each guarded by its card's lock */

	spinlock_t tokens_lock;
	struct list_head tokens;
	u32 last_token;
	wait_queue_head_t lock_wait;

	u64 id;
	struct net *net;
	struct mem_cgroup *memcg;
	kuid_t uid;
	kgid_t gid;
	struct pid *creator;
	char program[TASK_COMM_LEN];
	struct pid *keeper;
	bool keeper_greeted;
	bool keeper_refused; /* it is of another version */

	struct kref refs;
	atomic_t users;
	struct list_head link;
	struct rcu_work free_work;
};

enum tw_role {
	TW_ROLE_USER,
	TW_ROLE_KEEPER,
	TW_ROLE_INSPECTOR,
};

/* What a file is tied to. */
struct tw_handle {
	struct tw_stack *stack;
	enum tw_role role;
};

enum tw_backing {
	TW_ARENA,
	TW_BOARD,
	TW_BACKLOG,
	TW_CALLS,
	TW_DMA,
	TW_LANE,
	TW_REGISTERS,
	TW_TX_MEMORY
};

/* A part of a file that can be mapped. */
struct tw_region {
	enum tw_backing backing;
	unsigned long start;
	unsigned long bytes;  /* 0 if there is no such region */
	phys_addr_t physical; /* for a card's regions */
	struct tw_card *card;
	unsigned int port; /* of a TW_LANE */
};

enum tw_verdict {
	TW_FOR_LINUX, /* whether or not stacks had it too */
	TW_CLAIMED,
	TW_OVERWRITTEN, /* the card overtook it */
};

/* board.c */
extern struct tw_board *tw_board;
int tw_board_init(void);
void tw_board_exit(void);
int tw_board_add(struct tw_port *port);
void tw_board_remove(struct tw_port *port);
void tw_board_publish(struct tw_port *port);
struct tw_port *tw_board_port(unsigned int index);
int tw_board_join(struct tw_stack *stack);
void tw_board_hops_changed(void);
struct tw_port *tw_link_of(const struct net_device *device, u16 *vlan);

/* stack.c */
extern struct list_head tw_stacks; /* RCU; in order of id */
int tw_stacks_init(void);
void tw_stacks_exit(void);
struct tw_stack *tw_stack_create(void);
struct tw_stack *tw_stack_find(u64 id);
struct tw_stack *tw_stack_next(struct tw_stack *previous);
void tw_stack_put(struct tw_stack *stack);
void tw_stack_unuse(struct tw_stack *stack);
void tw_stack_kill(struct tw_stack *stack);
bool tw_stack_permits(const struct tw_stack *stack, const struct cred *cred);
bool tw_stack_has_address(const struct tw_stack *stack, struct tw_addr addr);
struct page *tw_stack_page(struct tw_stack *stack, unsigned long offset);

static inline struct tw_stack *tw_stack_get(struct tw_stack *stack)
{
	kref_get(&stack->refs);
	return stack;
}

static inline bool tw_stack_use(struct tw_stack *stack)
{
	return atomic_inc_not_zero(&stack->users);
}

/* Whether `port` runs in the stack's namespace, and is not a later card's with the same index. */
static inline bool tw_stack_reaches(const struct tw_stack *stack, const struct tw_port *port)
{
	return stack->port[port->index] == port &&
	       (READ_ONCE(stack->ports_here) & BIT(port->index));
}

/* device.c */
int tw_device_init(void);
void tw_device_exit(void);
struct file *tw_device_file(struct tw_stack *stack, enum tw_role role);

static inline struct tw_handle *tw_handle_of(struct file *file)
{
	return smp_load_acquire(&file->private_data);
}

/* keeper.c */
int tw_keeper_start(struct tw_stack *stack);
int tw_keeper_hello(struct tw_stack *stack, struct tw_hello __user *argument);
int tw_keeper_wait(struct tw_stack *stack);

/* mmap.c */
int tw_mmap_init(void);
void tw_mmap_exit(void);
void tw_mmap_prepare(struct file *file);
int tw_mmap(struct file *file, struct vm_area_struct *vma);
int tw_mmap_region(struct vm_area_struct *vma, struct tw_region *region);
void tw_mmap_revoke(struct tw_port *port);
void tw_mmap_show_lane(struct tw_lane *lane, const struct tw_port *port, void *memory);
struct tw_stack *tw_mmap_stack_at(unsigned long address);

/* token.c */
void tw_token_hold(struct tw_stack *stack, struct mm_struct *mm);
void tw_token_drop(struct tw_stack *stack, struct mm_struct *mm);
int tw_token_of(struct tw_stack *stack, struct mm_struct *mm);
int tw_token_await_lock(struct tw_stack *stack);

/* alert.c */
void tw_alert_init(struct tw_stack *stack);
void tw_alert(struct tw_stack *stack, u32 reason, struct tw_endpoint *about);
void tw_alert_mark(struct tw_stack *stack, u32 slot);
void tw_alert_look(struct tw_stack *stack);
void tw_alert_unattended(struct tw_stack *stack);

/* call.c */
int tw_call(struct file *file, loff_t start, loff_t end, int datasync);

/* flows.c */
int tw_flows_init(void);
void tw_flows_exit(void);
bool tw_flows_any(void);
enum tw_verdict tw_flows_offer(struct tw_port *port, const struct tw_frame *frame, bool reflected);
bool tw_flows_has_taker(const struct tw_stack *stack, const struct tw_port *port, u16 vlan,
			const struct tw_tuple *tuple);
bool tw_flows_group_covered(const struct sock *sk, const struct tw_port *port, u16 vlan,
			    const struct tw_tuple *tuple);

/* claims.c */
bool tw_flows_groups_changed(const struct tw_endpoint *ep);
int tw_flows_claim(struct tw_endpoint *ep);
void tw_flows_unclaim(struct tw_endpoint *ep);
void tw_flows_reclaim(struct tw_endpoint *ep);
int tw_flows_reserve(struct tw_endpoint *listener, u32 slot, const struct tw_tuple *tuple);
void tw_flows_unreserve(struct tw_stack *stack, u32 slot);
void tw_flows_wishes(struct tw_stack *stack, const struct tw_port *port, struct tw_wishes *wishes);

/* lanes.c */
int tw_lanes_init(void);
void tw_lanes_exit(void);
int tw_lane_follow(struct tw_stack *stack, struct tw_port *port);

/* screen.c */
bool tw_screen(struct sk_buff *skb);

/* backlog.c */
bool tw_backlog_offer(struct tw_endpoint *ep, struct tw_port *port, const struct tw_frame *frame,
		      bool reflected);
void tw_backlog_catch_up(struct tw_stack *stack);

/* route.c */
int tw_routes_init(void);
void tw_routes_exit(void);
int tw_route_port(struct tw_stack *stack, struct sock *sk, struct tw_tuple *tuple,
		  struct tw_port **port, u16 *vlan);
void tw_routes_doubt(void);
void tw_routes_groups_changed(void);
void tw_route_hop(struct tw_endpoint *ep, struct tw_addr to, __be16 to_port, struct tw_hop *hop);
int tw_route_send(struct tw_endpoint *ep, const void *packet, u32 bytes);

/* neighbour.c */
int tw_neighbours_init(void);
void tw_neighbours_exit(void);
void tw_neighbour_resolve(struct neighbour *neigh, unsigned long since, struct tw_hop *hop);

/* loan.c */
int tw_loan_borrow(struct tw_stack *stack, struct tw_port *port, u32 bytes, struct tw_loan *loan);
void tw_loan_repay(struct tw_stack *stack, struct tw_port *port);
int tw_loan_await(struct tw_port *port, u32 bytes, struct tw_loan *loan);
void tw_loan_return(struct tw_port *port, struct tw_loan *loan);

/* raw.c */
int tw_raw_init(void);
void tw_raw_exit(void);
int tw_raw_open(void __user *argument);

/* ate.c */
int tw_ate_take(struct tw_endpoint *ep, struct tw_port *port, int id);
void tw_ate_free(struct tw_endpoint *ep);

/* watch.c */
int tw_watch_create(struct tw_stack *stack, u32 set, int fd);
int tw_watch_recall(int fd);
bool tw_watch_wake(struct tw_stack *stack, u32 set);

/* netlink.c */
int tw_netlink_init(void);
void tw_netlink_exit(void);

#endif
