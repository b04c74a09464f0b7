// SPDX-License-Identifier: GPL-2.0-only
/* Lending a command's memory to the card, and taking it back. */
#include <linux/bio.h>
#include <linux/pci.h>

#include "ulp.h"

#define TW_ULP_PIN_BATCH 32

static struct device *tw_ulp_device(const struct tw_ulp_queue *queue)
{
	return &queue->port->card->pdev->dev;
}

static struct tw_ulp_buffer *tw_ulp_buffer_alloc(u32 pages, gfp_t how)
{
	struct tw_ulp_buffer *buffer;

	if (!pages || pages > TW_NVME_EXTENTS)
		return ERR_PTR(-ENOBUFS);
	buffer = kzalloc(struct_size(buffer, pages, pages), how | __GFP_NOWARN);
	if (!buffer)
		return ERR_PTR(-ENOMEM);
	sg_init_marker(buffer->pages, pages);
	return buffer;
}

static void tw_ulp_buffer_append(struct tw_ulp_buffer *buffer, struct page *page, u32 offset,
				 u32 bytes)
{
	sg_set_page(&buffer->pages[buffer->count++], page, bytes, offset);
	buffer->bytes += bytes;
}

static void tw_ulp_buffer_free(struct tw_ulp_buffer *buffer)
{
	if (buffer->pinned) {
		for (u32 i = 0; i < buffer->count; i++) {
			struct page *page = sg_page(&buffer->pages[i]);

			unpin_user_pages_dirty_lock(&page, 1, true);
		}
		mm_unaccount_pinned_pages(&buffer->charge);
	}
	kfree(buffer);
}

static u32 tw_ulp_bio_pages(struct bio *bio)
{
	struct bvec_iter at;
	struct bio_vec run;
	u32 pages = 0;

	for (; bio; bio = bio->bi_next)
		bio_for_each_bvec(run, bio, at)
			pages += PFN_UP(offset_in_page(run.bv_offset) + run.bv_len);
	return pages;
}

/* A run of a bio can span pages that are counted apart, and packets will hold each by its count. */
static bool tw_ulp_buffer_append_run(struct tw_ulp_buffer *buffer, const struct bio_vec *run)
{
	struct page *page = nth_page(run->bv_page, PFN_DOWN(run->bv_offset));
	u32 offset = offset_in_page(run->bv_offset);

	for (u32 left = run->bv_len; left; page = nth_page(page, 1), offset = 0) {
		u32 bytes = min_t(u32, left, PAGE_SIZE - offset);

		if (!sendpage_ok(page))
			return false;
		tw_ulp_buffer_append(buffer, page, offset, bytes);
		left -= bytes;
	}
	return true;
}

/* The request holds the pages. Waiting for memory here could wait for the request itself. */
static struct tw_ulp_buffer *tw_ulp_buffer_of_bio(struct bio *bio)
{
	struct tw_ulp_buffer *buffer = tw_ulp_buffer_alloc(tw_ulp_bio_pages(bio), GFP_NOWAIT);
	struct bvec_iter at;
	struct bio_vec run;

	if (IS_ERR(buffer))
		return buffer;
	for (; bio; bio = bio->bi_next) {
		bio_for_each_bvec(run, bio, at) {
			if (!tw_ulp_buffer_append_run(buffer, &run)) {
				kfree(buffer);
				return ERR_PTR(-EFAULT);
			}
		}
	}
	return buffer;
}

static int tw_ulp_buffer_pin(struct tw_ulp_buffer *buffer, unsigned long address, u32 bytes)
{
	struct page *pages[TW_ULP_PIN_BATCH];

	while (buffer->bytes < bytes) {
		unsigned long at = address + buffer->bytes;
		u32 wanted = PFN_UP(offset_in_page(at) + bytes - buffer->bytes);
		int got = pin_user_pages_fast(at & PAGE_MASK, min_t(u32, wanted, ARRAY_SIZE(pages)),
					      FOLL_WRITE | FOLL_LONGTERM, pages);

		if (got <= 0)
			return got ?: -EFAULT;
		for (int i = 0; i < got; i++) {
			u32 offset = offset_in_page(address + buffer->bytes);

			tw_ulp_buffer_append(buffer, pages[i], offset,
					     min_t(u32, bytes - buffer->bytes, PAGE_SIZE - offset));
		}
	}
	for (u32 i = 0; i < buffer->count; i++)
		if (!sendpage_ok(sg_page(&buffer->pages[i])))
			return -EFAULT;
	return 0;
}

