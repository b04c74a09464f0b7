/* SPDX-License-Identifier: MIT */
/*
 * One whole stack, with the input playing both its peer and its program. An input is a list of
 * steps, and reads as zeros beyond its end.
 */
#ifndef TESTS_FUZZ_CONNECTION_WORLD_H
#define TESTS_FUZZ_CONNECTION_WORLD_H

#include "../../unit/stack/forge.h"
#include "../fuzz.h"

#define FLOWS	    4 /* the even ones come to the listener, and the program opens the odd */
#define LISTEN_PORT 80
#define UDP_PORT    53
#define PEER_PORT   1000 /* plus the flow's number */
#define CLIENT_PORT 5000 /* likewise */
#define MOST_STEPS  400
#define MOST_BYTES  65536 /* in one call */
#define QUOTE_BYTES 80

#define GROUP ((struct tw_addr){ tw_be32(0xef010203) })

/* The sequence numbers of the SYNs, or of the FINs, that the peer has sent. */
struct marks {
	size_t count;
	uint32_t seqs[4 * MOST_STEPS];
};

struct flow {
	struct tw_tuple tuple;

	/* What the peer has heard. */
	uint32_t heard_seq;  /* the start of the last segment */
	uint32_t heard_end;  /* the furthest end of any */
	uint32_t heard_ack;  /* and the next three, of the last */
	uint32_t heard_edge; /* of the window */
	uint32_t heard_stamp;
	uint8_t heard_scale;
	bool stamps;
	uint8_t quote[QUOTE_BYTES]; /* the start of the last packet */

	/* What it has said. */
	uint32_t said_end;
	uint32_t said_ack;
	uint32_t said_stamp;
	uint16_t said_window;
	struct marks syns, fins;

	/* The program's end. */
	struct tw_handle handle;
	bool connected; /* and so the next two are known */
	uint32_t read_seq;
	uint32_t write_seq;
};

extern struct node host;
extern struct flow flows[FLOWS];

/* target.c */
uint32_t take(size_t bytes);
struct flow *take_flow(void);
/* A number up to `most`, that costs one byte when it is small or round. */
uint32_t take_size(uint32_t most);

/* oracle.c */
void oracle_start(const uint8_t *input, size_t size);
/*
 * The MOST_BYTES bytes of payload from a sequence number on, in either direction. A datagram's
 * length stands for its sequence number.
 */
const uint8_t *inbound_at(uint32_t seq);
const uint8_t *outbound_at(uint32_t seq);
/* Has the card receive a frame. If it is sound, its payload is first made the expected one. */
void oracle_inject(uint8_t *frame, size_t bytes);
void oracle_hear(struct node *from, const uint8_t *frame, size_t bytes);
/* Learns where a connection's streams start. False if it is not established yet. */
bool oracle_follow(struct flow *flow);
/* The program has read all that will come. */
void oracle_check_end(const struct flow *flow);
/* Runs the keeper, and audits the stack. */
void oracle_settle(void);
void oracle_check_clean(void);

/* peer.c */
void peer_handshake(void);
void peer_segment(void);
void peer_data(void);
void peer_ack(void);
void peer_sack(void);
void peer_mangled(void);
void peer_icmp(void);
void peer_datagram(void);
void peer_raw(void);
void peer_flood(void);

/* program.c */
void program_start(void);
void program_open(struct flow *flow);
void program_connect(void);
void program_send(void);
void program_receive(void);
void program_shutdown(void);
void program_close(void);
void program_configure(void);
void program_datagram(void);
void program_join(void);
void program_listen(void);
void program_exit(void);

#endif
