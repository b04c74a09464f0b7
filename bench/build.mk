# SPDX-License-Identifier: MIT
# The benchmarks' programs, and the targets that run tickwire_bench or a demo, which shares its probe.

RUN_PYTHON := PYTHONPATH=emu:bench /usr/bin/python3

# bench/cycle is one harness, linked with each subject in turn.
CYCLES := $(addprefix $(B)/bench/cycle-,floor lwip tickwire)
$(CYCLES): $(B)/bench/cycle-%: $(B)/obj/bench/cycle/%.o \
		$(call objects,bench/cycle/harness.c bench/steps.c emu/probe/frames.c emu/card/packet.c)
	$(link)

$(B)/bench/cycle-floor: $(call objects,$(WIRE_SOURCES))
$(B)/obj/bench/cycle/lwip.o $(B)/tidy/bench/cycle/lwip.ok: CPPFLAGS += -isystem /usr/include/lwip
$(B)/bench/cycle-lwip: LINK_LIBS := -llwip -pthread
# The memory port answers the stack's calls.
$(B)/bench/cycle-tickwire: LINK_FLAGS := $(LTO)
$(call objects,bench/cycle/tickwire.c bench/cycle/memory_port.c): EXTRA_CFLAGS := $(LTO)
$(B)/bench/cycle-tickwire: $(call objects,bench/cycle/memory_port.c $(wildcard lib/preload/*.c) \
	$(filter-out lib/stack/call.c,$(STACK_SOURCES)))

# So is bench/bulk, where each subject has a directory.
BULKS := $(addprefix $(B)/bench/bulk-,linux lwip tickwire)
$(BULKS): private LINK_LIBS += -pthread
$(BULKS): $(call objects,$(wildcard bench/bulk/*.c) bench/steps.c emu/probe/frames.c emu/card/packet.c)
	$(link)

$(B)/bench/bulk-linux: $(call objects,$(wildcard bench/bulk/linux/*.c))
$(B)/bench/bulk-lwip: $(call objects,$(wildcard bench/bulk/lwip/*.c))
$(B)/obj/bench/bulk/lwip/%.o $(B)/tidy/bench/bulk/lwip/%.ok: CPPFLAGS += -isystem /usr/include/lwip
$(B)/bench/bulk-lwip: private LINK_LIBS += -llwip
$(B)/bench/bulk-tickwire: $(call objects,$(wildcard bench/bulk/tickwire/*.c)) $(NATIVE_ARCHIVE)

$(B)/bench/sums: $(call objects,bench/sums.c $(WIRE_SOURCES))
	$(link)

$(B)/bench/fast-tickwire: LINK_LIBS := -lexpat
$(B)/bench/fast-tickwire: $(call objects,bench/fast/tickwire.c) $(FEED_ARCHIVE)
	$(link)

$(B)/bench/native-spin: $(call objects,bench/native-spin.c) $(NATIVE_ARCHIVE)
	$(link)

$(B)/bench/mirror-capture: $(call objects,bench/mirror-capture.c emu/card/packet.c)
	$(link)

$(B)/bench/uring-pong: LINK_LIBS := -luring
$(B)/bench/uring-pong: $(call objects,bench/uring-pong.c)
	$(link)

.PHONY: bench bench-programs demo demo-nvme demo-feed
bench-programs: $(CYCLES) $(BULKS) \
	$(addprefix $(B)/bench/,fast-tickwire mirror-capture native-spin sums uring-pong)

# Sub-makes, because the build files look for tools that deps-packages may only just have installed.
# `make bench BENCH=turnaround` runs the named benchmarks only.
bench: deps-packages
	@$(MAKE) --silent $(PARALLEL) all guest-programs bench-programs emulator
	@$(RUN_PYTHON) -m tickwire_bench $(BENCH)

demo demo-nvme demo-feed: deps-packages
	@echo 'Building tickwire and its emulator. The first time, this takes some minutes.'
	@$(MAKE) --silent $(PARALLEL) all emulator
	@$(RUN_PYTHON) examples/$(subst -,_,$@).py
