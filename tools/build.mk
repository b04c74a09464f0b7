# SPDX-License-Identifier: MIT

# A directory for each command, and one for the decoding that two share. The rest is common.
TOOL_SOURCES := $(wildcard tools/tickwire/*.c tools/tickwire/*/*.c)
TOOL_PACKAGES := libnl-genl-3.0 json-c expat libpcap
# As system headers, so that our warnings leave them alone.
TOOL_CPPFLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(TOOL_PACKAGES) 2>/dev/null))

PRODUCTS += $(B)/bin/tickwire $(B)/bin/exasock $(B)/bin/tickwire-keeper $(B)/lib/libtickwire-trace.so

$(B)/obj/tools/tickwire/%.o: EXTRA_CFLAGS := $(TOOL_CPPFLAGS)

$(B)/bin/tickwire: LINK_FLAGS := -fno-lto
$(B)/bin/tickwire: LINK_LIBS = $(shell pkg-config --libs $(TOOL_PACKAGES))
$(B)/bin/tickwire: $(call objects,$(TOOL_SOURCES)) $(STACK_ARCHIVE) \
		$(FEED_ARCHIVE) $(RAW_ARCHIVE)
	$(link)

LAUNCHER_SOURCES := $(addprefix tools/tickwire/,run/run.c run/reach.c binary.c launch.c \
	options.c text.c)
$(B)/bin/exasock: LINK_FLAGS := -fno-lto
$(B)/bin/exasock: $(call objects,tools/exasock.c $(LAUNCHER_SOURCES)) $(STACK_ARCHIVE)
	$(link)

# Static, so that it starts quickly and needs nothing but itself.
$(B)/bin/tickwire-keeper: LINK_FLAGS := -static -fno-lto
$(B)/bin/tickwire-keeper: $(call objects,tools/keeper.c) $(STACK_ARCHIVE)
	$(link)

# What `tickwire run --trace` preloads. It shares no code with the stack.
$(B)/lib/libtickwire-trace.so: LINK_FLAGS := -shared -fno-lto -Wl,-z,defs,-z,now \
	-Wl,-soname,libtickwire-trace.so
$(B)/lib/libtickwire-trace.so: $(call objects,$(wildcard lib/trace/*.c)) tools/build.mk
	$(link)

UNIT_SOURCES_tools := tools/tickwire/binary.c