static struct tw_ulp_buffer *tw_ulp_buffer_of_user(unsigned long address, u32 bytes)
{
	struct tw_ulp_buffer *buffer =
		tw_ulp_buffer_alloc(PFN_UP(offset_in_page(address) + bytes), GFP_KERNEL_ACCOUNT);
	int err;

	if (IS_ERR(buffer))
		return buffer;
	buffer->pinned = true;
	err = mm_account_pinned_pages(&buffer->charge, bytes);
	if (!err)
		err = tw_ulp_buffer_pin(buffer, address, bytes);
	if (!err)
		return buffer;
	tw_ulp_buffer_free(buffer);
	return ERR_PTR(err);
}

/* Nothing is ever synced: see tw_ulp_buffer_map(). */
static void tw_ulp_buffer_unmap(struct tw_ulp_queue *queue, struct tw_ulp_buffer *buffer)
{
	dma_unmap_sg_attrs(tw_ulp_device(queue), buffer->pages, buffer->count, DMA_FROM_DEVICE,
			   DMA_ATTR_SKIP_CPU_SYNC);
}

/*
 * Returns the number of extents. The CPU fills in what the card leaves out, so a bounce buffer is
 * of no use. An IOMMU gives an untrusted device one for each part of a page.
 */
static int tw_ulp_buffer_map(struct tw_ulp_queue *queue, struct tw_ulp_buffer *buffer)
{
	struct device *dev = tw_ulp_device(queue);
	struct tw_card *card = queue->port->card;
	int extents;

	if (card->translated && card->pdev->untrusted)
		return -EOPNOTSUPP;
	extents = dma_map_sg_attrs(dev, buffer->pages, buffer->count, DMA_FROM_DEVICE,
				   DMA_ATTR_NO_WARN);
	for (int i = 0; i < extents; i++) {
		if (tw_dma_bounces(card, sg_dma_address(&buffer->pages[i]))) {
			tw_ulp_buffer_unmap(queue, buffer);
			return -EOPNOTSUPP;
		}
	}
	return extents ?: -ENOMEM;
}

/* Posted writes only. The command's own doorbell cannot overtake them. */
static void tw_ulp_buffer_describe(struct tw_ulp_queue *queue, const struct tw_ulp_buffer *buffer,
				   int extents)
{
	const struct scatterlist *extent = buffer->pages, *end = extent + extents;

	while (extent < end) {
		dma_addr_t start = sg_dma_address(extent);
		u32 bytes = 0;

		while (extent < end && sg_dma_address(extent) == start + bytes)
			bytes += sg_dma_len(extent++);
		writeq(start, queue->registers + TW_NVME_EXTENT_LO);
		tw_ulp_write(queue, TW_NVME_EXTENT_BYTES, bytes);
	}
	tw_ulp_write(queue, TW_NVME_BUFFER, buffer->handle);
}

/* Under the queue's lock. */
struct tw_ulp_buffer *tw_ulp_buffer_find(struct tw_ulp_queue *queue, u16 command)
{
	struct tw_ulp_buffer *buffer;

	hash_for_each_possible(queue->buffers, buffer, link, command)
		if ((u16)buffer->handle == command)
			return buffer;
	return NULL;
}

