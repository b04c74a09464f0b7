// SPDX-License-Identifier: MIT
/* The rig's device. Each frame is an allocation of its own, so ASan sees any use beyond its life.
 */
#include "cable.h"

#include "card/random.h"

#define IP_AT	     14
#define TRANSPORT_AT 34
#define PSH_AND_FIN  0x09

uint16_t checksum(const uint8_t *data, size_t length, uint32_t start)
{
	uint64_t sum = start;

	for (size_t i = 0; i < length; i++)
		sum += i % 2 ? data[i] : data[i] << 8;
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return (uint16_t)~sum;
}

uint32_t number_at(const uint8_t *data, size_t width)
{
	uint32_t value = 0;

	while (width--)
		value = value << 8 | *data++;
	return value;
}

void put_number(uint8_t *data, size_t width, uint32_t value)
{
	for (; width--; value >>= 8)
		data[width] = (uint8_t)value;
}

static uint32_t pseudo_sum(const uint8_t *frame, size_t length)
{
	return frame[23] == 1
		       ? 0
		       : (uint16_t)~checksum(frame + 26, 8, frame[23] + length - TRANSPORT_AT);
}

void repair(uint8_t *frame, size_t length)
{
	size_t field;

	if (length < TRANSPORT_AT)
		return;
	put_number(frame + 24, 2, 0);
	put_number(frame + 24, 2, checksum(frame + IP_AT, 20, 0));
	field = TRANSPORT_AT + (frame[23] == 6 ? 16 : frame[23] == 17 ? 6 : 2);
	if (length < field + 2)
		return;
	put_number(frame + field, 2, 0);
	put_number(frame + field, 2,
		   checksum(frame + TRANSPORT_AT, length - TRANSPORT_AT, pseudo_sum(frame, length))
			   ?: 0xffff);
}

static bool happens(double chance)
{
	return chance > 0 && seeded_fraction(&rig_random) < chance;
}

static struct frame *enqueue(struct plug *plug, const void *data, uint32_t length, uint64_t due)
{
	struct frame *frame = malloc(sizeof(*frame) + length), **link = &plug->queue;

	while (*link && (*link)->due <= due)
		link = &(*link)->next;
	*frame = (struct frame){ *link, due, length, 0 };
	memcpy(frame->data, data, length);
	return *link = frame;
}

void plug_inject(struct plug *plug, const void *data, uint32_t length)
{
	enqueue(plug, data, length, rig_now);
}

static void carry(struct plug *plug, const uint8_t *data, uint32_t length)
{
	uint64_t due = rig_now + plug->delay;
	struct frame *frame;

	assert_in_range(length, 42, IP_AT + plug->mtu);
	if (number_at(data + 12, 2) == 0x0800) {
		assert_int_equal(number_at(data + 16, 2), length - IP_AT);
		assert_int_equal(checksum(data + IP_AT, 20, 0), 0);
		assert_int_equal(checksum(data + TRANSPORT_AT, length - TRANSPORT_AT,
					  pseudo_sum(data, length)),
				 0);
	}
	plug->sent++;
	if ((plug->watch && !plug->watch(data, length)) || !plug->other || happens(plug->loss))
		return;
	if (happens(plug->duplicate))
		enqueue(plug->other, data, length, due);
	if (happens(plug->reorder))
		due += 1 + seeded_next(&rig_random) % (plug->delay + 500);
	frame = enqueue(plug->other, data, length, due);
	/* ARP has no checksum, so only the FCS would keep a damaged one out. */
	if (number_at(data + 12, 2) == 0x0800 && happens(plug->corrupt))
		frame->data[seeded_next(&rig_random) % length] ^= 1 << seeded_next(&rig_random) % 8;
	else if (plug->other->offloads)
		frame->flags = TICKWIRE_CHECKED;
}

static void cut(struct plug *plug, const struct tickwire_outgoing *frame, const uint8_t *whole)
{
	uint32_t header = frame->header_length, total = frame->length - header;
	static uint8_t piece[16384];

	assert_true(plug->offloads & TICKWIRE_TX_SEGMENTS);
	assert_int_equal(checksum(whole + IP_AT, 20, 0), 0);
	assert_int_equal(number_at(whole + 16, 2), frame->length - IP_AT);
	plug->joined++;
	for (uint32_t done = 0; done < total; done += frame->segment_size) {
		uint32_t bytes =
			total - done < frame->segment_size ? total - done : frame->segment_size;

		memcpy(piece, whole, header);
		memcpy(piece + header, whole + header + done, bytes);
		put_number(piece + 16, 2, header + bytes - IP_AT);
		put_number(piece + 38, 4, number_at(whole + 38, 4) + done);
		if (done + bytes < total)
			piece[47] &= ~PSH_AND_FIN;
		repair(piece, header + bytes);
		carry(plug, piece, header + bytes);
	}
}

static void transmit_one(struct plug *plug, const struct tickwire_outgoing *frame)
{
	static uint8_t whole[IP_AT + 65536];
	size_t length = frame->header_length;

	memcpy(whole, frame->header, length);
	assert_in_range(frame->piece_count, 0, TICKWIRE_PIECES);
	for (size_t i = 0; i < frame->piece_count; length += frame->pieces[i++].iov_len)
		memcpy(whole + length, frame->pieces[i].iov_base, frame->pieces[i].iov_len);
	assert_int_equal(length, frame->length);
	if (frame->sum_at) {
		assert_true(plug->offloads & TICKWIRE_TX_CHECKSUM);
		assert_int_equal(number_at(whole + frame->sum_at, 2), pseudo_sum(whole, length));
		put_number(whole + frame->sum_at, 2,
			   checksum(whole + frame->sum_from, length - frame->sum_from, 0)
				   ?: 0xffff);
		plug->summed++;
	}
	if (frame->segment_size)
		cut(plug, frame, whole);
	else
		carry(plug, whole, length);
}

static int transmit(void *device, const struct tickwire_outgoing *frames, unsigned int count)
{
	struct plug *plug = device;
	unsigned int done = 0;

	assert_in_range(count, 1, TICKWIRE_BURST);
	plug->bursts++;
	for (; done < count && plug->takes != 1; done++) {
		plug->takes -= !!plug->takes;
		transmit_one(plug, &frames[done]);
	}
	return (int)done;
}

static void free_frames(struct frame **list)
{
	while (*list) {
		struct frame *frame = *list;

		*list = frame->next;
		free(frame);
	}
}

static int receive(void *device, struct tickwire_incoming *frames, unsigned int room)
{
	struct plug *plug = device;
	unsigned int count = 0;

	free_frames(&plug->lent);
	while (count < room && plug->queue && plug->queue->due <= rig_now) {
		struct frame *frame = plug->queue;

		plug->queue = frame->next;
		frame->next = plug->lent;
		plug->lent = frame;
		frames[count++] =
			(struct tickwire_incoming){ frame->data, frame->length, frame->flags };
	}
	return (int)count;
}

static void unplug(void *device)
{
	struct plug *plug = device;

	free_frames(&plug->lent);
	free_frames(&plug->queue);
	if (plug->other)
		plug->other->other = NULL;
}

const struct tickwire_device_ops cable_ops = { .receive = receive,
					       .transmit = transmit,
					       .close = unplug };
