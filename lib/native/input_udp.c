// SPDX-License-Identifier: MIT
/*
 * The fast path for datagrams; see native/plain.h. Once one has been found sound, those that follow
 * need only be compared with it, in all that does not depend on the sender or the payload.
 */
#include <immintrin.h>

#include "native/claim.h"
#include "native/inbox.h"
#include "native/input.h"
#include "native/plain.h"

static const struct tw_plain_frame compared = {
	.eth = { .destination = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff }, .type = 0xffff },
	.ip = { .version_length = 0xff,
		.tos = 0xff,
		.total_length = 0xffff,
		.fragment = tw_be16(TW_IP_MORE_FRAGMENTS | TW_IP_OFFSET_MASK),
		.protocol = 0xff,
		.destination = { ~0U } },
	.udp = { .destination_port = 0xffff, .length = 0xffff },
};

#define COMPARED ((const uint8_t *)&compared)

/* A few vectors cover the headers. The last overlaps the one before. */
TW_INLINE __m128i differences(const uint8_t *a, const uint8_t *b, size_t at)
{
	return (_mm_loadu_si128((const void *)(a + at)) ^ _mm_loadu_si128((const void *)(b + at))) &
	       _mm_loadu_si128((const void *)(COMPARED + at));
}

TW_INLINE bool are_alike(const uint8_t *a, const uint8_t *b)
{
	__m128i unlike = differences(a, b, 0) | differences(a, b, 16) |
			 differences(a, b, TW_PLAIN_LEAST - 16);

	return _mm_movemask_epi8(_mm_cmpeq_epi8(unlike, _mm_setzero_si128())) == 0xffff;
}

static inline __attribute__((target("avx2"))) bool agree_at(const uint8_t *a, const uint8_t *b,
							    size_t at)
{
	return _mm256_testz_si256(_mm256_loadu_si256((const void *)(a + at)) ^
					  _mm256_loadu_si256((const void *)(b + at)),
				  _mm256_loadu_si256((const void *)(COMPARED + at)));
}

static inline __attribute__((target("avx2"))) bool are_alike_avx2(const uint8_t *a,
								  const uint8_t *b)
{
	return tw_likely(agree_at(a, b, 0)) && agree_at(a, b, TW_PLAIN_LEAST - 32);
}

enum summing {
	NO_SUM,
	SHORT_SUM,
	ANY_SUM,
};

/* What datagrams that are alike have in common, in the two checksums. */
struct sums {
	uint64_t ip;
	uint64_t udp;
	size_t length; /* UDP's */
	struct tw_sum_jump jump;
};

TW_INLINE struct sums sums_of(const uint8_t *data, size_t length)
{
	uint64_t destination = ((const struct tw_plain_frame *)data)->ip.destination.v4;

	return (struct sums){ destination + tw_sum_load(data + TW_LINK_BYTES, 4),
			      destination + ((TW_PROTO_UDP + length) << 8), length,
			      tw_sum_plan(TW_PLAIN_TRANSPORT, length) };
}

TW_INLINE bool is_sound(const uint8_t *data, struct tw_addr source, const struct sums *sums,
			enum summing summing)
{
	const size_t varying = offsetof(struct tw_plain_frame, ip.id);
	uint64_t sum = sums->udp + source.v4;

	if (tw_unlikely(!tw_sum_balances(
		    tw_sum_add(sums->ip + source.v4, tw_sum_load(data + varying, 8)))))
		return false;
	if (summing == NO_SUM)
		return true;
	sum = summing == SHORT_SUM
		      ? tw_sum_jump(sum, data, sums->jump)
		      : tw_sum_add(sum, tw_sum(data + TW_PLAIN_TRANSPORT, sums->length));
	/* Zero means that the sender made no checksum (RFC 768). */
	return tw_likely(tw_sum_balances(sum)) ||
	       !((const struct tw_plain_frame *)data)->udp.checksum;
}

