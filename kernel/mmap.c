// SPDX-License-Identifier: GPL-2.0-only
/*
 * Mapping the regions of uapi/layout.h and uapi/raw.h. A mapping holds its file, and so the stack
 * and the cards' memory. Only the card's BARs and a stack's own rings can go away under it: their
 * pages are put in on the first fault, under tw_bar_lock, and taken out when they go.
 */
#include <linux/mount.h>
#include <linux/pseudo_fs.h>
#include <linux/vmalloc.h>

#include "compat.h"
#include "stack.h"
#include "uapi/raw.h"

#define TW_FS_MAGIC  0x74776972
#define TW_PORT_SPAN (TW_MAP_PORT(1) - TW_MAP_PORT(0))

static DEFINE_MUTEX(tw_bar_lock);
static struct vfsmount *tw_mount;
static struct inode *tw_inode; /* all our files share its address space */

static struct tw_region tw_port_region(struct tw_port *port, unsigned long offset)
{
	const struct tw_card *card = port->card;
	const struct tw_region regions[] = {
		{ TW_DMA, TW_PORT_RING, TW_RING_BYTES, virt_to_phys(port->ring.memory) },
		{ TW_DMA, TW_PORT_RING_AGAIN, TW_SPILL_BYTES, virt_to_phys(port->ring.memory) },
		{ TW_DMA, TW_PORT_DONE, PAGE_SIZE, virt_to_phys(card->done.memory) },
		{ TW_REGISTERS, TW_PORT_REGISTERS, PAGE_SIZE,
		  card->registers_at + (TW_REG_DOORBELL(port->number) & PAGE_MASK) },
		{ TW_REGISTERS, TW_PORT_ATE, port->has_ate ? TW_PORT_ATE_BYTES : 0,
		  card->registers_at + TW_REG_ATE(port->number, 0) },
		{ TW_TX_MEMORY, TW_PORT_TX, port->tx.port_bytes, card->memory_at + port->tx.start },
	};

	for (size_t i = 0; i < ARRAY_SIZE(regions); i++) {
		struct tw_region region = regions[i];

		region.start += TW_MAP_PORT(port->index);
		region.card = port->card;
		if (offset - region.start < region.bytes)
			return region;
	}
	return (struct tw_region){};
}

/* It has no `physical`, since the ring is looked for at each fault. */
static struct tw_region tw_lane_region(struct tw_port *port, unsigned long offset)
{
	struct tw_region region = tw_port_region(port, offset - TW_MAX_PORTS * TW_PORT_SPAN);

	if (!region.bytes || region.start > TW_MAP_PORT(port->index) + TW_PORT_RING_AGAIN)
		return (struct tw_region){};
	region.backing = TW_LANE;
	region.start += TW_MAX_PORTS * TW_PORT_SPAN;
	region.physical = 0;
	region.port = port->index;
	return region;
}

static struct tw_region tw_region_at(struct tw_stack *stack, pgoff_t page)
{
	static const struct tw_region regions[] = {
		{ TW_ARENA, TW_MAP_ARENA, TW_ARENA_BYTES },
		{ TW_BOARD, TW_MAP_BOARD, TW_BOARD_BYTES },
		{ TW_CALLS, TW_MAP_CALLS, TW_CALLS_BYTES },
		{ TW_BACKLOG, TW_MAP_BACKLOG, sizeof(struct tw_backlog) },
	};
	unsigned long offset = page << PAGE_SHIFT;
	struct tw_port *port = NULL;

	if (page >= TW_MAP_BYTES >> PAGE_SHIFT)
		return (struct tw_region){};
	for (size_t i = 0; i < ARRAY_SIZE(regions); i++)
		if (offset - regions[i].start < regions[i].bytes)
			return regions[i];
	if (offset >= TW_MAP_PORT(0))
		port = stack->port[(offset - TW_MAP_PORT(0)) / TW_PORT_SPAN % TW_MAX_PORTS];
	if (!port)
		return (struct tw_region){};
	return offset < TW_MAP_PORT(TW_OWN_LANE(0)) ? tw_port_region(port, offset)
						    : tw_lane_region(port, offset);
}

static struct tw_stack *tw_vma_stack(struct vm_area_struct *vma)
{
	return tw_handle_of(vma->vm_file)->stack;
}

