# SPDX-License-Identifier: MIT
# tests/fuzz/NAME/ is one libFuzzer target, and corpus/NAME.tar.xz the inputs that it has found.
# Its target.mk sets FUZZ_SOURCES_NAME to what it links, and FUZZ_LINK_NAME to flags and libraries.

FUZZ_CC := clang
FUZZ_SECONDS ?= 600
FUZZ_NAMES := $(patsubst tests/fuzz/%/target.c,%,$(wildcard tests/fuzz/*/target.c))
FUZZ_STACK := $(STACK_SOURCES) $(addprefix tests/unit/stack/,rig.c forge.c audit.c)
fuzz_objects = $(patsubst %.c,$(B)/fuzz/%.o,$(1))

include $(FUZZ_NAMES:%=tests/fuzz/%/target.mk)

# The product's branches guide the search. Its comparisons are slow to trace, and help only where an
# input holds the very numbers compared: in parsers, and in the target that inlines tw_flow_of().
$(call fuzz_objects,$(STACK_SOURCES)): FUZZ_GUIDE := -fsanitize=fuzzer-no-link \
	-fno-sanitize-coverage=trace-cmp
$(call fuzz_objects,lib/wire/parse.c tests/fuzz/parse/target.c $(FEED_SOURCES)): FUZZ_GUIDE := \
	-fsanitize=fuzzer-no-link

$(B)/fuzz/%.o: %.c tests/fuzz/build.mk
	$(call say,CC,$< (for fuzzing))
	@mkdir -p $(@D)
	$(Q)$(FUZZ_CC) $(TW_CPPFLAGS) $(CPPFLAGS) $(SANITIZE) $(FUZZ_GUIDE) -MMD -MP -c -o $@ $<

.SECONDEXPANSION:
$(FUZZ_NAMES:%=$(B)/tests/fuzz/%): $(B)/tests/fuzz/%: \
		$$(call fuzz_objects,$$(wildcard tests/fuzz/$$*/*.c) $$(FUZZ_SOURCES_$$*))
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(FUZZ_CC) $(SANITIZE) -fsanitize=fuzzer -o $@ $^ $(FUZZ_LINK_$*)

.PHONY: fuzz test-fuzz $(FUZZ_NAMES:%=fuzz-%) $(FUZZ_NAMES:%=replay-%)
fuzz: deps-packages
	@$(MAKE) --no-print-directory $(PARALLEL) $(FUZZ_NAMES:%=fuzz-%)

test-fuzz: $(FUZZ_NAMES:%=replay-%)

$(FUZZ_NAMES:%=fuzz-%): fuzz-%: $(B)/tests/fuzz/%
	$(Q)tests/fuzz/run.sh $< search $(FUZZ_SECONDS)

$(FUZZ_NAMES:%=replay-%): replay-%: $(B)/tests/fuzz/%
	$(Q)tests/fuzz/run.sh $< replay

-include $(shell find $(B)/fuzz -name '*.d' 2>/dev/null)
