// SPDX-License-Identifier: MIT
#include "initiator.h"

#define HEADER_BYTES 24
#define EXTENT_BYTES 1500
#define EXTENT_GAP   100
#define EXTENTS	     3
#define SPREAD	     (EXTENTS * (EXTENT_BYTES + EXTENT_GAP))

static const uint8_t local[] = { 10, 10, 0, 50 }, peer[] = { 10, 10, 0, 100 };
enum {
	LOCAL_PORT = 40000,
	PEER_PORT = 4420
};

struct stream stream;

uint32_t bitwise_crc32c(const uint8_t *data, size_t bytes)
{
	uint32_t crc = ~0u;

	for (size_t at = 0; at < bytes; at++) {
		crc ^= data[at];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78u : 0);
	}
	return ~crc;
}

void engine_set(uint32_t offset, uint32_t value)
{
	card_engine_write(card, offset, value);
}

void context_set(uint32_t name, uint32_t value)
{
	engine_set(TW_NVME_CONTEXT(CONTEXT) + name, value);
}

uint32_t counter(enum tw_nvme_counter name)
{
	return card_engine_read(card, TW_NVME_COUNTER(0, name));
}

static uint8_t *memory(void)
{
	return (uint8_t *)bench.ram.rings[RING_EXTRA_A];
}

static uint32_t word_of(const void *bytes)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

void open_queue(uint32_t digests, uint32_t padding)
{
	uint8_t ports[L4_PORT_BYTES];

	stream.bytes = 0;
	stream.format = digests;
	stream.header_bytes = HEADER_BYTES + (digests & TW_NVME_FORMAT_HEADER_DIGEST ? 4 : 0);
	stream.data_start = stream.header_bytes + padding;
	stream.digest_bytes = digests & TW_NVME_FORMAT_DATA_DIGEST ? 4 : 0;
	memset(memory(), UNTOUCHED, (size_t)COMMANDS * SPREAD);
	store_be16(ports + L4_SRC_PORT, LOCAL_PORT);
	store_be16(ports + L4_DST_PORT, PEER_PORT);
	engine_set(TW_NVME_PORTS, 1);
	context_set(TW_NVME_IP_LOCAL, word_of(local));
	context_set(TW_NVME_IP_PEER, word_of(peer));
	context_set(TW_NVME_L4_PORTS, word_of(ports));
	context_set(TW_NVME_LINK, 0);
	context_set(TW_NVME_FORMAT, digests | stream.data_start << TW_NVME_PDO_SHIFT);
	context_set(TW_NVME_RX_SEQ, FIRST_SEQ);
	context_set(TW_NVME_OPEN, COOKIE);
}

uint8_t *buffer_byte(uint16_t command, uint32_t offset)
{
	uint32_t extent = EXTENTS - 1 - offset / EXTENT_BYTES;

	return memory() + command % COMMANDS * SPREAD + extent * (EXTENT_BYTES + EXTENT_GAP) +
	       offset % EXTENT_BYTES;
}

void register_buffer(uint16_t command)
{
	for (uint32_t offset = 0; offset < BUFFER_BYTES; offset += EXTENT_BYTES) {
		uint64_t address =
			RING_ADDRESS(RING_EXTRA_A) + (buffer_byte(command, offset) - memory());
		uint32_t left = BUFFER_BYTES - offset;

		context_set(TW_NVME_EXTENT_LO, address);
		context_set(TW_NVME_EXTENT_HI, address >> 32);
		context_set(TW_NVME_EXTENT_BYTES, left < EXTENT_BYTES ? left : EXTENT_BYTES);
	}
	context_set(TW_NVME_BUFFER, 0xabcd0000 | command);
}

uint8_t content(uint16_t command, uint32_t offset)
{
	return (command * 31 + offset * 7 + offset / 211) % 229;
}

uint32_t filled(uint16_t command)
{
	const uint8_t *all = memory() + command % COMMANDS * SPREAD;
	uint32_t right = 0, touched = 0;

	for (uint32_t offset = 0; offset < BUFFER_BYTES; offset++)
		right += *buffer_byte(command, offset) == content(command, offset);
	for (uint32_t at = 0; at < SPREAD; at++)
		touched += all[at] != UNTOUCHED;
	assert_int_equal(touched, right);
	return right;
}

static void put_word(uint32_t at, uint32_t word)
{
	memcpy(stream.data + at, &word, sizeof(word));
}

void mend_digests(uint32_t start)
{
	const uint8_t *pdu = stream.data + start;
	uint32_t bytes = word_of(pdu + 16);

	if (stream.header_bytes > HEADER_BYTES)
		put_word(start + HEADER_BYTES, bitwise_crc32c(pdu, HEADER_BYTES));
	if (stream.digest_bytes && pdu[0] == 7)
		put_word(start + stream.data_start + bytes,
			 bitwise_crc32c(pdu + stream.data_start, bytes));
}

