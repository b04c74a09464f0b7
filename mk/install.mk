# SPDX-License-Identifier: MIT
# `make install`: the libraries that programs link, with their headers.

PREFIX ?= /usr/local
INSTALLED_HEADERS := $(wildcard include/tickwire/*.h)
INSTALLED_LIBRARIES := $(FEED_ARCHIVE) $(RAW_ARCHIVE)

.PHONY: install
install: $(INSTALLED_LIBRARIES)
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/include/tickwire' $(INSTALLED_HEADERS)
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/lib' $(INSTALLED_LIBRARIES)
