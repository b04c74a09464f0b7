# SPDX-License-Identifier: MIT
# The layers that do no I/O. Each one's unit tests link only it and what lies beneath it.

WIRE_SOURCES := $(wildcard lib/wire/*.c)
BUF_SOURCES := $(wildcard lib/buf/*.c)
PURE_SOURCES := $(WIRE_SOURCES) $(BUF_SOURCES) $(wildcard lib/tcp/*.c)

UNIT_SOURCES += $(PURE_SOURCES)
UNIT_SOURCES_wire := $(WIRE_SOURCES)
UNIT_SOURCES_buf := $(BUF_SOURCES)
UNIT_SOURCES_tcp := $(PURE_SOURCES)
