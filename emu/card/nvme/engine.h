/* SPDX-License-Identifier: MIT */
/* The NVMe/TCP engine, as docs/nvme-engine.md describes it. */
#ifndef EMU_CARD_NVME_ENGINE_H
#define EMU_CARD_NVME_ENGINE_H

#include "card/nvme/spans.h"
#include "card/nvme/tracker.h"
#include "card/registers.h"

struct nvme_connection {
	uint32_t local, peer, ports, link; /* as their registers */
};

struct nvme_context {
	struct nvme_connection connection;
	uint16_t cookie;
	bool receiving; /* a closed context still serves what waits in the host to be sent */
	struct nvme_tracker tracker;
	struct nvme_spans spans;
};

struct nvme_engine {
	uint32_t ports;
	bool halted;
	unsigned int used; /* no context from here on has been opened */
	struct nvme_context *contexts[TW_NVME_MAX_CONTEXTS];
	uint32_t registers[TW_NVME_MAX_CONTEXTS][TW_NVME_CONTEXT_STRIDE / sizeof(uint32_t)];
	uint32_t counters[TW_CARD_PORTS][TW_NVME_COUNTERS];
};

void nvme_engine_forget(struct nvme_engine *engine, unsigned int number);
void nvme_engine_reset(struct nvme_engine *engine);

#endif
