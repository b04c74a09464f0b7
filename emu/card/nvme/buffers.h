/* SPDX-License-Identifier: MIT */
/* A context's table from command ids to scattered host memory. */
#ifndef EMU_CARD_NVME_BUFFERS_H
#define EMU_CARD_NVME_BUFFERS_H

#include <stdbool.h>
#include <stdint.h>

#include <card/nvme.h>

struct nvme_extent {
	uint64_t address;
	uint32_t bytes;
};

struct nvme_buffer {
	uint32_t handle;
	uint64_t bytes;
	uint32_t filled; /* where the next PDU must begin */
	bool abandoned;
	struct nvme_extent extents[];
};

struct nvme_buffers {
	unsigned int count;
	struct nvme_buffer *table[TW_NVME_BUFFERS];
	unsigned int described; /* over the limit, if the host went beyond it */
	struct nvme_extent description[TW_NVME_EXTENTS];
};

void nvme_buffers_describe(struct nvme_buffers *buffers, struct nvme_extent extent);
/* Uses up the description. A buffer for which there is no room is forgotten. */
void nvme_buffers_add(struct nvme_buffers *buffers, uint32_t handle);
struct nvme_buffer *nvme_buffers_find(const struct nvme_buffers *buffers, uint16_t command);
void nvme_buffers_remove(struct nvme_buffers *buffers, uint16_t command);
void nvme_buffers_clear(struct nvme_buffers *buffers);

#endif
