# SPDX-License-Identifier: MIT

# Static, because it is the guest's init and runs before the host's files are there.
AGENT := $(B)/emu/agent
PRODUCTS += $(AGENT)

$(AGENT): LINK_FLAGS := -static
$(AGENT): $(call objects,$(wildcard emu/guest/*.c))
	$(link)

include $(wildcard emu/card/build.mk)
