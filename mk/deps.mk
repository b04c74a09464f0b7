# SPDX-License-Identifier: MIT
# `make deps` installs what is missing. Building and running need only deps-packages.

CACHE := $(or $(filter /%,$(XDG_CACHE_HOME)),$(HOME)/.cache)/tickwire
LINTERS := $(CACHE)/linters-$(firstword $(shell cksum mk/deps.requirements))

.PHONY: deps deps-packages deps-debug deps-linters
deps: deps-packages
	@mk/deps.sh linters '$(LINTERS)'

deps-packages:
	@mk/deps.sh packages mk/deps.list

deps-debug: deps-packages
	@mk/deps.sh packages mk/deps-debug.list

deps-linters:
	@mk/deps.sh linters '$(LINTERS)'
