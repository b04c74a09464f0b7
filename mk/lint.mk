# SPDX-License-Identifier: MIT
# `make lint`. Files are found by name or by their first line, so a new one needs no entry here.

LINT_FILES := $(patsubst ./%,%,$(shell find . \( -path ./$(B) -o -name .git -o -name __pycache__ \) \
	-prune -o -type f -print))
scripts_for = $(shell find $(LINT_FILES) -perm -u+x -exec \
	awk 'FNR == 1 && /^\043!.*[\/ ]$(1)$$/ { print FILENAME }' {} +)

C_FILES := $(filter-out %.mod.c,$(filter %.c %.h,$(LINT_FILES)))
TIDY_STAMPS := $(patsubst %.c,$(B)/tidy/%.ok,$(filter-out kernel/%,$(filter %.c,$(C_FILES))))
SHELL_FILES = $(sort $(filter %.sh,$(LINT_FILES)) $(call scripts_for,(ba)?sh))
PYTHON_FILES = $(sort $(filter %.py,$(LINT_FILES)) $(call scripts_for,python3))

.PHONY: lint lint-format lint-layers lint-tidy lint-shell lint-python lint-kernel format
lint: lint-format lint-layers lint-shell lint-python lint-tidy lint-kernel

lint-format:
	$(call say,LINT,clang-format)
	$(Q)clang-format --dry-run --Werror $(C_FILES) || { echo "run 'make format'" >&2; exit 1; }

lint-layers:
	$(call say,LINT,layers)
	$(Q)mk/layers.py $(C_FILES)

lint-shell:
	$(call say,LINT,shellcheck)
	$(Q)shellcheck $(SHELL_FILES)

lint-python: deps-linters
	$(call say,LINT,ruff and mypy)
	$(Q)'$(LINTERS)/bin/ruff' check --quiet $(PYTHON_FILES)
	$(Q)'$(LINTERS)/bin/ruff' format --quiet --diff $(PYTHON_FILES)
	$(Q)'$(LINTERS)/bin/mypy' --no-error-summary $(filter-out tests/%,$(PYTHON_FILES))

format: deps-linters
	clang-format -i $(C_FILES)
	'$(LINTERS)/bin/ruff' format --quiet $(PYTHON_FILES)

# A sub-make, so that the slowest check runs in parallel even without -j.
lint-tidy:
	@$(MAKE) --no-print-directory $(PARALLEL) tidy-stamps

.PHONY: tidy-stamps
tidy-stamps: $(TIDY_STAMPS)
	@:

TIDY_FLAGS = $(TW_CPPFLAGS) $(CPPFLAGS) -Wall -Wextra -isystem /usr/include/libnl3
# QEMU dictates its callbacks' parameters.
$(B)/tidy/emu/qemu/%.ok: TIDY_FLAGS += -Wno-unused-parameter $$(emu/fetch qemu-flags)

$(B)/tidy/%.ok: %.c $(filter %.clang-tidy,$(LINT_FILES))
	$(call say,TIDY,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	$(Q)clang-tidy --quiet $< -- $(TIDY_FLAGS) -fno-caret-diagnostics
	@touch $@

-include $(wildcard $(TIDY_STAMPS:.ok=.d))
