# SPDX-License-Identifier: MIT
# Each directory describes its own targets in a build.mk; mk/common.mk has the shared rules.

.DEFAULT_GOAL := all

include mk/common.mk
include $(wildcard emu/build.mk kernel/build.mk lib/build.mk tools/build.mk examples/build.mk)
include $(wildcard tests/build.mk bench/build.mk mk/lint.mk)

.PHONY: all clean
all: $(PRODUCTS)

clean:
	rm -rf $(B)

-include $(shell find $(B)/obj $(B)/san -name '*.d' 2>/dev/null)
