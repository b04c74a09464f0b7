# SPDX-License-Identifier: MIT

include lib/pure.mk

STACK_SOURCES := $(PURE_SOURCES) $(wildcard lib/udp/*.c lib/port/*.c lib/stack/*.c)
STACK_ARCHIVE := $(B)/obj/libstack.a
PRELOAD := $(B)/lib/libtickwire-preload.so

PRODUCTS += $(PRELOAD)

# Link-time optimisation lets the fast path be inlined across the layers' files.
LTO := -flto=auto -ffat-lto-objects
$(B)/obj/lib/%.o: EXTRA_CFLAGS := -fPIC -fvisibility=hidden -ftls-model=initial-exec -fno-plt \
	-U_FORTIFY_SOURCE $(LTO)

$(call objects,$(STACK_SOURCES) $(wildcard lib/preload/*.c)): lib/build.mk

$(STACK_ARCHIVE): $(call objects,$(STACK_SOURCES))
	$(call say,AR,$@)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

# It can never be unloaded, since signal handlers run through it.
$(PRELOAD): LINK_FLAGS := -shared $(LTO) -Wl,-z,defs,-z,now,-z,nodelete,-Bsymbolic-functions
$(PRELOAD): $(call objects,$(wildcard lib/preload/*.c) $(STACK_SOURCES))
	$(link)

UNIT_SOURCES_port := $(WIRE_SOURCES) $(wildcard lib/port/*.c)
UNIT_SOURCES_udp := $(BUF_SOURCES) $(wildcard lib/udp/*.c)
UNIT_SOURCES_stack := $(STACK_SOURCES) tests/unit/tcp/pattern.c
# tests/unit/stack/rig.c stands in for the module and the card.
STACK_RIG_FLAGS := -Wl,--wrap=tw_call,--wrap=tw_tx_rung
$(B)/tests/unit/stack/%: UNIT_LINK_FLAGS := $(STACK_RIG_FLAGS)
