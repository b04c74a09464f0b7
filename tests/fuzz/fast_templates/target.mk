# SPDX-License-Identifier: MIT
FUZZ_SOURCES_fast_templates := $(FAST_SOURCES) tests/fuzz/fast_decode/oracle.c
FUZZ_LINK_fast_templates := -lexpat
