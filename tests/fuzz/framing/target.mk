# SPDX-License-Identifier: MIT
FUZZ_SOURCES_framing := $(FAST_SOURCES)
FUZZ_LINK_framing := -lexpat
