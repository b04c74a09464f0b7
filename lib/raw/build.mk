# SPDX-License-Identifier: MIT
# The libraries that programs link. libexanic.a has the raw library inside it, so it links alone.

RAW_SOURCES := $(wildcard lib/raw/*.c) lib/port/tx.c lib/wire/checksum.c \
	$(wildcard lib/wire/sum_*.c)
RAW_ARCHIVE := $(B)/lib/libtickwire-raw.a
EXANIC_ARCHIVE := $(B)/lib/libexanic.a

PRODUCTS += $(RAW_ARCHIVE) $(EXANIC_ARCHIVE)

# With no link-time bytecode, which only the compiler that wrote it can read.
plain_objects = $(patsubst %.c,$(B)/obj/plain/%.o,$(1))

$(B)/obj/plain/%.o: %.c
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(TW_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) -fPIC -fno-semantic-interposition \
		-fno-lto -MMD -MP -c -o $@ $<

$(RAW_ARCHIVE) $(EXANIC_ARCHIVE): $(call plain_objects,$(RAW_SOURCES))
	$(archive)

$(EXANIC_ARCHIVE): $(call plain_objects,$(wildcard lib/exanic/*.c))
