// SPDX-License-Identifier: MIT
#include "card/nvme/buffers.h"

#include <stdlib.h>

void nvme_buffers_describe(struct nvme_buffers *buffers, struct nvme_extent extent)
{
	if (buffers->described < TW_NVME_EXTENTS)
		buffers->description[buffers->described] = extent;
	buffers->described += buffers->described <= TW_NVME_EXTENTS;
}

void nvme_buffers_add(struct nvme_buffers *buffers, uint32_t handle)
{
	unsigned int extents = buffers->described;
	struct nvme_buffer *buffer;

	buffers->described = 0;
	if (extents > TW_NVME_EXTENTS || buffers->count == TW_NVME_BUFFERS)
		return;
	buffer = calloc(1, sizeof(*buffer) + extents * sizeof(buffer->extents[0]));
	if (!buffer)
		return;
	buffer->handle = handle;
	for (unsigned int at = 0; at < extents; at++) {
		buffer->extents[at] = buffers->description[at];
		buffer->bytes += buffer->extents[at].bytes;
	}
	buffers->table[buffers->count++] = buffer;
}

static unsigned int index_of(const struct nvme_buffers *buffers, uint16_t command)
{
	unsigned int at = 0;

	while (at < buffers->count && (uint16_t)buffers->table[at]->handle != command)
		at++;
	return at;
}

struct nvme_buffer *nvme_buffers_find(const struct nvme_buffers *buffers, uint16_t command)
{
	unsigned int at = index_of(buffers, command);

	return at < buffers->count ? buffers->table[at] : NULL;
}

void nvme_buffers_remove(struct nvme_buffers *buffers, uint16_t command)
{
	unsigned int at = index_of(buffers, command);

	if (at == buffers->count)
		return;
	free(buffers->table[at]);
	buffers->table[at] = buffers->table[--buffers->count];
}

void nvme_buffers_clear(struct nvme_buffers *buffers)
{
	for (unsigned int at = 0; at < buffers->count; at++)
		free(buffers->table[at]);
	buffers->count = 0;
	buffers->described = 0;
}
