// SPDX-License-Identifier: GPL-2.0-only
/*
 * A watch joins one of a stack's sets to the kernel's epoll set, in both directions. It shows a
 * spinning thread when the kernel's set has events, and, as a member of that set, it wakes a thread
 * that sleeps there when the stack has.
 */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/magic.h>
#include <linux/nospec.h>
#include <linux/poll.h>

#include "compat.h"
#include "stack.h"

struct tw_watch {
	struct tw_stack *stack;
	u32 set;
	struct tw_shared_set *shared;
	wait_queue_head_t wait;
	struct file *epoll;
	poll_table table;
	wait_queue_head_t *epoll_queue;
	wait_queue_entry_t observer;
	bool recalled; /* others wait on the set too, and must never see the watch's event */
	struct list_head link;
	struct rcu_head rcu;
};

static LIST_HEAD(tw_watches);
static DEFINE_SPINLOCK(tw_watches_lock);

static bool tw_watch_has_sleepers(const struct tw_watch *watch)
{
	return READ_ONCE(watch->shared->sleepers) && !READ_ONCE(watch->recalled);
}

/* Returns whether the set has sleepers. `set` may come straight from the arena. */
bool tw_watch_wake(struct tw_stack *stack, u32 set)
{
	struct tw_watch *watch;
	bool asleep;

	if (!set || set >= TW_MAX_SETS)
		return false;
	rcu_read_lock();
	watch = rcu_dereference(stack->watches[array_index_nospec(set, TW_MAX_SETS)]);
	asleep = watch && tw_watch_has_sleepers(watch);
	if (asleep)
		wake_up_poll(&watch->wait, EPOLLIN);
	rcu_read_unlock();
	return asleep;
}

static __poll_t tw_watch_poll(struct file *file, poll_table *table)
{
	struct tw_watch *watch = file->private_data;
	struct tw_stack *stack = watch->stack;

	poll_wait(file, &watch->wait, table);
	if (!tw_watch_has_sleepers(watch))
		return 0;
	if (READ_ONCE(watch->shared->ready) || READ_ONCE(stack->arena->attention) ||
	    READ_ONCE(stack->dead))
		return EPOLLIN;
	return 0;
}

static int tw_watch_observe(wait_queue_entry_t *entry, unsigned int mode, int sync, void *key)
{
	WRITE_ONCE(container_of(entry, struct tw_watch, observer)->shared->kernel_ready, 1);
	return 0;
}

static void tw_watch_enqueue(struct file *file, wait_queue_head_t *queue, poll_table *table)
{
	struct tw_watch *watch = container_of(table, struct tw_watch, table);

	if (watch->epoll_queue)
		return;
	watch->epoll_queue = queue;
	add_wait_queue(queue, &watch->observer);
}

/* The mapping has no pages. It exists to hold the file in place of a descriptor. */
static int tw_watch_mmap(struct file *file, struct vm_area_struct *vma)
{
	if (vma->vm_flags & VM_ACCESS_FLAGS)
		return -EACCES;
	vm_flags_clear(vma, VM_MAYREAD | VM_MAYWRITE | VM_MAYEXEC);
	vm_flags_set(vma, VM_IO | VM_DONTDUMP | VM_DONTEXPAND);
	return 0;
}

static void tw_watch_free(struct tw_watch *watch)
{
	struct tw_stack *stack = watch->stack;

	if (watch->epoll_queue)
		remove_wait_queue(watch->epoll_queue, &watch->observer);
	fput(watch->epoll);
	kfree_rcu(watch, rcu);
	tw_stack_put(stack);
}

static int tw_watch_release(struct inode *inode, struct file *file)
{
	struct tw_watch *watch = file->private_data;
	struct tw_stack *stack = watch->stack;

	mutex_lock(&stack->mutex);
	RCU_INIT_POINTER(stack->watches[watch->set], NULL);
	spin_lock(&tw_watches_lock);
	list_del(&watch->link);
	spin_unlock(&tw_watches_lock);
	mutex_unlock(&stack->mutex);
	smp_store_release(&watch->shared->released, 1);
	tw_alert(stack, TW_ATTEND_SETS, NULL);
	tw_watch_free(watch);
	return 0;
}

