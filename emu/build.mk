# SPDX-License-Identifier: MIT

# Static, because it is the guest's init and runs before the host's files are there.
AGENT := $(B)/emu/agent
PRODUCTS += $(AGENT)

$(AGENT): LINK_FLAGS := -static
$(AGENT): $(call objects,$(wildcard emu/guest/*.c))
	$(link)

# Plug-ins for `emu/vm --logic`, built as docs/logic.md tells a user to.
LOGIC_EXAMPLES := $(patsubst %.c,$(B)/%.so,$(wildcard examples/logic/*.c))
PRODUCTS += $(LOGIC_EXAMPLES)

$(B)/obj/examples/logic/%.o: EXTRA_CFLAGS := -fPIC
$(LOGIC_EXAMPLES): LINK_FLAGS := -shared
$(LOGIC_EXAMPLES): $(B)/%.so: $(B)/obj/%.o
	$(link)

include $(wildcard emu/card/build.mk)