/* Fills in the whole mapping, so that no later frame or order has to wait for a fault. */
static vm_fault_t tw_vma_fill(struct vm_area_struct *vma, const struct tw_region *region,
			      bool blank)
{
	unsigned long pfn =
		PHYS_PFN(region->physical - region->start + (vma->vm_pgoff << PAGE_SHIFT));
	vm_fault_t result = VM_FAULT_NOPAGE;

	for (unsigned long i = 0; i < vma_pages(vma) && result == VM_FAULT_NOPAGE; i++)
		result = vmf_insert_pfn(vma, vma->vm_start + i * PAGE_SIZE,
					blank ? page_to_pfn(region->card->blank) : pfn + i);
	return result;
}

static vm_fault_t tw_vma_fault_card(struct vm_area_struct *vma, const struct tw_region *region)
{
	vm_fault_t result;

	mutex_lock(&tw_bar_lock);
	result = tw_vma_fill(vma, region,
			     region->backing != TW_DMA && READ_ONCE(region->card->gone));
	mutex_unlock(&tw_bar_lock);
	return result;
}

static vm_fault_t tw_vma_fault_lane(struct vm_area_struct *vma, struct tw_region *region)
{
	const struct tw_lane *lanes;
	vm_fault_t result;
	void *memory;

	mutex_lock(&tw_bar_lock);
	lanes = smp_load_acquire(&tw_vma_stack(vma)->lanes);
	memory = lanes ? lanes[region->port].mapped : NULL;
	if (memory)
		region->physical = virt_to_phys(memory);
	result = tw_vma_fill(vma, region, !memory);
	mutex_unlock(&tw_bar_lock);
	return result;
}

static vm_fault_t tw_vma_fault(struct vm_fault *fault)
{
	struct tw_stack *stack = tw_vma_stack(fault->vma);
	struct tw_region region = tw_region_at(stack, fault->pgoff);
	unsigned long offset = (fault->pgoff << PAGE_SHIFT) - region.start;

	if (!region.bytes || region.backing == TW_CALLS)
		return VM_FAULT_SIGBUS;
	if (region.backing == TW_LANE)
		return tw_vma_fault_lane(fault->vma, &region);
	if (region.card)
		return tw_vma_fault_card(fault->vma, &region);
	if (region.backing == TW_BOARD)
		fault->page = virt_to_page((void *)tw_board + offset);
	else if (region.backing == TW_BACKLOG)
		fault->page = vmalloc_to_page((u8 *)stack->backlog + offset);
	else
		fault->page = tw_stack_page(stack, offset);
	if (!fault->page)
		return VM_FAULT_OOM;
	get_page(fault->page);
	return 0;
}

static vm_fault_t tw_vma_fault_region(struct vm_fault *fault)
{
	return tw_vma_fault_card(fault->vma, fault->vma->vm_private_data);
}

/* Called for each copy that fork, a split or a move makes, as well as for the first. */
static void tw_vma_open(struct vm_area_struct *vma)
{
	tw_token_hold(tw_vma_stack(vma), vma->vm_mm);
}

static void tw_vma_close(struct vm_area_struct *vma)
{
	tw_token_drop(tw_vma_stack(vma), vma->vm_mm);
}

static const struct vm_operations_struct tw_plain_ops = {
	.fault = tw_vma_fault,
};

static const struct vm_operations_struct tw_writable_arena_ops = {
	.fault = tw_vma_fault,
	.open = tw_vma_open,
	.close = tw_vma_close,
};

static const struct vm_operations_struct tw_region_ops = {
	.fault = tw_vma_fault_region,
};

static int tw_mmap_check(struct vm_area_struct *vma, const struct tw_region *region, bool inspector)
{
	bool writable = region->backing == TW_ARENA || region->backing == TW_REGISTERS ||
			region->backing == TW_TX_MEMORY;

	if (!region->bytes || !(vma->vm_flags & VM_MAYSHARE) ||
	    vma->vm_pgoff + vma_pages(vma) > (region->start + region->bytes) >> PAGE_SHIFT)
		return -EINVAL;
	if (inspector && (region->card || region->backing == TW_CALLS))
		return -EACCES;
	if ((vma->vm_flags & VM_WRITE) && (inspector || !writable))
		return -EACCES;
	return 0;
}

