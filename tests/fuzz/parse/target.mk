# SPDX-License-Identifier: MIT
FUZZ_SOURCES_parse := $(FUZZ_STACK)
FUZZ_LINK_parse := $(STACK_RIG_FLAGS)
