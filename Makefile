# SPDX-License-Identifier: MIT
# Each directory describes its own targets in a build.mk; mk/common.mk has the shared rules.

.DEFAULT_GOAL := all

include mk/common.mk mk/deps.mk
include $(wildcard emu/build.mk kernel/build.mk kernel/nvme-tcp/build.mk)
include $(wildcard lib/build.mk lib/raw/build.mk lib/feed/build.mk lib/native/build.mk)
include $(wildcard tools/build.mk examples/build.mk)
include $(wildcard tests/build.mk tests/fuzz/build.mk bench/build.mk mk/lint.mk mk/coverage.mk)
include mk/install.mk

.PHONY: all clean
all: $(PRODUCTS)

# For a sub-make: every core, unless the user has chosen with -j.
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
# `make test-system PYTEST_FLAGS='--machine 6.1 -k ate'` runs a part.
PYTEST := /usr/bin/python3 -m pytest
# Guests that run at once. Each machine's tests stay with one worker, so that it boots once.
GUESTS ?= $(if $(filter 1,$(shell nproc)),1,2)

# Sub-makes, because the build files look for tools that `deps` may only just have installed.
# Guests often wait, so the other checks run beside them.
.PHONY: test test-system test-debug soak emulator
test: deps
	@$(MAKE) --no-print-directory $(PARALLEL) all guest-programs bench-programs emulator
	@mk/beside.sh $(B)/system-tests.log \
		'$(MAKE) --no-print-directory $(PARALLEL) --output-sync lint test-unit test-fuzz' \
		'$(MAKE) --no-print-directory test-system'

test-system: all guest-programs bench-programs emulator
	$(PYTEST) --numprocesses $(GUESTS) --dist loadgroup $(PYTEST_FLAGS)

# The kernel is fetched first, so that the modules' rules do not both wait for it in silence.
test-debug: deps-debug
	@emu/fetch kernel debug >/dev/null
	@$(MAKE) --no-print-directory $(PARALLEL) $(DEBUG_MODULES)
	@TICKWIRE_DEBUG_KERNEL=1 $(MAKE) --no-print-directory $(PARALLEL) test-system

soak: deps-packages
	@TICKWIRE_SOAK=1 $(MAKE) --no-print-directory $(PARALLEL) test-unit
	@TICKWIRE_SOAK=1 $(MAKE) --no-print-directory $(PARALLEL) test-system

emulator:
	@emu/fetch qemu >/dev/null

clean:
	rm -rf $(B)

-include $(shell find $(B)/obj $(B)/san -name '*.d' 2>/dev/null)