static int tw_mmap_set_up(struct vm_area_struct *vma, const struct tw_region *region,
			  bool inspector)
{
	int err = tw_mmap_check(vma, region, inspector);

	if (err)
		return err;
	/* VM_IO keeps mlockall() from populating a gigabyte of arena. */
	vm_flags_set(vma, VM_IO | VM_DONTDUMP | VM_DONTEXPAND | (region->card ? VM_PFNMAP : 0));
	vm_flags_clear(vma, VM_MAYEXEC | (vma->vm_flags & VM_WRITE ? 0 : VM_MAYWRITE));
	if (region->backing == TW_REGISTERS)
		vma->vm_page_prot = pgprot_noncached(vma->vm_page_prot);
	else if (region->backing == TW_TX_MEMORY)
		vma->vm_page_prot = pgprot_writecombine(vma->vm_page_prot);
	return 0;
}

int tw_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct tw_handle *handle = tw_handle_of(file);
	struct tw_region region;
	int err;

	if (!handle)
		return -ENXIO;
	region = tw_region_at(handle->stack, vma->vm_pgoff);
	err = tw_mmap_set_up(vma, &region, handle->role == TW_ROLE_INSPECTOR);
	if (err)
		return err;
	vma->vm_ops = &tw_plain_ops;
	if (region.backing == TW_ARENA && (vma->vm_flags & VM_WRITE)) {
		vma->vm_ops = &tw_writable_arena_ops;
		tw_vma_open(vma);
	}
	return 0;
}

/* Maps from a region of a card. The region must last as long as the mapping's file. */
int tw_mmap_region(struct vm_area_struct *vma, struct tw_region *region)
{
	int err = tw_mmap_set_up(vma, region, false);

	if (err)
		return err;
	vma->vm_ops = &tw_region_ops;
	vma->vm_private_data = region;
	return 0;
}

/* After the card's `gone` is set. */
void tw_mmap_revoke(struct tw_port *port)
{
	mutex_lock(&tw_bar_lock);
	unmap_mapping_range(tw_inode->i_mapping, TW_MAP_PORT(port->index) + TW_PORT_REGISTERS,
			    TW_PORT_SPAN - TW_PORT_REGISTERS, true);
	/* To the end of the file, and for every card: the others' pages come back at a fault. */
	unmap_mapping_range(tw_inode->i_mapping, TW_RAW_MAP(TW_RAW_REGION_REGISTERS), 0, true);
	mutex_unlock(&tw_bar_lock);
}

/*
 * Makes `memory` the stack's own ring, or blank pages if it is NULL. The other stacks lose their
 * pages at that offset too, and get them back at a fault.
 */
void tw_mmap_show_lane(struct tw_lane *lane, const struct tw_port *port, void *memory)
{
	mutex_lock(&tw_bar_lock);
	lane->mapped = memory;
	unmap_mapping_range(tw_inode->i_mapping, TW_MAP_PORT(TW_OWN_LANE(port->index)),
			    TW_PORT_SPAN, true);
	mutex_unlock(&tw_bar_lock);
}

/* The stack whose arena the caller can write at `address`, with a reference; or NULL. */
struct tw_stack *tw_mmap_stack_at(unsigned long address)
{
	struct tw_stack *stack = NULL;
	struct vm_area_struct *vma;

	if (!current->mm)
		return NULL;
	mmap_read_lock(current->mm);
	vma = vma_lookup(current->mm, address);
	if (vma && vma->vm_ops == &tw_writable_arena_ops)
		stack = tw_stack_get(tw_vma_stack(vma));
	mmap_read_unlock(current->mm);
	return stack;
}

void tw_mmap_prepare(struct file *file)
{
	file->f_mapping = tw_inode->i_mapping;
}

static int tw_fs_init_context(struct fs_context *context)
{
	return init_pseudo(context, TW_FS_MAGIC) ? 0 : -ENOMEM;
}

/* It has no owner, or its mount would keep the module loaded for ever. */
static struct file_system_type tw_fs_type = {
	.name = KBUILD_MODNAME,
	.init_fs_context = tw_fs_init_context,
	.kill_sb = kill_anon_super,
};

int tw_mmap_init(void)
{
	tw_mount = kern_mount(&tw_fs_type);
	if (IS_ERR(tw_mount))
		return PTR_ERR(tw_mount);
	tw_inode = alloc_anon_inode(tw_mount->mnt_sb);
	if (IS_ERR(tw_inode))
		kern_unmount(tw_mount);
	return PTR_ERR_OR_ZERO(tw_inode);
}

void tw_mmap_exit(void)
{
	iput(tw_inode);
	kern_unmount(tw_mount);
}
