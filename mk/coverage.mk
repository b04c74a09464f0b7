# SPDX-License-Identifier: MIT
# `make coverage`: how many of the TCP core's branches the unit tests take.

COVERAGE := $(B)/coverage
COVERAGE_LEAST := 90
# test_deaths works through the sanitizer's own hooks.
COVERAGE_TESTS := $(patsubst %.c,$(COVERAGE)/%,$(filter-out %/test_deaths.c, \
	$(wildcard tests/unit/tcp/test_*.c tests/unit/stack/test_*.c)))

# A second build tree, with gcov's counters in place of the sanitizers. It is not optimised, so that
# the branches counted are those of the source.
.PHONY: coverage
coverage: deps-packages
	@$(MAKE) --no-print-directory $(PARALLEL) B=$(COVERAGE) SANITIZE='-O0 -g --coverage' \
		$(COVERAGE_TESTS)
	@find $(COVERAGE) -name '*.gcda' -delete
	@set -e; for test in $(COVERAGE_TESTS); do echo "== $$test"; \
		$$test >$$test.log 2>&1 || { cat $$test.log; exit 1; }; done
	$(Q)gcovr --root . --filter lib/tcp/ --branches --txt - --print-summary \
		--html-details $(COVERAGE)/tcp.html --fail-under-branch $(COVERAGE_LEAST) $(COVERAGE)
