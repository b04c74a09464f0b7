// SPDX-License-Identifier: GPL-2.0-only
/* A stack's life and memory. */
#include <linux/memcontrol.h>
#include <linux/nsproxy.h>
#include <linux/rtnetlink.h>
#include <linux/sched/mm.h>
#include <linux/vmalloc.h>

#include "quota.h"
#include "socket.h"

LIST_HEAD(tw_stacks);
static DEFINE_SPINLOCK(tw_stacks_lock);
static atomic_t tw_stack_count;
static u64 tw_last_id;
static struct workqueue_struct *tw_free_queue;

static struct page *tw_stack_add_page(struct tw_stack *stack, unsigned long index)
{
	struct page *page = alloc_page(TW_GFP_USER), *earlier;

	if (!page)
		return NULL;
	earlier = xa_cmpxchg(&stack->pages, index, NULL, page, GFP_KERNEL_ACCOUNT);
	if (!earlier)
		return page;
	__free_page(page);
	return xa_is_err(earlier) ? NULL : earlier;
}

/* The arena's page at `offset`. The creator pays for it, even if the keeper touches it first. */
struct page *tw_stack_page(struct tw_stack *stack, unsigned long offset)
{
	struct mem_cgroup *own;
	struct page *page;

	if (offset < TW_ARENA_PRIVATE)
		return vmalloc_to_page((u8 *)stack->arena + offset);
	page = xa_load(&stack->pages, offset >> PAGE_SHIFT);
	if (page)
		return page;
	own = set_active_memcg(stack->memcg);
	page = tw_stack_add_page(stack, offset >> PAGE_SHIFT);
	set_active_memcg(own);
	return page;
}

static void tw_stack_free(struct tw_stack *stack)
{
	unsigned long index;
	struct page *page;

	hrtimer_cancel(&stack->look_timer);
	xa_for_each(&stack->pages, index, page) {
		put_page(page);
		cond_resched();
	}
	xa_destroy(&stack->pages);
	xa_destroy(&stack->endpoints);
	for_each_set_bit(index, &stack->ports, TW_MAX_PORTS)
		tw_card_put(stack->port[index]->card);
	kfree(stack->lanes);
	vfree(stack->backlog);
	vfree(stack->arena);
	put_pid(stack->keeper);
	put_pid(stack->creator);
	mem_cgroup_put(stack->memcg);
	put_net(stack->net);
	kfree(stack);
	atomic_dec(&tw_stack_count);
}

static void tw_stack_free_work(struct work_struct *work)
{
	tw_stack_free(container_of(to_rcu_work(work), struct tw_stack, free_work));
}

static void tw_stack_unlist(struct kref *refs)
{
	struct tw_stack *stack = container_of(refs, struct tw_stack, refs);

	spin_lock(&tw_stacks_lock);
	list_del_rcu(&stack->link);
	spin_unlock(&tw_stacks_lock);
	INIT_RCU_WORK(&stack->free_work, tw_stack_free_work);
	queue_rcu_work(tw_free_queue, &stack->free_work);
}

void tw_stack_put(struct tw_stack *stack)
{
	kref_put(&stack->refs, tw_stack_unlist);
}

static void tw_stack_init(struct tw_stack *stack)
{
	kref_init(&stack->refs);
	atomic_set(&stack->users, 1);
	mutex_init(&stack->mutex);
	xa_init_flags(&stack->endpoints, XA_FLAGS_ACCOUNT);
	xa_init_flags(&stack->reservations, XA_FLAGS_ACCOUNT);
	xa_init_flags(&stack->pages, XA_FLAGS_ACCOUNT);
	spin_lock_init(&stack->backlog_lock);
	spin_lock_init(&stack->tokens_lock);
	INIT_LIST_HEAD(&stack->tokens);
	INIT_LIST_HEAD(&stack->listeners);
	init_waitqueue_head(&stack->lock_wait);
	tw_alert_init(stack);
	stack->net = get_net(current->nsproxy->net_ns);
	stack->memcg = get_mem_cgroup_from_mm(current->mm);
	stack->uid = current_euid();
	stack->gid = current_egid();
	stack->creator = get_pid(task_tgid(current));
	get_task_comm(stack->program, current->group_leader);
}

static bool tw_stacks_within_quota(kuid_t user)
{
	const struct tw_stack *stack;
	unsigned int held = 0;

	rcu_read_lock();
	list_for_each_entry_rcu(stack, &tw_stacks, link)
		held += uid_eq(stack->uid, user);
	rcu_read_unlock();
	return tw_quota_has_room(user, held, TW_MAX_STACKS);
}

/* Under RTNL, so that no port can change between the stack's seeing it and its being listed. */
static int tw_stack_list(struct tw_stack *stack)
{
	int err;

	rtnl_lock();
	err = tw_stacks_within_quota(stack->uid) ? tw_board_join(stack) : -EUSERS;
	if (!err) {
		stack->id = ++tw_last_id;
		stack->arena->id = stack->id;
		spin_lock(&tw_stacks_lock);
		list_add_tail_rcu(&stack->link, &tw_stacks);
		spin_unlock(&tw_stacks_lock);
	}
	rtnl_unlock();
	return err;
}

