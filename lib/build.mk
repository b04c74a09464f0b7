# SPDX-License-Identifier: MIT

include lib/pure.mk

STACK_SOURCES := $(PURE_SOURCES) $(wildcard lib/udp/*.c lib/port/*.c lib/stack/*.c)
STACK_ARCHIVE := $(B)/obj/libstack.a
PRELOAD := $(B)/lib/libtickwire-preload.so

PRODUCTS += $(PRELOAD)

# Link-time optimisation lets the fast path be inlined across the layers' files. The passes that are
# turned off move work from after the doorbell to before it, or pack fields into vectors at a loss.
LTO := -flto=auto -ffat-lto-objects
TUNING := -fno-tree-pre -fno-code-hoisting -fno-tree-slp-vectorize
$(B)/obj/lib/%.o: EXTRA_CFLAGS := -fPIC -fvisibility=hidden -ftls-model=initial-exec -fno-plt \
	-U_FORTIFY_SOURCE $(TUNING) $(LTO)

$(call objects,$(STACK_SOURCES) $(wildcard lib/preload/*.c)): lib/build.mk

$(STACK_ARCHIVE): $(call objects,$(STACK_SOURCES))
	$(call say,AR,$@)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

# It can never be unloaded, since signal handlers run through it.
$(PRELOAD): LINK_FLAGS := -shared $(LTO) -Wl,-z,defs,-z,now,-z,nodelete,-Bsymbolic-functions \
	-Wl,-soname,$(notdir $(PRELOAD))
$(PRELOAD): $(call objects,$(wildcard lib/preload/*.c) $(STACK_SOURCES))
	$(link)

# The launcher puts $(B)/lib/exasock on the library path, for programs that name the vendor's files.
EXTENSIONS := $(B)/lib/libexasock_ext.so
VENDOR_NAMES := $(addprefix $(B)/lib/exasock/,libexasock_ext.so.1 libexasock_preload.so)
PRODUCTS += $(EXTENSIONS) $(VENDOR_NAMES)

$(EXTENSIONS).1: LINK_FLAGS := -shared -fno-lto -Wl,-z,defs,-soname,libexasock_ext.so.1
$(EXTENSIONS).1: LINK_LIBS :=
$(EXTENSIONS).1: $(call objects,lib/exasock/stubs.c)
	$(link)

$(EXTENSIONS) $(B)/lib/exasock/libexasock_ext.so.1: $(EXTENSIONS).1
$(B)/lib/exasock/libexasock_preload.so: $(PRELOAD)
$(EXTENSIONS) $(VENDOR_NAMES):
	@mkdir -p $(@D)
	$(Q)ln -sfr $< $@

$(B)/examples/delegated-send: $(EXTENSIONS)
$(B)/examples/delegated-send: private LINK_LIBS += -L$(B)/lib -lexasock_ext -Wl,-rpath,'$$ORIGIN/../lib'

UNIT_SOURCES_port := $(WIRE_SOURCES) $(wildcard lib/port/*.c)
UNIT_SOURCES_udp := $(BUF_SOURCES) $(wildcard lib/udp/*.c)
UNIT_SOURCES_stack := $(STACK_SOURCES) tests/unit/tcp/pattern.c
# tests/unit/stack/rig.c stands in for the module and the card.
STACK_RIG_FLAGS := -Wl,--wrap=tw_call,--wrap=tw_tx_rung
$(B)/tests/unit/stack/%: UNIT_LINK_FLAGS := $(STACK_RIG_FLAGS)