/* A frame's length and flags, as one word. */
TW_INLINE uint64_t shape_of(const struct tickwire_incoming *frame)
{
	return tw_sum_load((const uint8_t *)frame + offsetof(struct tickwire_incoming, length), 8);
}

/* The first frame's headers are good. Returns the next that is not taken. `summing` is a constant.
 */
TW_INLINE const struct tickwire_incoming *take_alike(const struct tickwire_incoming *frame,
						     const struct tickwire_incoming *end,
						     struct tickwire_datagram *out, size_t length,
						     enum summing summing)
{
	const uint64_t shape = shape_of(frame);
	const uint8_t *data = frame->data;
	const struct sums sums = sums_of(data, length);
	uint8_t first[TW_PLAIN_LEAST]; /* a copy, which can stay in registers */

	memcpy(first, data, sizeof(first));
	do {
		const struct tw_plain_frame *plain = (const void *)data;
		struct tw_addr source = plain->ip.source;

		if (tw_unlikely(tw_is_odd_source(source)))
			break;
		out->peer.ip = source.v4;
		out->peer.port = plain->udp.source_port;
		out->length = length - sizeof(plain->udp);
		out++->data = (void *)(data + TW_PLAIN_LEAST);
		if (tw_unlikely(!is_sound(data, source, &sums, summing)))
			break;
	} while (tw_likely(++frame < end) && tw_likely(shape_of(frame) == shape) &&
		 tw_likely(data = frame->data) &&
		 tw_likely(summing == SHORT_SUM ? are_alike_avx2(data, first)
						: are_alike(data, first)));
	return frame;
}

/* UDP's length, if the frame is a plain datagram to the same place as `first`, or else 0. */
static uint32_t length_of(const struct tw_device *device, const struct tw_plain_frame *first,
			  const struct tickwire_incoming *frame)
{
	const struct tw_plain_frame *plain = frame->data;
	uint32_t length;

	if (frame->length < TW_PLAIN_LEAST || !plain)
		return 0;
	length = tw_plain_transport_bytes(device, frame->data, frame->length, TW_PROTO_UDP);
	if (length < sizeof(plain->udp) || tw_be16(plain->udp.length) != length ||
	    !tw_addr_equal(plain->ip.destination, first->ip.destination) ||
	    plain->udp.destination_port != first->udp.destination_port)
		return 0;
	return length;
}

static TW_AVX2 uint32_t take_short(const struct tickwire_incoming *frames, uint32_t count,
				   struct tickwire_datagram *out, size_t length)
{
	return take_alike(frames, frames + count, out, length, SHORT_SUM) - frames;
}

static uint32_t take_some(const struct tickwire_incoming *frames, uint32_t count,
			  struct tickwire_datagram *out, size_t length)
{
	if (frames->flags & TICKWIRE_CHECKED)
		return take_alike(frames, frames + count, out, length, NO_SUM) - frames;
	if (tw_sum_can_jump(length) && tw_has_avx2())
		return take_short(frames, count, out, length);
	return take_alike(frames, frames + count, out, length, ANY_SUM) - frames;
}

uint32_t tw_input_datagrams(struct tickwire_context *context, const struct tw_device *device,
			    const struct tickwire_incoming *frames, uint32_t count)
{
	const struct tw_plain_frame *first = frames->data;
	struct tw_endpoint *endpoint =
		tw_find_hearer(context, device, TW_ENDPOINT_UDP, first->ip.destination,
			       first->udp.destination_port);
	uint32_t taken = 0, more = 1;

	/* On the main ring, each datagram's share must be looked at. */
	if (!endpoint || (device->card && !tw_claim_is_whole(endpoint->claim, device)))
		return 0;
	count = tw_min(count, tw_inbox_room(context, endpoint->inbox));
	for (; more && taken < count; taken += more) {
		uint32_t length = length_of(device, first, &frames[taken]);

		more = length ? take_some(&frames[taken], count - taken,
					  endpoint->inbox->end + taken, length)
			      : 0;
	}
	if (taken)
		tw_inbox_added(context, endpoint, taken);
	return taken;
}
