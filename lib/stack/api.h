/* SPDX-License-Identifier: MIT */
/*
 * What a stack offers to the code above it. Nothing here blocks, and each call takes the lock
 * itself if it needs it. Errors are negative errno values.
 */
#ifndef TW_STACK_API_H
#define TW_STACK_API_H

#include <sys/epoll.h>

#include "stack/run.h"
#include "stack/watch.h"

/* In place of a result: nothing was done, and the real system call will give the right answer. */
#define TW_ASK_KERNEL (-EMEDIUMTYPE)

/* A socket, for as long as the module has not released it. */
struct tw_handle {
	struct tw_sock *sock;
	uint32_t generation;
};

static inline bool tw_handle_valid(struct tw_handle handle)
{
	return tw_load(handle.sock->shared.generation) == handle.generation;
}

static inline bool tw_is_datagram(struct tw_handle handle)
{
	return handle.sock->shared.kind == TW_KIND_DATAGRAM;
}

/* Descriptors. */

/* Offers `fd` to the module. On success handle->sock is NULL only for TW_ADOPT_OPTIONS. */
int tw_adopt(struct tw_stack *stack, int fd, struct tw_adopt *request, struct tw_handle *handle,
	     enum tw_ate_refusal *refusal);
/* The same for a listener. -EADDRINUSE if `unless` is given, and the stack has one of that name. */
int tw_adopt_member(struct tw_stack *stack, int fd, const struct tw_tuple *unless,
		    struct tw_handle *handle);
/* Leaves a listener to Linux, unless it has a waiter or a connection that would be lost. */
bool tw_withdraw_member(struct tw_handle handle, int fd);
int tw_identify(int fd, struct tw_identity *identity);
void tw_refresh_options(int fd);
bool tw_confirm_connected(int fd);
bool tw_set_stamp_ids(int fd, int on);

/*
 * Data. Receiving and sending return the bytes moved, -EAGAIN, -EBADF or TW_ASK_KERNEL.
 * stack/receive_now.h and stack/send_now.h have shortcuts.
 */

static inline bool tw_message_may_wait(struct tw_handle handle, const struct tw_message *message)
{
	return !(message->flags & MSG_DONTWAIT) && !tw_load(handle.sock->shared.nonblocking);
}

ssize_t tw_receive(struct tw_handle handle, struct tw_message *message);
/* The same, when an attempt has found nothing and a watch has then seen a frame. */
ssize_t tw_receive_sighted(struct tw_handle handle, struct tw_message *message,
			   const struct tw_sighting *seen);
ssize_t tw_send(struct tw_handle handle, struct tw_message *message);
/*
 * The quickest way out for a datagram to where the last one went. `port` is 0 for the connected
 * peer. False, with nothing sent, if tw_send() is needed.
 */
bool tw_send_datagram_now(struct tw_handle handle, const void *data, size_t bytes,
			  struct tw_addr to, __be16 port);

/* A blocking call is not going to come back with the rest of its bytes. */
void tw_send_cut_short(struct tw_handle handle);
/* Readies the way out for `bytes`, and sends nothing. */
void tw_send_rehearse(struct tw_handle handle, size_t bytes);

/* Delegated sends. The errors are those of <exasock/extensions.h>. */

#define TW_DELEGATE_HEADER_MAX 58

int tw_delegate_port(struct tw_handle handle, const struct tw_board_port **port);
/* Returns the header's length. */
int tw_delegate_header(struct tw_handle handle, uint8_t to[TW_DELEGATE_HEADER_MAX]);
int tw_delegate_advance(struct tw_handle handle, const void *data, size_t bytes);

/* What getsockopt() and ioctl() should say, where the kernel's socket does not know. */
struct tw_description {
	struct tw_tcp_stats tcp;
	enum tw_tcp_state state;
	uint32_t mtu;
	uint32_t arrivals; /* of a listener, which has none of the above */
};

/* False for a UDP socket, or one that has been released. */
bool tw_describe(struct tw_handle handle, struct tw_description *description);

/* Readiness. */

/* With the poll events: only the kernel knows whether there are more. */
#define TW_READY_UNSURE 0x10000

static inline uint32_t tw_sock_readiness(const struct tw_sock *sock)
{
	const uint32_t unsure =
		TW_NOTICE_UNDERNEATH | TW_NOTICE_POLLERR | TW_NOTICE_DEAD | TW_NOTICE_RELEASED;
	uint32_t state = tw_load_acquire(sock->shared.state), notices = tw_sock_notices(sock);
	bool has_data = tw_stream_length(&sock->shared.rx) > sock->shared.options.low_water;

	return tw_socket_readiness(sock->shared.kind, state, notices, has_data) |
	       (notices & unsure ? TW_READY_UNSURE : 0);
}

static inline uint32_t tw_readiness(struct tw_handle handle)
{
	uint32_t readiness = tw_sock_readiness(handle.sock);

	return tw_handle_valid(handle) ? readiness : TW_READY_UNSURE;
}

/* Running. */

/* Takes what has arrived, leaving the bookkeeping for later if there is data to hand over. */
void tw_stack_poll(struct tw_stack *stack);
/* Leaves nothing for later. */
void tw_stack_catch_up(struct tw_stack *stack);
/* The calling thread is going to sleep, so the keeper is to take over at once. */
void tw_stack_leave(struct tw_stack *stack);
/* The keeper's turn: works until there is nothing left to do, or the program is back. */
void tw_stack_keep(struct tw_stack *stack);

/* The calling thread is about to run the stack, so the keeper need not. */
static inline void tw_stack_attend(struct tw_stack *stack)
{
	tw_stack_attend_at(stack, tw_stack_clock(stack));
}

/* Epoll sets whose members the stack reports. */

struct tw_set_handle {
	struct tw_stack *stack;
	uint32_t generation;
	uint16_t index;
};

/* Returns the descriptor of a watch on the epoll set `fd`; see TW_CALL_WATCH. */
int tw_set_open(struct tw_stack *stack, int fd, struct tw_set_handle *set);
/* Gives its members back to the kernel, for good. */
void tw_set_hand_back(struct tw_set_handle set);
/* The same for the epoll set `fd`, whichever stack shadows it. */
void tw_set_recall(int any_socket, int fd);

/* A socket is shadowed by one set at most. It is not reported until tw_set_change(). */
bool tw_set_add(struct tw_set_handle set, struct tw_handle handle, int fd);
bool tw_set_has(struct tw_set_handle set, struct tw_handle handle, int fd);
void tw_set_change(struct tw_set_handle set, struct tw_handle handle,
		   const struct epoll_event *event);
void tw_set_remove(struct tw_set_handle set, struct tw_handle handle);

/* Runs the stack, and returns how many events it wrote. */
int tw_set_collect(struct tw_set_handle set, struct epoll_event *events, int room);
/* The same, when that has found nothing and a watch has then seen a frame. It may miss others. */
int tw_set_collect_sighted(struct tw_set_handle set, struct epoll_event *events, int room,
			   const struct tw_sighting *seen);

static inline struct tw_shared_set *tw_set_shared(struct tw_set_handle set)
{
	return &set.stack->arena.sets[set.index];
}

static inline bool tw_set_live(struct tw_set_handle set)
{
	const struct tw_set *state = &set.stack->sets[set.index];

	return tw_load(state->generation) == set.generation && tw_load(state->live);
}

/* Whether a thread that has counted itself among the sleepers had better not sleep. */
static inline bool tw_set_stirring(struct tw_set_handle set)
{
	return (tw_load(tw_set_shared(set)->ready) && tw_set_live(set)) ||
	       tw_load(set.stack->arena.attention);
}

#endif
