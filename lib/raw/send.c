// SPDX-License-Identifier: MIT
/* Sending from a loan of transmit memory, which is mapped as port/tx.h expects a port to be. */
#include <linux/if_ether.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "port/tx.h"
#include "raw/internal.h"
#include "wire/checksum.h"

#define SPAN	      (TW_PORT_TX + TW_PORT_TX_MAX)
#define LONGEST_FRAME (TW_MAX_MTU + TW_LINK_BYTES + TW_TAG_BYTES)
#define ATE_HEADERS   54
/* No completion for this long means that the card has dropped the records. */
#define PATIENCE_NS TW_NS_PER_SECOND

static int fail_to_borrow(const struct tw_raw_card *card, const struct tw_raw_port_facts *facts,
			  size_t bytes, int error)
{
	if (error != ENOSPC)
		return tw_raw_fail_port(card, facts->port, error, "send");
	return tw_raw_fail(error,
			   "port %u does not have %zu bytes of transmit memory free, of the %u "
			   "that it lends. Ask for less, or stop another sender",
			   facts->port, bytes, facts->tx_lendable);
}

static int map_at(const struct tw_raw_tx *tx, size_t offset, int fd, enum tw_raw_region region,
		  size_t bytes)
{
	void *where = tx->base + offset;

	return tw_raw_map(fd, region, bytes, &where);
}

/* The mapping alone holds the loan. */
static int borrow(struct tw_raw_tx *tx, const struct tw_raw_port_facts *facts, size_t bytes)
{
	struct tw_raw_loan_request loan = { .port = tx->port, .bytes = bytes };
	const struct tw_raw_card *card = tx->card;
	int fd = bytes > facts->tx_lendable ? -ENOSPC : tw_raw_ask(card, TW_RAW_IOC_LOAN, &loan);
	int error;

	if (fd < 0)
		return fail_to_borrow(card, facts, bytes, -fd);
	error = map_at(tx, TW_PORT_TX + loan.offset, fd, TW_RAW_REGION_LOAN, bytes);
	close(fd);
	if (!error)
		error = map_at(tx, TW_PORT_DONE, card->fd, TW_RAW_REGION_DONE, TW_PAGE_BYTES);
	if (!error)
		error = map_at(tx, TW_PORT_REGISTERS, card->fd, TW_RAW_REGION_REGISTERS,
			       TW_PAGE_BYTES);
	tw_tx_init(&tx->records,
		   &(struct tw_board_port){ .doorbell = TW_REG_DOORBELL(tx->port),
					    .tx_start = facts->tx_start },
		   &(struct tw_loan){ loan.offset, loan.bytes, loan.report });
	tx->longest_frame = tw_min(bytes - sizeof(struct tw_tx_record), (size_t)LONGEST_FRAME);
	tx->longest_payload = facts->has_ate ? tx->longest_frame - ATE_HEADERS : 0;
	return error;
}

static void destroy(struct tw_raw_tx *tx)
{
	if (tx->base != MAP_FAILED)
		munmap(tx->base, SPAN);
	tw_raw_close(tx->card);
	free(tx);
}

int tw_raw_tx_open(struct tw_raw_card *card, unsigned int port, size_t bytes,
		   struct tw_raw_tx **result)
{
	struct tw_raw_port_facts facts;
	struct tw_raw_tx *tx;
	int error = tw_raw_port_facts(card, port, &facts);

