# SPDX-License-Identifier: MIT
# `make deps` installs what is missing. Building and running need only deps-packages.

CACHE := $(or $(filter /%,$(XDG_CACHE_HOME)),$(HOME)/.cache)/tickwire
LINTERS := $(CACHE)/linters-$(firstword $(shell cksum mk/deps.requirements))

.PHONY: deps deps-packages deps-linters
deps: deps-packages
	@mk/deps.sh linters '$(LINTERS)'

deps-packages:
	@mk/deps.sh packages

deps-linters:
	@mk/deps.sh linters '$(LINTERS)'
