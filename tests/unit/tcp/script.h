/* SPDX-License-Identifier: MIT */
/*
 * One connection and a scripted peer. Sequence numbers count from each side's SYN, so the first
 * byte is 1; the real ones wrap at 2^32 and 2^31 within the first few segments. Every byte depends
 * on its number and is checked. A segment that no expect() takes fails the test, and so does a
 * chunk that is not back in the pool at the end.
 */
#ifndef TW_TEST_TCP_SCRIPT_H
#define TW_TEST_TCP_SCRIPT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>

#include "tcp/fast.h"

#define FIN TW_TCP_FIN
#define SYN TW_TCP_SYN
#define RST TW_TCP_RST
#define PSH TW_TCP_PSH
#define ACK TW_TCP_ACK
#define ECE TW_TCP_ECE
#define CWR TW_TCP_CWR

#define OWN_ISN	 0xfffffa00U
#define PEER_ISN 0x7ffffa00U
#define MSS	 1000
#define SHUT	 (-1) /* a window, or a window scale, of zero */

#define MS(n)	   ((uint64_t)(n)*1000)
#define SECONDS(n) (MS(n) * 1000)

struct line {
	uint8_t flags;
	uint32_t seq, ack, len;
	int win;       /* 0: the peer's is as before, and ours is not checked */
	int mss;       /* 0: no such option */
	int scale;     /* likewise */
	bool permits;  /* SACK */
	uint8_t ecn;   /* the IP header's bits */
	uint32_t ts;   /* the peer's TSval; 0: no such option. Ours is always checked. */
	uint32_t echo; /* TSecr; 0: ours is not checked */
	uint32_t sack[2 * TW_TCP_MAX_BLOCKS]; /* starts and ends */
};

extern struct tw_tcp tcp;
extern struct tw_tcp_io io;
extern struct tw_tcp_config config; /* change it before opening */
extern struct tw_tcp_counters counters;
extern struct tw_pool pool;
extern struct tw_stream rx;

int script_begin(void **state);
int script_end(void **state);
#define TEST(name)   static void name(void **state __attribute__((unused)))
#define SCRIPT(name) cmocka_unit_test_setup_teardown(name, script_begin, script_end)

#define LINE(...) ((struct line){ .flags = __VA_ARGS__ })

struct tw_segment peer_segment(struct line line);
/* Input alone, as within a batch. */
#define feed(...) feed_line(LINE(__VA_ARGS__), __FILE__, __LINE__)
/* Input, then flush. */
#define inject(...)	 (feed(__VA_ARGS__), tw_tcp_flush(&tcp, &io))
#define expect(...)	 expect_line(LINE(__VA_ARGS__), __FILE__, __LINE__)
#define expect_nothing() expect_no_line(__FILE__, __LINE__)
/* The next timer is exactly that far off; runs it. */
#define expire_after(delay) expire_line(delay, __FILE__, __LINE__)
#define expect_state(name)  assert_string_equal(tw_tcp_state_name(tw_tcp_state(&tcp)), name)
/* The next timer is the time-out; runs it. */
#define time_out()	  expire_after(stats().rto)
#define expect_no_timer() assert_int_equal(tw_tcp_deadline(&tcp), TW_TCP_NEVER)

bool feed_line(struct line line, const char *file, int number);
struct tw_segment expect_line(struct line line, const char *file, int number);
void expect_no_line(const char *file, int number);
void expire_line(uint64_t delay, const char *file, int number);
/* `count` full segments from `seq` on, acknowledging 1, with no PSH. */
void expect_full(uint32_t seq, int count);
/* Forgets what has been emitted, and returns how many segments that was. */
size_t discard_output(void);

/*
 * An active open to a peer with our MSS and no scaling, after which ACKs are delayed. The time-out
 * is then 200 ms and 1 us.
 */
#define RTO (MS(200) + 1)
void establish(int peer_window);
/*
 * The same with a round trip of RTT, to a peer that agrees to whatever `config` asks for. Its
 * timestamps start at PEER_TS, and a full segment has MSS bytes with them too.
 */
#define RTT	MS(10)
#define PEER_TS 0xffffff00U
void negotiate(void);
/* What a segment of ours would bear now. */
uint32_t own_ts(void);
void accept_syn(struct line syn);

/* Our next `length` bytes, to pass to the core. */
const uint8_t *next_bytes(size_t length);
/* Writes them all, and pushes. */
void send_bytes(size_t length);
/* Exactly this much is unread. */
#define expect_unread(length) assert_int_equal(tw_stream_length(&rx), length)
/* Reads, checks the bytes, and tells the core. */
void read_bytes(size_t length);
struct tw_tcp_stats stats(void);

#endif
