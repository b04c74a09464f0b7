# SPDX-License-Identifier: MIT
# `make install`, `make uninstall` and `make deb`. docs/install.md is the manual.

PREFIX ?= /usr/local

# The guests' modules are not among these: tickwire-vm builds its own, for the kernel that it boots.
INSTALLED := $(filter $(B)/bin/% $(B)/lib/%,$(PRODUCTS)) $(AGENT)

quoted = '$(subst ','\'',$(1))'
installer = B=$(B) VERSION=$(VERSION) PREFIX=$(call quoted,$(PREFIX)) \
	DESTDIR=$(call quoted,$(DESTDIR)) mk/install.sh

.PHONY: installed install uninstall deb
installed: $(INSTALLED)

install: installed
	$(Q)$(installer) install

uninstall:
	$(Q)$(installer) uninstall

# debhelper writes beside debian/ and above it, so it gets a copy, which installs from this tree.
deb: installed
	$(call say,DEB,$(B)/deb)
	$(Q)rm -rf $(B)/deb && mkdir -p $(B)/deb/work && cp -a debian $(B)/deb/work
	$(Q)cd $(B)/deb/work && env -u MAKEFLAGS -u MFLAGS -u MAKELEVEL \
		TICKWIRE_TREE=$(call quoted,$(CURDIR)) TICKWIRE_BUILD=$(B) \
		dpkg-buildpackage --build=binary --no-pre-clean --no-sign >../log 2>&1 || \
		{ cat ../log; echo "make deb: failed. If a package is missing, run 'make deps'"; exit 1; } >&2
	$(Q)rm -rf $(B)/deb/work && ls $(B)/deb/*.deb