static const struct file_operations tw_watch_ops = {
	.owner = THIS_MODULE,
	.poll = tw_watch_poll,
	.mmap = tw_watch_mmap,
	.release = tw_watch_release,
};

/* Another kind of file might free its wait queue early. Linux does not export its own test. */
static struct file *tw_watch_get_epoll(int fd)
{
	struct file *file = fget(fd);

	if (!file)
		return ERR_PTR(-EBADF);
	if (file_inode(file)->i_sb->s_magic == ANON_INODE_FS_MAGIC &&
	    !strcmp(file->f_path.dentry->d_name.name, "[eventpoll]"))
		return file;
	fput(file);
	return ERR_PTR(-EINVAL);
}

static struct tw_watch *tw_watch_alloc(struct tw_stack *stack, u32 set, int fd)
{
	struct file *epoll = tw_watch_get_epoll(fd);
	struct tw_watch *watch;

	if (IS_ERR(epoll))
		return ERR_CAST(epoll);
	watch = kzalloc(sizeof(*watch), GFP_KERNEL_ACCOUNT);
	if (!watch) {
		fput(epoll);
		return ERR_PTR(-ENOMEM);
	}
	watch->stack = tw_stack_get(stack);
	watch->set = set;
	watch->shared = &stack->arena->sets[set];
	watch->epoll = epoll;
	init_waitqueue_head(&watch->wait);
	init_waitqueue_func_entry(&watch->observer, tw_watch_observe);
	init_poll_funcptr(&watch->table, tw_watch_enqueue);
	if (vfs_poll(epoll, &watch->table))
		WRITE_ONCE(watch->shared->kernel_ready, 1);
	return watch;
}

int tw_watch_create(struct tw_stack *stack, u32 set, int fd)
{
	struct tw_watch *watch;
	int result = -EBUSY;

	if (!set || set >= TW_MAX_SETS)
		return -EINVAL;
	watch = tw_watch_alloc(stack, set, fd);
	if (IS_ERR(watch))
		return PTR_ERR(watch);
	/* Another thread could close the descriptor at once, but release waits for the mutex. */
	mutex_lock(&stack->mutex);
	if (!rcu_access_pointer(stack->watches[set]))
		result = anon_inode_getfd("[tickwire-watch]", &tw_watch_ops, watch,
					  O_RDWR | O_CLOEXEC);
	if (result >= 0) {
		rcu_assign_pointer(stack->watches[set], watch);
		spin_lock(&tw_watches_lock);
		list_add(&watch->link, &tw_watches);
		spin_unlock(&tw_watches_lock);
	}
	mutex_unlock(&stack->mutex);
	if (result < 0)
		tw_watch_free(watch);
	return result;
}

/* TW_SO_RECALL. A stack whose lock a stopped process holds is not waited for beyond a second. */
int tw_watch_recall(int fd)
{
	struct file *epoll = tw_watch_get_epoll(fd);
	unsigned long limit = jiffies + HZ;
	struct tw_stack *stack = NULL;
	struct tw_shared_set *shared;
	struct tw_watch *watch;

	if (IS_ERR(epoll))
		return PTR_ERR(epoll);
	spin_lock(&tw_watches_lock);
	list_for_each_entry(watch, &tw_watches, link) {
		if (watch->epoll != epoll)
			continue;
		stack = tw_stack_get(watch->stack);
		shared = watch->shared;
		WRITE_ONCE(watch->recalled, true);
		WRITE_ONCE(shared->recalled, 1);
		break;
	}
	spin_unlock(&tw_watches_lock);
	fput(epoll);
	if (!stack)
		return 0;
	tw_alert(stack, TW_ATTEND_SETS, NULL);
	while (READ_ONCE(shared->recalled) && !READ_ONCE(stack->dead) &&
	       time_before(jiffies, limit) && !fatal_signal_pending(current))
		schedule_timeout_killable(1);
	tw_stack_put(stack);
	return 0;
}
