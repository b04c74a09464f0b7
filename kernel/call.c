// SPDX-License-Identifier: GPL-2.0-only
/* The calls of uapi/call.h. Their arguments are copied out of the arena once, and then checked. */
#include <linux/nospec.h>

#include "capture.h"
#include "socket.h"

static int tw_call_locked(struct tw_endpoint *ep, enum tw_call_op op, const struct tw_call *call)
{
	/* Another thread may have finished it since it was looked up. */
	if (xa_load(&ep->stack->endpoints, ep->slot) != ep)
		return -ENOENT;
	if (op == TW_CALL_FINISH)
		return tw_endpoint_finish(ep, &call->time_wait);
	if (op == TW_CALL_RESERVE)
		return tw_flows_reserve(ep, call->child, &call->tuple);
	if (op == TW_CALL_CLOSED)
		tw_endpoint_close(ep, &call->time_wait);
	else
		tw_ate_free(ep);
	return 0;
}

static int tw_call_endpoint(struct tw_endpoint *ep, enum tw_call_op op, struct tw_call *call)
{
	struct tw_arena *arena = ep->stack->arena;
	int result;

	switch (op) {
	case TW_CALL_WAKE:
		return tw_endpoint_changed(ep);
	case TW_CALL_PULL:
		return tw_queue_pull(ep, arena->scratch, min_t(u32, call->bytes, TW_SCRATCH_BYTES));
	case TW_CALL_STAMP:
		tw_stamp_report(ep, &call->report);
		return 0;
	case TW_CALL_HOP:
		tw_route_hop(ep, call->to, call->to_port, &call->hop);
		arena->call.hop = call->hop;
		return 0;
	case TW_CALL_SEND:
		return call->bytes > TW_SCRATCH_BYTES
			       ? -EMSGSIZE
			       : tw_route_send(ep, arena->scratch, call->bytes);
	default:
		mutex_lock(&ep->stack->mutex);
		result = tw_call_locked(ep, op, call);
		mutex_unlock(&ep->stack->mutex);
		return result;
	}
}

static int tw_call_socket(struct tw_stack *stack, enum tw_call_op op, struct tw_call *call)
{
	struct tw_endpoint *ep = tw_endpoint_find(stack, call->socket);
	int result;

	/* A connection that was never accepted has a slot to finish with, but no endpoint. */
	if (!ep && op == TW_CALL_FINISH) {
		mutex_lock(&stack->mutex);
		tw_flows_unreserve(stack, call->socket);
		mutex_unlock(&stack->mutex);
		return 0;
	}
	if (!ep)
		return -ENOENT;
	result = tw_call_endpoint(ep, op, call);
	tw_endpoint_put(ep);
	return result;
}

/* It works on a copy, so that Linux gets the very frame that was checked. */
static int tw_call_stray(struct tw_stack *stack, struct tw_port *port, u32 bytes)
{
	u8 *frame = kmemdup(stack->arena->scratch, bytes, GFP_KERNEL_ACCOUNT);
	struct tw_tuple tuple;
	int err = 0;

	if (!frame)
		return -ENOMEM;
	if (tw_flow_of(frame, min_t(u32, bytes, TW_SLOT_DATA), &tuple) != TW_PROTO_TCP)
		err = -EINVAL;
	else if (!tw_flows_has_taker(stack, port, tw_frame_vlan(frame), &tuple))
		err = tw_rx_inject(port, frame, bytes);
	kfree(frame);
	return err;
}

static int tw_call_port(struct tw_stack *stack, enum tw_call_op op, struct tw_call *call)
{
	struct tw_port *port = call->port < TW_MAX_PORTS
				       ? stack->port[array_index_nospec(call->port, TW_MAX_PORTS)]
				       : NULL;
	int err;

	if (!port)
		return -ENODEV;
	if (op == TW_CALL_REPAY) {
		tw_loan_repay(stack, port);
		return 0;
	}
	if (!tw_stack_reaches(stack, port) || READ_ONCE(stack->dead))
		return -ENETDOWN;
	if (op == TW_CALL_FOLLOW)
		return tw_lane_follow(stack, port);
	if (op == TW_CALL_BORROW) {
		if (tw_is_captured(port))
			return -EBUSY;
		err = tw_loan_borrow(stack, port, call->bytes, &call->loan);
		if (!err)
			stack->arena->call.loan = call->loan;
		return err;
	}
	if (call->bytes > TW_SCRATCH_BYTES)
		return -EMSGSIZE;
	if (op == TW_CALL_STRAY)
		return tw_call_stray(stack, port, call->bytes);
	if (tw_is_captured(port))
		return tw_capture_transmit(stack, port, call->bytes);
	return tw_tx_for_stack(port, stack->arena->scratch, call->bytes);
}

static int tw_call_with_arguments(struct tw_stack *stack, enum tw_call_op op)
{
	struct tw_call call = stack->arena->call;

	/* Or the compiler could go back to the arena for what has been checked. */
	barrier_data(&call);
	switch (op) {
	case TW_CALL_WAKE:
	case TW_CALL_PULL:
	case TW_CALL_CLOSED:
	case TW_CALL_FINISH:
	case TW_CALL_ATE_FREE:
	case TW_CALL_RESERVE:
	case TW_CALL_STAMP:
	case TW_CALL_HOP:
	case TW_CALL_SEND:
		return tw_call_socket(stack, op, &call);
	case TW_CALL_TRANSMIT:
	case TW_CALL_STRAY:
	case TW_CALL_FOLLOW:
	case TW_CALL_BORROW:
	case TW_CALL_REPAY:
		return tw_call_port(stack, op, &call);
	case TW_CALL_WAKE_SET:
		tw_watch_wake(stack, call.set);
		return 0;
	case TW_CALL_WATCH:
		return tw_watch_create(stack, call.set, call.fd);
	default:
		return -EINVAL;
	}
}

/* The file's fsync. */
int tw_call(struct file *file, loff_t start, loff_t end, int datasync)
{
	struct tw_handle *handle = tw_handle_of(file);
	u64 op = ((u64)start - TW_MAP_CALLS) >> PAGE_SHIFT;
	int token, result;

	if (!handle || op >= TW_CALL_COUNT)
		return -EINVAL;
	token = tw_token_of(handle->stack, current->mm);
	if (token < 0)
		return token;
	switch (op) {
	case TW_CALL_TOKEN:
		return token;
	case TW_CALL_LOCK_WAIT:
		return tw_token_await_lock(handle->stack);
	case TW_CALL_LOCK_WAKE:
		wake_up_all(&handle->stack->lock_wait);
		return 0;
	case TW_CALL_LOOK:
		tw_alert_look(handle->stack);
		return 0;
	default:
		result = tw_call_with_arguments(handle->stack, op);
		WRITE_ONCE(handle->stack->arena->call.result, result);
		return result;
	}
}
