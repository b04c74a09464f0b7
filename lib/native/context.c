// SPDX-License-Identifier: MIT
/* A context's life. Its tables are mapped whole, and cost memory only where they are touched. */
#include "native/context.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <time.h>

#include "native/body.h"
#include "native/claim.h"
#include "native/connection.h"
#include "native/device.h"
#include "native/neighbour.h"
#include "native/route.h"
#include "native/wheel.h"

#define USUAL_STREAMS 65536U
#define MOST_STREAMS  (1U << TW_INDEX_BITS)
#define MOST_MIB      (TW_MAX_CHUNKS * TW_CHUNK_BYTES >> 20)

TW_EXPORT const char *tickwire_error(void)
{
	return tw_raw_error();
}

int tw_pass_gate(struct tickwire_context *context)
{
	if (!context)
		return tw_fail_null("context");
	if (context->shared && !pthread_mutex_lock(&context->mutex))
		return 0;
	return tw_raw_fail(EDEADLK, "a device or a clock has called its own context. Call it after "
				    "the poll has returned");
}

uint64_t tw_other_clock(struct tickwire_context *context)
{
	struct timespec now;
	uint64_t given;

	if (!context->clock) {
		clock_gettime(CLOCK_MONOTONIC, &now);
		return now.tv_sec * 1000000ULL + now.tv_nsec / 1000U;
	}
	tw_callback_begin(context);
	given = context->clock(context->clock_data);
	tw_callback_end(context);
	return given;
}

/* Linux may have no clock that can be read without a system call, but the module knows the TSC. */
void tw_use_tsc(struct tickwire_context *context, uint64_t scale)
{
	if (context->clock || context->tsc_scale || !scale)
		return;
	tw_read_clock(context);
	context->tsc_scale = scale;
	context->tsc_per_us = UINT64_MAX / scale;
	context->tsc_base = context->io.now -
			    (uint64_t)((unsigned __int128)__builtin_ia32_rdtsc() * scale >> 64);
}

static void *map(size_t bytes, bool huge)
{
	void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (start == MAP_FAILED)
		return NULL;
	if (huge)
		madvise(start, bytes, MADV_HUGEPAGE);
	return start;
}

static void unmap(void *start, size_t bytes)
{
	if (start)
		munmap(start, bytes);
}

static size_t slot_count(const struct tickwire_context *context)
{
	return (size_t)context->index_mask + 1;
}

static void release(struct tickwire_context *context)
{
	tw_bodies_free(context);
	tw_neighbours_free(context);
	free(context->routes);
	unmap(context->endpoints, slot_count(context) * sizeof(struct tw_endpoint));
	unmap(context->buckets, tw_bucket_count(context) * sizeof(uint32_t));
	unmap(context->pool.base, context->pool.chunks * TW_CHUNK_BYTES);
	pthread_mutex_destroy(&context->mutex);
	munmap(context, sizeof(*context));
}

static int check(const struct tickwire_config *config)
{
	if ((config->flags & ~TICKWIRE_SHARED) || !tw_reserved_clear(config))
		return tw_fail_unknown("configuration");
	if (config->max_streams >= MOST_STREAMS)
		return tw_raw_fail(EINVAL, "a context cannot have %u streams. Ask for at most %u",
				   config->max_streams, MOST_STREAMS - 1);
	if (config->buffer_mib > MOST_MIB)
		return tw_raw_fail(EINVAL,
				   "a context cannot have %u MiB of buffers. Ask for at most %lu",
				   config->buffer_mib, MOST_MIB);
	return 0;
}

static bool make_tables(struct tickwire_context *context, const struct tickwire_config *config)
{
	uint32_t bits = 32 - __builtin_clz(context->max_streams);
	/* With so many, a request would spend most of its time in walking page tables. */
	bool huge = context->max_streams > USUAL_STREAMS;

	context->index_mask = (1U << bits) - 1;
	context->bucket_shift = 64 - TW_FEW_BUCKET_BITS;
	context->endpoints = map(slot_count(context) * sizeof(struct tw_endpoint), huge);
	context->buckets = map(tw_bucket_count(context) * sizeof(uint32_t), huge);
	context->pool.state = &context->pool_state;
	context->pool.chunks = TW_MIB(config->buffer_mib ?: MOST_MIB) / TW_CHUNK_BYTES;
	context->pool.base = map(context->pool.chunks * TW_CHUNK_BYTES, false);
	context->routes = calloc(1, sizeof(*context->routes));
	return context->endpoints && context->buckets && context->pool.base && context->routes &&
	       tw_neighbours_create(context);
}

static bool draw_secrets(struct tickwire_context *context)
{
	uint64_t words[5];

	if (getrandom(words, sizeof(words), 0) != sizeof(words))
		return false;
	context->key = (struct tw_siphash_key){ { words[0], words[1] } };
	context->table_key = words[2] | 1;
	context->port_key = words[3] | 1;
	context->serial = words[4];
	return true;
}

static void start(struct tickwire_context *context, const struct tickwire_config *config)
{
	context->shared = config->flags & TICKWIRE_SHARED;
	context->gate = context->shared ? TW_GATE_SHARED : 0;
	context->clock = config->clock;
	context->clock_data = config->clock_data;
	context->easy_bytes = TW_CHUNK_BYTES;
	context->plenty =
		tw_tcp_may_store(&context->pool, 3 * TW_POLL_CHUNKS) ? context->pool.chunks / 2 : 0;
	context->hop_version = 1;
	context->last_ready = &context->ready;
	/* A handle of 0 leads here, and must not match. */
	context->endpoints[0].handle = 1;
	/* The core takes a time of 0 for "never". */
	context->io = (struct tw_tcp_io){ .now = 1,
					  .pool = &context->pool,
					  .counters = &context->tcp_counters,
					  .emit = tw_segment_emit,
					  .context = context,
					  .times_silence = true };
	tw_read_clock(context);
	tw_wheel_start(context);
}

TW_EXPORT int tickwire_create(const struct tickwire_config *config,
			      struct tickwire_context **result)
{
	static const struct tickwire_config usual;
	struct tickwire_context *context;
	pthread_mutexattr_t checking;
	int error;

	config = config ?: &usual;
	error = result ? check(config) : tw_fail_null("place for the context");
	if (error)
		return error;
	context = map(sizeof(*context), false);
	if (!context)
		return tw_raw_fail(ENOMEM, "there is no memory for a context. Free some");
	pthread_mutexattr_init(&checking);
	pthread_mutexattr_settype(&checking, PTHREAD_MUTEX_ERRORCHECK);
	pthread_mutex_init(&context->mutex, &checking);
	pthread_mutexattr_destroy(&checking);
	context->max_streams = config->max_streams ?: USUAL_STREAMS;
	if (!make_tables(context, config))
		error = tw_raw_fail(ENOMEM,
				    "there is no address space for the context's tables. Lower "
				    "max_streams and buffer_mib, or raise `ulimit -v`");
	else if (!draw_secrets(context))
		error = tw_raw_fail(EIO, "getrandom() has failed. Allow the program that call");
	if (error) {
		release(context);
		return error;
	}
	start(context, config);
	*result = context;
	return 0;
}

TW_EXPORT void tickwire_destroy(struct tickwire_context *context)
{
	if (tw_enter(context))
		return;
	tw_read_clock(context);
	tw_close_all(context);
	tw_transmit_all(context);
	tw_claims_free(context);
	tw_devices_free(context);
	tw_leave(context, 0);
	release(context);
}