static bool tw_stacks_reserve(void)
{
	if (atomic_add_unless(&tw_stack_count, 1, TW_MAX_STACKS))
		return true;
	/* Some may only be waiting to be freed. */
	rcu_barrier();
	flush_workqueue(tw_free_queue);
	return atomic_add_unless(&tw_stack_count, 1, TW_MAX_STACKS);
}

/* Returns a stack with one reference, one user and no keeper yet. */
struct tw_stack *tw_stack_create(void)
{
	struct tw_stack *stack = kzalloc(sizeof(*stack), GFP_KERNEL_ACCOUNT);
	int err = -ENOMEM;

	if (!stack)
		return ERR_PTR(-ENOMEM);
	if (!tw_stacks_reserve()) {
		kfree(stack);
		return ERR_PTR(-EUSERS);
	}
	tw_stack_init(stack);
	stack->arena = __vmalloc(TW_ARENA_PRIVATE, TW_GFP_USER);
	stack->backlog = __vmalloc(sizeof(*stack->backlog), TW_GFP_USER);
	if (stack->arena && stack->backlog) {
		stack->arena->deadline = TW_NEVER;
		stack->arena->next_look = TW_NEVER;
		err = tw_stack_list(stack);
	}
	if (err) {
		tw_stack_free(stack);
		return ERR_PTR(err);
	}
	return stack;
}

struct tw_stack *tw_stack_find(u64 id)
{
	struct tw_stack *stack, *found = NULL;

	rcu_read_lock();
	list_for_each_entry_rcu(stack, &tw_stacks, link)
		if (stack->id == id && kref_get_unless_zero(&stack->refs))
			found = stack;
	rcu_read_unlock();
	return found;
}

/* For a walk that may sleep, from NULL to NULL. It moves the caller's reference on. */
struct tw_stack *tw_stack_next(struct tw_stack *previous)
{
	struct tw_stack *stack, *found = NULL;

	rcu_read_lock();
	list_for_each_entry_rcu(stack, &tw_stacks, link) {
		if ((!previous || stack->id > previous->id) && kref_get_unless_zero(&stack->refs)) {
			found = stack;
			break;
		}
	}
	rcu_read_unlock();
	if (previous)
		tw_stack_put(previous);
	return found;
}

/* Transmit memory can be lent again only when nobody is left who might still write to it. */
static void tw_stack_settle(struct tw_stack *stack)
{
	unsigned int index;

	/* Of the last user and the keeper, at least one must see that the other has gone. */
	smp_mb();
	if (atomic_read(&stack->users) || !READ_ONCE(stack->dead))
		return;
	for_each_set_bit(index, &stack->ports, TW_MAX_PORTS)
		tw_loan_repay(stack, stack->port[index]);
}

void tw_stack_unuse(struct tw_stack *stack)
{
	if (!atomic_dec_and_test(&stack->users))
		return;
	wake_up_all(&stack->keeper_wait);
	tw_stack_settle(stack);
}

/* The keeper has gone, or never came. */
void tw_stack_kill(struct tw_stack *stack)
{
	struct tw_endpoint *ep;
	unsigned long slot;

	mutex_lock(&stack->mutex);
	WRITE_ONCE(stack->dead, true);
	WRITE_ONCE(stack->arena->dead, 1);
	xa_for_each(&stack->endpoints, slot, ep) {
		tw_endpoint_orphan(ep);
		cond_resched();
	}
	mutex_unlock(&stack->mutex);
	for (u32 set = 1; set < TW_MAX_SETS; set++)
		tw_watch_wake(stack, set);
	wake_up_all(&stack->keeper_wait);
	tw_stack_settle(stack);
}

bool tw_stack_permits(const struct tw_stack *stack, const struct cred *cred)
{
	return uid_eq(cred->euid, stack->uid) ||
	       (cred->user_ns == &init_user_ns && cap_raised(cred->cap_effective, CAP_SYS_ADMIN));
}

bool tw_stack_has_address(const struct tw_stack *stack, struct tw_addr addr)
{
	unsigned long here = READ_ONCE(stack->ports_here);
	unsigned int index;

	for_each_set_bit(index, &here, TW_MAX_PORTS)
		if (tw_board_port_has(&tw_board->port[index], TW_ANY_VLAN, addr))
			return true;
	return false;
}

int tw_stacks_init(void)
{
	tw_free_queue = alloc_workqueue(KBUILD_MODNAME, WQ_UNBOUND, 0);
	return tw_free_queue ? 0 : -ENOMEM;
}

void tw_stacks_exit(void)
{
	rcu_barrier();
	destroy_workqueue(tw_free_queue);
}