static int tw_ulp_buffer_lend(struct tw_ulp_queue *queue, struct tw_ulp_buffer *buffer, u16 command)
{
	int extents;

	if (queue->stopped)
		return -ENOTCONN;
	if (tw_ulp_buffer_find(queue, command))
		return -EEXIST;
	if (queue->buffer_count == TW_NVME_MAX_BUFFERS)
		return -ENOBUFS;
	extents = tw_ulp_buffer_map(queue, buffer);
	if (extents < 0)
		return extents;
	buffer->handle = (u32)++queue->serial << 16 | command;
	hash_add(queue->buffers, &buffer->link, command);
	queue->buffer_count++;
	tw_ulp_buffer_describe(queue, buffer, extents);
	return 0;
}

static int tw_ulp_try_register(struct tw_ulp_queue *queue, const struct tw_nvme_buffer *given,
			       bool kernel)
{
	struct tw_ulp_buffer *buffer;
	int err;

	if (!given->bytes || given->reserved)
		return -EINVAL;
	if (given->bytes > TW_NVME_MAX_BUFFER_BYTES)
		return -ENOBUFS;
	if (!kernel && !access_ok(u64_to_user_ptr(given->address), given->bytes))
		return -EFAULT;
	if (READ_ONCE(queue->port->card->ulp->halted))
		return -EOPNOTSUPP;
	buffer = kernel ? tw_ulp_buffer_of_bio((struct bio *)(uintptr_t)given->address)
			: tw_ulp_buffer_of_user(given->address, given->bytes);
	if (IS_ERR(buffer))
		return PTR_ERR(buffer);
	spin_lock_bh(&queue->lock);
	err = tw_ulp_buffer_lend(queue, buffer, given->command_id);
	spin_unlock_bh(&queue->lock);
	if (err)
		tw_ulp_buffer_free(buffer);
	return err;
}

int tw_ulp_register(struct tw_ulp_queue *queue, const struct tw_nvme_buffer *given, bool kernel)
{
	int err;

	if (!tw_ulp_port_does(queue->port, 0))
		return -EOPNOTSUPP;
	err = tw_ulp_try_register(queue, given, kernel);
	tw_ulp_count(queue->port, setup, !err);
	tw_ulp_count(queue->port, setup_fail, !!err);
	return err;
}

/* After the fence. Packets keep their own references to the pages. */
static void tw_ulp_buffer_take_back(struct tw_ulp_queue *queue, struct tw_ulp_buffer *buffer)
{
	hash_del(&buffer->link);
	queue->buffer_count--;
	tw_ulp_buffer_unmap(queue, buffer);
	tw_ulp_count(queue->port, teardown, 1);
}

int tw_ulp_teardown(struct tw_ulp_queue *queue, u16 command)
{
	struct tw_ulp_buffer *buffer;

	spin_lock_bh(&queue->lock);
	buffer = tw_ulp_buffer_find(queue, command);
	if (buffer) {
		tw_ulp_write(queue, TW_NVME_DROP, command);
		tw_ulp_fence(queue);
		tw_ulp_buffer_take_back(queue, buffer);
	}
	spin_unlock_bh(&queue->lock);
	if (!buffer)
		return READ_ONCE(queue->stopped) ? -ENOTCONN : -ENOENT;
	tw_ulp_buffer_free(buffer);
	return 0;
}

/* Under the queue's lock, after the fence. */
void tw_ulp_buffers_drop(struct tw_ulp_queue *queue)
{
	struct tw_ulp_buffer *buffer;
	struct hlist_node *next;
	int bucket;

	hash_for_each_safe(queue->buffers, bucket, next, buffer, link) {
		tw_ulp_buffer_take_back(queue, buffer);
		hlist_add_head(&buffer->link, &queue->dropped);
	}
}

void tw_ulp_buffers_reap(struct tw_ulp_queue *queue)
{
	struct tw_ulp_buffer *buffer;
	struct hlist_node *next;
	HLIST_HEAD(dropped);

	spin_lock_bh(&queue->lock);
	hlist_move_list(&queue->dropped, &dropped);
	spin_unlock_bh(&queue->lock);
	hlist_for_each_entry_safe(buffer, next, &dropped, link)
		tw_ulp_buffer_free(buffer);
}
