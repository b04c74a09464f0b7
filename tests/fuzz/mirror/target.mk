# SPDX-License-Identifier: MIT
FUZZ_SOURCES_mirror := $(MIRROR_SOURCES) tests/unit/mirror/forge.c
