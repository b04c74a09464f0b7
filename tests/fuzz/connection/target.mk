# SPDX-License-Identifier: MIT
FUZZ_SOURCES_connection := $(FUZZ_STACK)
FUZZ_LINK_connection := $(STACK_RIG_FLAGS)
