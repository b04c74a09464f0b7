# SPDX-License-Identifier: MIT
# libtickwire-feed: the mirror, FAST, and the two together. All but lib/feed/channel.c, which
# needs the card, is also built into the emulated card.

MIRROR_SOURCES := $(wildcard lib/mirror/*.c)
FAST_SOURCES := $(wildcard lib/fast/*.c)
FEED_SOURCES := $(MIRROR_SOURCES) $(FAST_SOURCES) $(filter-out %/channel.c,$(wildcard lib/feed/*.c))
FEED_ARCHIVE := $(B)/lib/libtickwire-feed.a

PRODUCTS += $(FEED_ARCHIVE)

$(FEED_ARCHIVE): $(call plain_objects,$(FEED_SOURCES) $(wildcard lib/feed/channel.c))
	$(archive)

UNIT_SOURCES_mirror := $(MIRROR_SOURCES)
$(B)/tests/unit/mirror/test_shuffle: UNIT_LINK_FLAGS := -Wl,--wrap=aligned_alloc,--wrap=reallocarray
UNIT_SOURCES_fast := $(FAST_SOURCES)
UNIT_SOURCES_card += $(FEED_SOURCES)
UNIT_SOURCES_feed := $(FEED_SOURCES)
UNIT_SOURCES_reader := $(FAST_SOURCES)
$(B)/tests/unit/reader/%: UNIT_LINK_FLAGS += -Wl,--wrap=tw_fast_decode,--wrap=calloc,--wrap=realloc