	if (error)
		return error;
	if (bytes % TW_PAGE_BYTES)
		return tw_raw_fail(EINVAL, "cannot borrow %zu bytes. Ask for a multiple of 4096",
				   bytes);
	tx = malloc(sizeof(*tx));
	if (!tx)
		return tw_raw_fail_port(card, port, ENOMEM, "send");
	*tx = (struct tw_raw_tx){
		.base = mmap(NULL, SPAN, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		.port_epoch = tw_raw_epoch(card, port),
		/* If the port is down, the loan is refused or this is the epoch to come. */
		.epoch = tw_load(*tw_raw_epoch(card, port)) | 1,
		.port = port,
		.tenancy = tw_raw_tenancy(card, port),
		.card = tw_raw_hold(card),
	};
	error = tx->base == MAP_FAILED ? tw_raw_fail_port(card, port, ENOMEM, "send")
				       : borrow(tx, &facts, bytes ?: TW_PAGE_BYTES);
	if (error)
		destroy(tx);
	else
		*result = tx;
	return error;
}

void tw_raw_tx_close(struct tw_raw_tx *tx)
{
	if (!tx)
		return;
	/* The next borrower would write over what is still to leave. */
	if (tw_load(*tx->port_epoch) == tx->epoch)
		tw_raw_flush(tx);
	destroy(tx);
}

void tw_raw_tx_describe(const struct tw_raw_tx *tx, struct tw_raw_tx_info *info)
{
	*info = (struct tw_raw_tx_info){
		.memory = tx->base + tx->records.start,
		.bytes = tx->records.bytes,
		.doorbell_offset = tx->records.start + tx->records.to_bar,
		.longest_frame = tx->longest_frame,
		.longest_payload = tx->longest_payload,
	};
}

/* A port that stops drops its records, and reports none of them. */
static TW_COLD int follow_port(struct tw_raw_tx *tx)
{
	uint32_t epoch = tw_load_acquire(*tx->port_epoch);
	bool ended = tw_raw_tenancy(tx->card, tx->port) != tx->tenancy;
	struct tw_raw_port_facts facts;

	if (ended || !tw_raw_is_up(epoch))
		return tw_raw_port_facts(tx->card, tx->port, &facts)
			       ?: tw_raw_fail_port(tx->card, tx->port, ended ? ENODEV : ENETDOWN,
						   "send");
	tw_tx_write_off(&tx->records, tx->base);
	tx->epoch = epoch;
	return 0;
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * TW_NS_PER_SECOND + now.tv_nsec;
}

static TW_APART int await_room(struct tw_raw_tx *tx, uint32_t bytes)
{
	uint16_t reported = 0;
	uint64_t since = 0;

	/* The time is taken before each look, so a thread that was stopped does not give up. */
	for (uint64_t now = 0;; now = now_ns()) {
		int error = tw_load(*tx->port_epoch) == tx->epoch ? 0 : follow_port(tx);

		if (error || tw_tx_find_room(&tx->records, tx->base, bytes))
			return error;
		if (!since || reported != tw_tx_reported(&tx->records, tx->base)) {
			reported = tw_tx_reported(&tx->records, tx->base);
			since = now;
		} else if (now - since > PATIENCE_NS) {
			break;
		}
	}
	tw_tx_write_off(&tx->records, tx->base);
	return tw_raw_fail(ETIMEDOUT,
			   "port %u has sent nothing for a second, and its queued frames are given "
			   "up. Check its link",
			   tx->port);
}

int tw_raw_flush(struct tw_raw_tx *tx)
{
	tw_raw_cancel(tx);
	return await_room(tx, tx->records.bytes);
}

static uint32_t record_bytes(uint8_t kind, size_t bytes)
{
	return TW_RECORD_HEAD + (kind == TW_RECORD_RAW ? TW_RAW_SIZE(bytes) : TW_ATE_SIZE(bytes));
}

static uint8_t *next_record(const struct tw_raw_tx *tx)
{
	return tx->base + tx->records.next;
}

TW_INLINE int begin(struct tw_raw_tx *tx, uint8_t kind, size_t bytes)
{
	uint32_t needed = record_bytes(kind, bytes);

	if (tw_unlikely(needed > tx->records.room || tw_load(*tx->port_epoch) != tx->epoch)) {
		int error = await_room(tx, needed);

		if (error)
			return error;
	}
	tx->begun_kind = kind;
	tx->begun_bytes = bytes;
	return 0;
}

TW_INLINE void end(struct tw_raw_tx *tx, size_t bytes, unsigned int flags)
{
	uint32_t total = record_bytes(tx->begun_kind, bytes);
	uint64_t head = tw_tx_head(&tx->records, total, tx->begun_kind);

	memcpy(next_record(tx), &head, sizeof(head));
	if (tw_likely(!(flags & TW_RAW_WARM))) {
		tw_tx_ring(&tx->records, tx->base);
		tw_tx_rung(&tx->records, tx->base, total);
	}
	tx->begun_kind = 0;
}

/* The card would drop such a record without a word. */
static TW_COLD int fail_length(size_t bytes, size_t longest)
{
	return tw_raw_fail(EMSGSIZE, "cannot send a frame of %zu bytes. Give from %d to %zu", bytes,
			   ETH_HLEN, longest);
}

static TW_COLD int fail_flags(unsigned int flags)
{
	return tw_raw_fail(EINVAL, "unknown flags %#x. The only one is 1, to warm the path", flags);
}

TW_INLINE int begin_frame(struct tw_raw_tx *tx, size_t bytes, void **frame)
{
	int error;

	tw_raw_cancel(tx);
	if (tw_unlikely(bytes < ETH_HLEN || bytes > tx->longest_frame))
		return fail_length(bytes, tx->longest_frame);
	error = begin(tx, TW_RECORD_RAW, bytes);
	if (tw_unlikely(error))
		return error;
	/* Writing every byte keeps write combining efficient. */
	memset(next_record(tx) + TW_RECORD_HEAD, 0, TW_RAW_SIZE(0));
	*frame = next_record(tx) + sizeof(struct tw_tx_record);
	return 0;
}

int tw_raw_begin(struct tw_raw_tx *tx, size_t bytes, void **frame)
{
	return begin_frame(tx, bytes, frame);
}

int tw_raw_send(struct tw_raw_tx *tx, const void *frame, size_t bytes, unsigned int flags)
{
	void *to = NULL;
	int error = flags & ~TW_RAW_WARM ? fail_flags(flags) : begin_frame(tx, bytes, &to);

	if (tw_unlikely(!to))
		return error;
	memcpy(to, frame, bytes);
	end(tx, bytes, flags);
	return 0;
}

static TW_COLD int fail_payload(const struct tw_raw_tx *tx, unsigned int id, size_t bytes)
{
	if (!tx->longest_payload)
		return tw_raw_fail(EOPNOTSUPP, "port %u has no ATE. Send whole frames", tx->port);
	if (id >= TW_ATE_IDS)
		return tw_raw_fail(EINVAL, "ATE has no connection %u. Choose from 0 to %d", id,
				   TW_ATE_IDS - 1);
	return tw_raw_fail(EMSGSIZE, "cannot send a payload of %zu bytes. Give at most %u", bytes,
			   tx->longest_payload);
}

TW_INLINE int begin_payload(struct tw_raw_tx *tx, unsigned int id, size_t bytes,
			    struct tw_ate_record **record)
{
	int error;

