// SPDX-License-Identifier: GPL-2.0-only
/* A lease's life, and its file. */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <linux/rtnetlink.h>
#include <linux/vmalloc.h>
#include <net/route.h>

#include "compat.h"
#include "lease.h"
#include "stack.h"

static_assert(TW_RAW_MAILBOX_AT == PAGE_SIZE, "only the first page is writable");

#define TW_LEASE_BYTES PAGE_ALIGN(TW_RAW_MAILBOX_AT + sizeof(struct tw_raw_mailbox))

DEFINE_MUTEX(tw_leases_lock);
LIST_HEAD(tw_leases);

static bool tw_lease_has_ended(const struct tw_lease *lease)
{
	const struct tw_port *port = lease->port;

	return READ_ONCE(port->card->raw_state->tenancy[port->number]) != lease->tenancy;
}

static int tw_lease_check_port(const struct tw_lease *lease)
{
	ASSERT_RTNL();
	if (tw_board_port(lease->port->index) != lease->port)
		return -ENODEV;
	return net_eq(dev_net(lease->port->netdev), lease->net) ? 0 : -EXDEV;
}

/* A claim of another host's port must never take what is meant for this one. */
static int tw_lease_check_address(const struct tw_lease *lease, const struct tw_raw_claim *what)
{
	bool fits;
	int err;

	rtnl_lock();
	err = tw_lease_check_port(lease);
	if (what->kind == TW_RAW_CLAIM_PORT || what->kind == TW_RAW_CLAIM_BLOCK)
		fits = tw_board_port_has(lease->port->board, 0, (struct tw_addr){ what->address });
	else
		fits = inet_addr_type(lease->net, what->address) == RTN_UNICAST;
	rtnl_unlock();
	return err ?: (fits ? 0 : -EADDRNOTAVAIL);
}

static bool tw_claim_is_valid(const struct tw_raw_claim *what)
{
	u32 place = what->share & U16_MAX, last = what->share >> 16;

	if ((what->protocol != TW_PROTO_TCP && what->protocol != TW_PROTO_UDP) || place > last ||
	    last > U8_MAX)
		return false;
	switch (what->kind) {
	case TW_RAW_CLAIM_PORT:
		return true;
	case TW_RAW_CLAIM_BLOCK:
		return !what->share;
	case TW_RAW_CLAIM_TO_HOST:
	case TW_RAW_CLAIM_FROM_HOST:
		return what->port;
	}
	return false;
}

static int tw_lease_ask_unclaim(struct tw_lease *lease, unsigned long number)
{
	int result;

	mutex_lock(&tw_leases_lock);
	result = tw_lease_unclaim(lease, number) ?: lease->claims_on_main;
	mutex_unlock(&tw_leases_lock);
	return result;
}

static int tw_lease_ask_claim(struct tw_lease *lease, struct tw_raw_claim __user *argument)
{
	struct tw_raw_claim what;
	int result;

	if (copy_from_user(&what, argument, sizeof(what)))
		return -EFAULT;
	result = tw_claim_is_valid(&what) ? tw_lease_check_address(lease, &what) : -EINVAL;
	if (result)
		return result;
	mutex_lock(&tw_leases_lock);
	result = tw_lease_has_ended(lease) ? -ENODEV : tw_lease_claim(lease, &what);
	mutex_unlock(&tw_leases_lock);
	if (result < 0 || !copy_to_user(argument, &what, sizeof(what)))
		return result;
	tw_lease_ask_unclaim(lease, result);
	return -EFAULT;
}

static long tw_lease_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	switch (command) {
	case TW_RAW_IOC_CLAIM:
		return tw_lease_ask_claim(file->private_data, (void __user *)argument);
	case TW_RAW_IOC_UNCLAIM:
		return tw_lease_ask_unclaim(file->private_data, argument);
	}
	return -ENOTTY;
}

/* Page by page: remap_vmalloc_range() takes only memory that no cgroup is charged for. */
static int tw_lease_mmap(struct file *file, struct vm_area_struct *vma)
{
	const struct tw_lease *lease = file->private_data;
	bool has_mail = vma->vm_pgoff || vma_pages(vma) > 1;
	int err = 0;

	if (!(vma->vm_flags & VM_MAYSHARE) ||
	    vma->vm_pgoff + vma_pages(vma) > TW_LEASE_BYTES / PAGE_SIZE)
		return -EINVAL;
	if (has_mail && (vma->vm_flags & VM_WRITE))
		return -EACCES;
	vm_flags_clear(vma, VM_MAYEXEC | (has_mail ? VM_MAYWRITE : 0));
	vm_flags_set(vma, VM_DONTDUMP | VM_DONTEXPAND);
	for (unsigned long i = 0; i < vma_pages(vma) && !err; i++)
		err = vm_insert_page(
			vma, vma->vm_start + i * PAGE_SIZE,
			vmalloc_to_page(lease->shared + (vma->vm_pgoff + i) * PAGE_SIZE));
	return err;
}

static void tw_lease_free(struct tw_lease *lease)
{
	if (lease->ring)
		tw_ring_put(lease->port, lease->ring);
	vfree(lease->shared);
	put_pid(lease->creator);
	put_net(lease->net);
	tw_card_put(lease->port->card);
	kfree(lease);
}

