# SPDX-License-Identifier: MIT
# `make install`: the libraries that programs link, with their headers.

PREFIX ?= /usr/local
INSTALLED_HEADERS := $(wildcard include/tickwire/*.h)
INSTALLED_LIBRARIES := $(FEED_ARCHIVE) $(RAW_ARCHIVE) $(NATIVE_ARCHIVE) $(NATIVE_SHARED).1
INSTALLED_PC = $(DESTDIR)$(PREFIX)/lib/pkgconfig/tickwire.pc

.PHONY: install
install: $(INSTALLED_LIBRARIES)
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/include/tickwire' $(INSTALLED_HEADERS)
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/lib' $(INSTALLED_LIBRARIES)
	ln -sf $(notdir $(NATIVE_SHARED)).1 '$(DESTDIR)$(PREFIX)/lib/$(notdir $(NATIVE_SHARED))'
	$(call native_pc,$(PREFIX)/include,$(PREFIX)/lib) | install -D -m 644 /dev/stdin '$(INSTALLED_PC)'
