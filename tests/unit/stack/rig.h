/* SPDX-License-Identifier: MIT */
/*
 * Whole stacks in plain memory, on simulated time. The rig plays the module and the card: it
 * answers a stack's calls, takes the frames that it rings, and writes frames into its ring.
 */
#ifndef TESTS_STACK_RIG_H
#define TESTS_STACK_RIG_H

#include "stack/api.h"

#define RIG_FRAME_BYTES (TW_MAX_MTU + 32)

struct node {
	struct tw_stack *stack;
	struct tw_addr addr;
	uint16_t mtu;
	uint64_t position;   /* the next slot that the card will write */
	bool driver_first;   /* the driver sees each frame before the stack does */
	bool no_pages;	     /* the module lends no transmit memory */
	bool no_reports;     /* the card sends records, and does not say so */
	uint32_t dead_token; /* of a process that has gone */
	unsigned int calls[TW_CALL_COUNT];
	struct tw_time_wait time_wait; /* the last that was handed over */
	/* Where its frames go. At first, straight to the other node of its pair. */
	void (*wire)(struct node *from, const uint8_t *frame, size_t bytes);
	/* If set, is told of each call to the module before it is answered. */
	void (*overhear)(struct node *node, enum tw_call_op op);
	/* If set, takes the records for the engine, which the node then has. */
	void (*engine)(struct node *node, const struct tw_ate_record *record);
	struct node *peer;
	bool seated[TW_MAX_SOCKETS]; /* by slot: the module has a socket there */
	struct {
		const uint8_t *data;
		size_t bytes;
	} queued; /* see rig_queue() */
};

extern uint64_t rig_now;

/* Two nodes, cabled together. `seed` stands in for the stacks' random keys. */
void rig_start(struct node *a, struct node *b, uint64_t seed);
/* The same, but it keeps the nodes' memory if they have any, which is far cheaper. */
void rig_restart(struct node *a, struct node *b, uint64_t seed);
void rig_stop(struct node *a, struct node *b);

void rig_set_time(uint64_t now);
/* The card receives a frame, given without its FCS. */
void rig_receive(struct node *node, const uint8_t *frame, size_t bytes);
/* The same for one that its own engine has sent. */
void rig_reflect(struct node *node, const uint8_t *frame, size_t bytes);
/* The same for one that the driver does not claim. */
void rig_receive_foreign(struct node *node);
/* The card sends a record that has been rung. It otherwise does so at the stack's next step. */
void rig_hear_doorbell(struct node *node);
/* Runs both stacks, as their keepers would, until neither has anything to do at this time. */
void rig_settle(void);
/* The same, while `us` microseconds pass. */
void rig_pass(uint64_t us);

/* What the module does for listen(), connect(), bind(), accept(), shutdown() and close(). */
struct tw_handle rig_listen(struct node *node, uint16_t port, uint32_t backlog);
struct tw_handle rig_connect(struct node *node, uint16_t from_port, uint16_t port);
struct tw_handle rig_bind(struct node *node, uint16_t port);
struct tw_handle rig_accept(struct tw_handle listener); /* its sock is NULL if none is waiting */
void rig_shutdown(struct tw_handle handle);
void rig_close(struct tw_handle handle);
/* And for write(), on one of a node's sockets at a time. `data` must last until it is pulled. */
void rig_queue(struct tw_handle handle, const void *data, size_t bytes);
/* Gives new sockets these options. rig_start() restores the defaults. */
extern struct tw_options rig_options;

/* What the module does for setsockopt(), and when a route changes. */
void rig_change_options(struct tw_handle handle, const struct tw_options *options);
void rig_change_quickack(struct tw_handle handle, bool on);
void rig_change_mtu(struct node *node, uint16_t mtu);

/* As the preloaded library does them: by the shortcuts, if those serve. */
ssize_t rig_send(struct tw_handle handle, const void *data, size_t bytes);
ssize_t rig_recv(struct tw_handle handle, void *data, size_t bytes);

/* Sockets that are not free. */
unsigned int rig_sockets(const struct node *node);

#endif
