// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "port/tx.h"

#define LOAN   8192
#define REPORT 5

static uint8_t port[TW_PORT_TX + 0x10000] __attribute__((aligned(64)));
static struct tw_tx tx;

static void start(void)
{
	memset(port + TW_PORT_DONE, 0, TW_PAGE_BYTES);
	tw_tx_init(&tx, &(struct tw_board_port){ .doorbell = 0x260, .tx_start = 0x10000 },
		   &(struct tw_loan){ .offset = 0x4000, .bytes = LOAN, .report = REPORT });
}

static void complete(uint16_t cookie)
{
	((uint16_t *)(port + TW_PORT_DONE))[REPORT] = cookie;
}

/* Returns the record's offset in the loan, or -1 if there is no room. */
static int send_record(uint32_t bytes)
{
	uint32_t rung;

	if (bytes > tx.room && !tw_tx_find_room(&tx, port, bytes))
		return -1;
	tw_tx_ring(&tx, port);
	tw_tx_rung(&tx, port, bytes);
	memcpy(&rung, port + TW_PORT_REGISTERS + 0x260, sizeof(rung));
	return (int)rung - 0x14000;
}

static void the_head_is_a_transmit_record(void **state)
{
	struct tw_tx_record record = { 0 };
	uint64_t head;

	(void)state;
	start();
	head = tw_tx_head(&tx, sizeof(record) + 60, TW_RECORD_RAW);
	memcpy(&record, &head, sizeof(head));
	assert_int_equal(record.cookie, 1);
	assert_int_equal(record.report, REPORT);
	assert_int_equal(record.size, TW_RAW_SIZE(60));
	assert_int_equal(record.kind, TW_RECORD_RAW);
}

static void a_sender_without_a_loan_has_no_room(void **state)
{
	(void)state;
	tx = (struct tw_tx){ 0 };
	assert_int_equal(send_record(70), -1);
}

static void fewer_records_are_outstanding_than_the_doorbell_queue_holds(void **state)
{
	(void)state;
	start();
	for (int i = 0; i < LOAN / TW_TX_BYTES_PER_DOORBELL - 1; i++)
		assert_int_equal(send_record(70), 128 * i);
	assert_int_equal(send_record(70), -1);
	complete(1);
	assert_int_equal(send_record(70), 128 * 15);
}

static void writing_off_frees_everything(void **state)
{
	(void)state;
	start();
	while (send_record(1500) >= 0)
		;
	tw_tx_write_off(&tx, port);
	assert_int_equal(send_record(LOAN), 0);
}

/* Enough records for the cookie to wrap, completed late and at random. */
static void no_record_is_overwritten_before_it_completes(void **state)
{
	struct {
		int start, end;
	} records[TW_TX_OUTSTANDING] = { 0 };
	uint32_t sent = 0, done = 0, random = 1;

	(void)state;
	start();
	while (sent < 200000) {
		int bytes, at;

		random = random * 1103515245 + 12345;
		bytes = 70 + (int)((random >> 8) % (random & 0x80 ? 3900 : 100));
		at = send_record(bytes);
		if (at < 0) {
			assert_true(done < sent);
			complete(++done);
			continue;
		}
		assert_in_range(at + bytes, bytes, LOAN);
		for (uint32_t n = done; n < sent; n++)
			assert_true(at >= records[n % TW_TX_OUTSTANDING].end ||
				    at + bytes <= records[n % TW_TX_OUTSTANDING].start);
		records[sent % TW_TX_OUTSTANDING].start = at;
		records[sent++ % TW_TX_OUTSTANDING].end = at + bytes;
		if (random >> 29 == 0)
			complete(done += (random >> 16) % (sent - done + 1));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_head_is_a_transmit_record),
		cmocka_unit_test(a_sender_without_a_loan_has_no_room),
		cmocka_unit_test(fewer_records_are_outstanding_than_the_doorbell_queue_holds),
		cmocka_unit_test(writing_off_frees_everything),
		cmocka_unit_test(no_record_is_overwritten_before_it_completes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
