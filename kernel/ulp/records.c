// SPDX-License-Identifier: GPL-2.0-only
/*
 * From the engine's record to a packet whose fragments are the destination's own pages. "Placed"
 * needs no mark, so GRO merges placed and copied bytes alike. "Checked" is the one bit that keeps
 * packets apart. The card may be overwriting the record, so nothing in it is trusted.
 */
#include "ulp.h"

struct tw_ulp_head {
	struct tw_nvme_record record;
	struct tw_nvme_piece pieces[TW_NVME_PIECES];
};

struct tw_ulp_rebuilding {
	struct tw_port *port;
	const struct tw_frame *frame;
	u32 at, end; /* of the frame's bytes in the ring */
	struct sk_buff *skb;
};

/* Takes over a reference to the page. A frame of too many parts is copied together. */
static bool tw_ulp_add_fragment(struct sk_buff *skb, struct page *page, u32 offset, u32 bytes)
{
	if (unlikely(skb_shinfo(skb)->nr_frags == MAX_SKB_FRAGS) && __skb_linearize(skb)) {
		put_page(page);
		return false;
	}
	/* Not skb_add_rx_frag(), which would pass on a mark of emergency memory from the page. */
	__skb_fill_page_desc_noacc(skb_shinfo(skb), skb_shinfo(skb)->nr_frags++, page, offset,
				   bytes);
	skb_len_add(skb, bytes);
	return true;
}

static bool tw_ulp_add_kept(struct tw_ulp_rebuilding *work, u32 bytes)
{
	if (bytes > work->end - work->at)
		return false;
	while (bytes) {
		u32 part = min_t(u32, bytes, PAGE_SIZE);
		void *to = napi_alloc_frag(part);
		struct page *page;

		if (!to)
			return false;
		page = virt_to_head_page(to);
		work->skb->pfmemalloc |= page_is_pfmemalloc(page);
		tw_rx_read(work->frame, work->at, to, part);
		if (!tw_ulp_add_fragment(work->skb, page, to - page_address(page), part))
			return false;
		work->at += part;
		bytes -= part;
	}
	return true;
}

static bool tw_ulp_add_page(struct sk_buff *skb, struct page *page, u32 offset, u32 bytes)
{
	u32 count = skb_shinfo(skb)->nr_frags;

	if (skb_can_coalesce(skb, count, page, offset)) {
		skb_frag_size_add(&skb_shinfo(skb)->frags[count - 1], bytes);
		skb_len_add(skb, bytes);
		return true;
	}
	get_page(page);
	if (!tw_ulp_add_fragment(skb, page, offset, bytes))
		return false;
	skb_shinfo(skb)->flags |= SKBFL_SHARED_FRAG;
	return true;
}

/* Under the queue's lock. Fails if the buffer has been torn down since. */
bool tw_ulp_add_placed(struct sk_buff *skb, struct tw_ulp_queue *queue,
		       const struct tw_nvme_piece *piece)
{
	struct tw_ulp_buffer *buffer = tw_ulp_buffer_find(queue, piece->handle);
	u32 offset = piece->offset, end = offset + piece->placed;

	if (!buffer || buffer->handle != piece->handle || end > buffer->bytes || end < offset)
		return false;
	if (unlikely(offset < buffer->cursor_offset))
		buffer->cursor = buffer->cursor_offset = 0;
	while (offset < end) {
		struct scatterlist *entry = &buffer->pages[buffer->cursor];
		u32 within = offset - buffer->cursor_offset, bytes;

		if (within >= entry->length) {
			buffer->cursor++;
			buffer->cursor_offset += entry->length;
			continue;
		}
		bytes = min(end - offset, entry->length - within);
		if (!tw_ulp_add_page(skb, sg_page(entry), entry->offset + within, bytes))
			return false;
		offset += bytes;
	}
	return true;
}

static void tw_ulp_note_request(struct tw_ulp_queue *queue, const struct tw_nvme_record *record)
{
	if (likely(!(record->flags & TW_NVME_RECORD_ASKING)) || queue->stopped) {
		WRITE_ONCE(queue->reader.asking, false);
	} else if (record->request != queue->request) {
		queue->request = record->request;
		queue->asked_seq = record->header_seq;
		WRITE_ONCE(queue->reader.asking, true);
		tw_ulp_count(queue->port, resync, 1);
	}
}

/* Under the queue's lock. */
static bool tw_ulp_add_pieces(struct tw_ulp_rebuilding *work, struct tw_ulp_queue *queue,
			      const struct tw_ulp_head *head)
{
	const struct tw_nvme_record *record = &head->record;
	u32 placed = 0;

	for (u32 i = 0; i < record->pieces; i++) {
		u32 kept = i + 1 < record->pieces ? head->pieces[i + 1].kept : work->end - work->at;

		if (!tw_ulp_add_placed(work->skb, queue, &head->pieces[i]) ||
		    !tw_ulp_add_kept(work, kept))
			return false;
		placed += head->pieces[i].placed;
	}
	if (!tw_rx_intact(work->frame))
		return false;
	tw_ulp_note_request(queue, record);
	tw_skb_set_checked(work->skb, (record->flags & TW_NVME_RECORD_CHECKED) &&
					      queue->data_digest &&
					      tw_ulp_port_does(work->port, TW_FLAG_ULP_RX_DIGEST));
	tw_ulp_count(work->port, packets, placed != 0);
	tw_ulp_count(work->port, bytes, placed);
	return true;
}

/* All that comes before the first piece. TCP would copy fragments into any room after that. */
static bool tw_ulp_begin_packet(struct tw_ulp_rebuilding *work, const struct tw_ulp_head *head)
{
	u32 bytes = head->record.pieces ? head->pieces[0].kept : work->end - work->at;
	struct sk_buff *skb;

	if (bytes < ETH_HLEN || bytes > work->end - work->at)
		return false;
	skb = work->skb = napi_alloc_skb(&work->port->rx.napi, bytes);
	if (!skb)
		return false;
	skb_reserve(skb, skb_tailroom(skb) - bytes);
	tw_rx_read(work->frame, work->at, __skb_put(skb, bytes), bytes);
	work->at += bytes;
	skb->ip_summed = CHECKSUM_UNNECESSARY;
	return true;
}

/* Makes the packet that the port holds. NULL for a record that is dropped, which TCP makes good. */
struct sk_buff *tw_ulp_rebuild(struct tw_port *port, const struct tw_frame *frame)
{
	struct tw_ulp_rebuilding work = { port, frame, .end = frame->bytes - TW_FCS_BYTES };
	struct tw_ulp_queue *queue;
	struct tw_ulp_head head;
	bool whole = false;

	memcpy(&head, tw_frame_slot(frame, 0)->data, sizeof(head));
	barrier();
	work.at = sizeof(head.record) + head.record.pieces * sizeof(head.pieces[0]);
	queue = idr_find(&port->card->ulp->queues, head.record.cookie % TW_NVME_MAX_CONTEXTS);
	if (queue && queue->cookie == head.record.cookie && head.record.pieces <= TW_NVME_PIECES &&
	    work.at < work.end && tw_ulp_begin_packet(&work, &head)) {
		spin_lock(&queue->lock);
		whole = tw_ulp_add_pieces(&work, queue, &head);
		spin_unlock(&queue->lock);
	}
	if (likely(whole)) {
		tw_ulp_run_begin(port, queue, work.skb, head.record.flags);
		return work.skb;
	}
	tw_ulp_count(port, drop, 1);
	kfree_skb(work.skb);
	return NULL;
}