/* It gets no more frames or mail. May be repeated. */
static void tw_lease_end(struct tw_lease *lease)
{
	struct tw_lease_claim *claim;
	unsigned long number;

	xa_for_each(&lease->claims, number, claim)
		tw_lease_unclaim(lease, number);
	hlist_del_init_rcu(&lease->on_port);
}

/* The port's tenancy has just risen. */
void tw_leases_end(struct tw_port *port)
{
	struct hlist_node *next;
	struct tw_lease *lease;

	mutex_lock(&tw_leases_lock);
	hlist_for_each_entry_safe(lease, next, &port->leases, on_port)
		tw_lease_end(lease);
	mutex_unlock(&tw_leases_lock);
}

static int tw_lease_release(struct inode *inode, struct file *file)
{
	struct tw_lease *lease = file->private_data;

	mutex_lock(&tw_leases_lock);
	tw_lease_end(lease);
	list_del(&lease->link);
	mutex_unlock(&tw_leases_lock);
	xa_destroy(&lease->claims);
	synchronize_net();
	tw_lease_free(lease);
	return 0;
}

static const struct file_operations tw_lease_ops = {
	.owner = THIS_MODULE,
	.release = tw_lease_release,
	.unlocked_ioctl = tw_lease_ioctl,
	.mmap = tw_lease_mmap,
};

static struct tw_lease *tw_lease_alloc(struct tw_port *port)
{
	struct tw_lease *lease = kzalloc(sizeof(*lease), GFP_KERNEL_ACCOUNT);

	if (!lease)
		return NULL;
	kref_get(&port->card->refs);
	lease->port = port;
	lease->net = get_net(current->nsproxy->net_ns);
	lease->uid = current_euid();
	lease->creator = get_task_pid(current, PIDTYPE_TGID);
	get_task_comm(lease->program, current->group_leader);
	xa_init_flags(&lease->claims, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	lease->shared = __vmalloc(TW_LEASE_BYTES, TW_GFP_USER);
	if (lease->shared)
		return lease;
	tw_lease_free(lease);
	return NULL;
}

static u32 tw_lease_tx_free(struct tw_port *port)
{
	unsigned int pages = port->tx.port_bytes / PAGE_SIZE;

	spin_lock_bh(&port->card->lock);
	pages -= bitmap_weight(port->lent_pages, pages);
	spin_unlock_bh(&port->card->lock);
	return pages * PAGE_SIZE;
}

static int tw_lease_read_facts(struct tw_lease *lease, struct tw_raw_lease_request *answer)
{
	struct tw_port *port = lease->port;
	const struct tw_board_address *first = &port->board->addresses[0];
	int err;

	rtnl_lock();
	err = tw_lease_check_port(lease);
	if (!err && (!port->board->address_count || first->vlan))
		err = -EADDRNOTAVAIL;
	if (!err) {
		lease->tenancy = port->card->raw_state->tenancy[port->number];
		answer->ifindex = port->netdev->ifindex;
		answer->mtu = port->netdev->mtu;
		answer->address = lease->address = first->addr.v4;
		answer->prefix = first->prefix;
	}
	rtnl_unlock();
	answer->clock_scale = tw_board->clock_scale;
	answer->tx_free = tw_lease_tx_free(port);
	return err;
}

/* Returns the ring's number as programs count it. */
static u32 tw_lease_take_ring(struct tw_lease *lease, bool main_only)
{
	struct tw_extra_ring *ring;

	if (main_only) {
		lease->fallback = TW_FALLBACK_ASKED_FOR;
		return 0;
	}
	ring = tw_ring_get(lease->port, lease->uid, TW_ANY_RING);
	if (IS_ERR(ring)) {
		lease->fallback = tw_fallback_of(PTR_ERR(ring), TW_FALLBACK_NO_RING);
		return 0;
	}
	lease->ring = ring;
	return ring->number + 1;
}

/* Returns a descriptor, which then owns the lease. */
static int tw_lease_install(struct tw_lease *lease)
{
	static u64 last_id;
	int fd = get_unused_fd_flags(O_CLOEXEC);
	struct file *file;

	if (fd < 0)
		return fd;
	file = anon_inode_getfile("[tickwire-lease]", &tw_lease_ops, lease, O_RDWR);
	if (IS_ERR(file)) {
		put_unused_fd(fd);
		return PTR_ERR(file);
	}
	mutex_lock(&tw_leases_lock);
	lease->id = ++last_id;
	list_add_tail(&lease->link, &tw_leases);
	if (!tw_lease_has_ended(lease))
		hlist_add_head_rcu(&lease->on_port, &lease->port->leases);
	mutex_unlock(&tw_leases_lock);
	fd_install(fd, file);
	return fd;
}

/* TW_RAW_IOC_LEASE */
int tw_lease_create(struct tw_port *port, struct tw_raw_lease_request *request,
		    void __user *argument)
{
	struct tw_lease *lease;
	int result;

	if (request->main_only > 1)
		return -EINVAL;
	lease = tw_lease_alloc(port);
	if (!lease)
		return -ENOMEM;
	result = tw_lease_read_facts(lease, request);
	if (!result) {
		request->ring = tw_lease_take_ring(lease, request->main_only);
		result = copy_to_user(argument, request, sizeof(*request))
				 ? -EFAULT
				 : tw_lease_install(lease);
	}
	if (result < 0)
		tw_lease_free(lease);
	return result;
}