	tw_raw_cancel(tx);
	if (tw_unlikely(!tx->longest_payload || id >= TW_ATE_IDS || bytes > tx->longest_payload))
		return fail_payload(tx, id, bytes);
	error = begin(tx, TW_RECORD_ATE, bytes);
	if (tw_unlikely(error))
		return error;
	*record = (struct tw_ate_record *)next_record(tx);
	**record = (struct tw_ate_record){ .id = id };
	return 0;
}

int tw_raw_begin_payload(struct tw_raw_tx *tx, unsigned int id, size_t bytes, void **payload,
			 uint16_t **sum)
{
	struct tw_ate_record *record = NULL;
	int error = begin_payload(tx, id, bytes, &record);

	if (tw_unlikely(!record))
		return error;
	*payload = record + 1;
	*sum = &record->sum;
	return 0;
}

uint16_t tw_raw_payload_sum(const void *payload, size_t bytes)
{
	return tw_be16(tw_sum_fold(tw_sum(payload, bytes)));
}

int tw_raw_send_payload(struct tw_raw_tx *tx, unsigned int id, const void *payload, size_t bytes,
			unsigned int flags)
{
	struct tw_ate_record *record = NULL;
	int error =
		flags & ~TW_RAW_WARM ? fail_flags(flags) : begin_payload(tx, id, bytes, &record);

	if (tw_unlikely(!record))
		return error;
	record->sum = tw_be16(tw_sum_fold(tw_copy_sum(record + 1, payload, bytes)));
	end(tx, bytes, flags);
	return 0;
}

int tw_raw_end(struct tw_raw_tx *tx, size_t bytes)
{
	if (tw_unlikely(!tx->begun_kind))
		return tw_raw_fail(EINVAL,
				   "there is nothing to end. Begin a frame or payload first");
	if (bytes == TW_RAW_AS_BEGUN)
		bytes = tx->begun_bytes;
	if (tw_unlikely(bytes > tx->begun_bytes))
		return tw_raw_fail(EMSGSIZE, "cannot end with %zu bytes. Give at most the %u begun",
				   bytes, tx->begun_bytes);
	if (tw_unlikely(tx->begun_kind == TW_RECORD_RAW && bytes < ETH_HLEN))
		return fail_length(bytes, tx->begun_bytes);
	end(tx, bytes, 0);
	return 0;
}

void tw_raw_cancel(struct tw_raw_tx *tx)
{
	tx->begun_kind = 0;
}

uint32_t tw_raw_tx_tick(const struct tw_raw_tx *tx)
{
	return *tw_raw_register(tx->card, TW_REG_TX_TICK(tx->port));
}

uint32_t tw_raw_tx_count(const struct tw_raw_tx *tx)
{
	return *tw_raw_register(tx->card, TW_REG_SENT(tx->port));
}
