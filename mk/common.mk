# SPDX-License-Identifier: MIT
# Flags and rules shared by every build.mk.
#
# A build.mk adds to:
#   PRODUCTS       what `make` builds
#   UNIT_SOURCES   sources that unit tests link against, built again under the sanitizers

B := build
VERSION := 0.1.0

MAKEFLAGS += --no-builtin-rules
.DELETE_ON_ERROR:
.SECONDARY:

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes
TW_CPPFLAGS := -std=gnu11 -D_GNU_SOURCE -DTW_VERSION='"$(VERSION)"' -Iinclude -Ilib -Iemu
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

PRODUCTS :=
UNIT_SOURCES :=

# `make V=1` shows whole commands.
Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-7s %s\n' '$(1)' '$(2)')

objects = $(patsubst %.c,$(B)/obj/%.o,$(1))
san_objects = $(patsubst %.c,$(B)/san/%.o,$(1))

# The recipe for any program or shared library; a target adds LINK_FLAGS and LINK_LIBS of its own.
define link
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $(LINK_FLAGS) -o $@ $(filter %.o %.a,$^) $(LINK_LIBS)
endef

define archive
	$(call say,AR,$@)
	@mkdir -p $(@D)
	$(Q)rm -f $@ && $(AR) rcs $@ $^
endef

$(B)/obj/%.o: %.c
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(TW_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(EXTRA_CFLAGS) -MMD -MP -c -o $@ $<

$(B)/san/%.o: %.c
	$(call say,CC,$< (sanitized))
	@mkdir -p $(@D)
	$(Q)$(CC) $(TW_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(SANITIZE) -MMD -MP -c -o $@ $<
