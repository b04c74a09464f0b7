# SPDX-License-Identifier: MIT
FUZZ_SOURCES_fast_decode := $(FAST_SOURCES)
FUZZ_LINK_fast_decode := -lexpat