static uint32_t add_pdu(uint8_t type, uint32_t flags, uint32_t data_start, uint32_t bytes)
{
	uint32_t start = stream.bytes;

	assert_true(start + bytes <= sizeof(stream.data));
	memset(stream.data + start, 0, bytes);
	put_word(start, type | flags << 8 | HEADER_BYTES << 16 | data_start << 24);
	put_word(start + 4, bytes);
	stream.bytes += bytes;
	return start;
}

uint32_t add_data(uint16_t command, uint32_t offset, uint32_t bytes)
{
	uint32_t start = add_pdu(7, stream.format, stream.data_start,
				 stream.data_start + bytes + stream.digest_bytes);

	put_word(start + 8, command);
	put_word(start + 12, offset);
	put_word(start + 16, bytes);
	for (uint32_t at = 0; at < bytes; at++)
		stream.data[start + stream.data_start + at] = content(command, offset + at);
	mend_digests(start);
	return start;
}

uint32_t add_response(uint16_t command)
{
	uint32_t start =
		add_pdu(5, stream.format & TW_NVME_FORMAT_HEADER_DIGEST, 0, stream.header_bytes);

	put_word(start + 20, command);
	mend_digests(start);
	return start;
}

void mend_checksums(struct frame *frame)
{
	uint8_t *ip = frame->data + ETHER_BYTES, *tcp = ip + IPV4_BYTES;
	size_t bytes = frame->bytes - ETHER_BYTES - IPV4_BYTES;

	store_be16(ip + IPV4_CHECKSUM, 0);
	store_be16(ip + IPV4_CHECKSUM, ~packet_sum(ip, IPV4_BYTES));
	store_be16(tcp + TCPH_CHECKSUM, 0);
	store_be16(tcp + TCPH_CHECKSUM, ~packet_fold(packet_sum(ip + IPV4_SRC, 8) + PROTOCOL_TCP +
						     bytes + packet_sum(tcp, bytes)));
}

struct frame segment(bool inward, uint32_t seq, const uint8_t *payload, uint32_t bytes)
{
	struct frame frame = { .bytes = PAYLOAD_AT + bytes };
	uint8_t *ip = frame.data + ETHER_BYTES, *tcp = ip + IPV4_BYTES;

	memcpy(frame.data + ETHER_DST, port_mac[!inward], MAC_BYTES);
	store_be16(frame.data + ETHER_TYPE, TYPE_IPV4);
	packet_start_ipv4(ip, PROTOCOL_TCP, IPV4_BYTES + TCPH_BYTES + bytes);
	memcpy(ip + IPV4_SRC, inward ? peer : local, sizeof(peer));
	memcpy(ip + IPV4_DST, inward ? local : peer, sizeof(peer));
	store_be16(tcp + L4_SRC_PORT, inward ? PEER_PORT : LOCAL_PORT);
	store_be16(tcp + L4_DST_PORT, inward ? LOCAL_PORT : PEER_PORT);
	store_be32(tcp + TCPH_SEQ, seq);
	tcp[TCPH_OFFSET] = TCPH_BYTES / 4 << 4;
	tcp[TCPH_FLAGS] = FLAG_ACK;
	memcpy(tcp + TCPH_BYTES, payload, bytes);
	mend_checksums(&frame);
	return frame;
}

struct delivery deliver_frame(const struct frame *frame)
{
	struct delivery delivery = { 0 };
	const uint8_t *wanted = frame->data, *kept;
	struct frame got;

	arrive(0, frame);
	got = take(0);
	if (tw_trailer_tag(got.trailer) != TW_TAG_NVME)
		return delivery;
	delivery.is_record = true;
	memcpy(&delivery.record, got.data, sizeof(delivery.record));
	assert_int_equal(delivery.record.cookie, COOKIE);
	assert_int_equal(load_be16(got.data + ETHER_TYPE), TW_NVME_ETHERTYPE);
	delivery.checked = delivery.record.flags & TW_NVME_RECORD_CHECKED;
	delivery.asking = delivery.record.flags & TW_NVME_RECORD_ASKING;
	kept = got.data + sizeof(delivery.record) +
	       delivery.record.pieces * sizeof(struct tw_nvme_piece);
	for (size_t number = 0; number < delivery.record.pieces; number++) {
		struct tw_nvme_piece piece;

		memcpy(&piece, got.data + sizeof(delivery.record) + number * sizeof(piece),
		       sizeof(piece));
		assert_memory_equal(kept, wanted, piece.kept);
		kept += piece.kept;
		wanted += piece.kept;
		for (uint32_t at = 0; at < piece.placed; at++)
			assert_int_equal(*buffer_byte(piece.handle, piece.offset + at), *wanted++);
		delivery.placed += piece.placed;
	}
	assert_int_equal(got.data + got.bytes - TW_FCS_BYTES - kept,
			 frame->data + frame->bytes - wanted);
	assert_memory_equal(kept, wanted, frame->data + frame->bytes - wanted);
	return delivery;
}

struct delivery deliver(uint32_t from, uint32_t to)
{
	struct frame frame = segment(true, FIRST_SEQ + from, stream.data + from, to - from);

	return deliver_frame(&frame);
}
