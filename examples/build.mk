# SPDX-License-Identifier: MIT

EXAMPLES := $(patsubst %.c,$(B)/%,$(wildcard examples/*.c))
PRODUCTS += $(EXAMPLES)

# An example takes from the archives only what it calls.
$(B)/examples/feed-order: LINK_LIBS := -lexpat
$(EXAMPLES): $(B)/%: $(B)/obj/%.o $(FEED_ARCHIVE) $(RAW_ARCHIVE) $(EXANIC_ARCHIVE)
	$(link)

PRODUCTS += $(B)/examples/nvme-read

$(B)/examples/nvme-read: LINK_LIBS := -luring
$(B)/examples/nvme-read: $(call objects,$(wildcard examples/nvme-read/*.c))
	$(link)
