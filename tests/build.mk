# SPDX-License-Identifier: MIT

# tests/unit/AREA/test_NAME.c is one cmocka program. The directory's other C files are its helpers.
UNIT_MAINS := $(wildcard tests/unit/*/test_*.c)
UNIT_TESTS := $(UNIT_MAINS:%.c=$(B)/%)
unit_helpers = $(filter-out $(UNIT_MAINS),$(wildcard $(dir tests/unit/$(1))*.c))
# tests/unit/AREA links what UNIT_SOURCES_AREA lists, or else all of UNIT_SOURCES.
unit_sources = $(or $(UNIT_SOURCES_$(patsubst %/,%,$(dir $(1)))),$(UNIT_SOURCES))

# test_abuse measures work in basic blocks, and test_deaths stops at each block or access to memory.
# So they link a build of the library that reports those.
COUNTED_TESTS := stack/test_abuse stack/test_deaths
COUNTING := -fsanitize-coverage=trace-pc --param asan-instrumentation-with-call-threshold=0
ACCESSES := $(foreach kind,load store,$(foreach bytes,1 2 4 8,__asan_$(kind)$(bytes)))
$(B)/tests/unit/stack/test_deaths: UNIT_LINK_FLAGS += $(addprefix -Xlinker --wrap=,$(ACCESSES))
$(B)/tests/unit/stack/test_deaths: $(call san_objects,$(wildcard tests/unit/stack/deaths/*.c))
counted_objects = $(patsubst $(B)/san/lib/%,$(B)/san/counted/lib/%,$(call san_objects,$(1)))
unit_objects = $(call $(if $(filter $(COUNTED_TESTS),$(1)),counted_objects,san_objects),$(2))

$(B)/san/counted/%.o: %.c
	$(call say,CC,$< (counted))
	@mkdir -p $(@D)
	$(Q)$(CC) $(TW_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(SANITIZE) $(COUNTING) -MMD -MP -c -o $@ $<

.SECONDEXPANSION:
$(UNIT_TESTS): LINK_FLAGS = $(SANITIZE) $(UNIT_LINK_FLAGS)
$(UNIT_TESTS): LINK_LIBS := -lcmocka -lexpat
$(B)/tests/unit/fast/test_public: LINK_LIBS += -ljson-c
$(B)/tests/unit/fast/test_limits: UNIT_LINK_FLAGS += -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc
$(UNIT_TESTS): $(B)/tests/unit/%: $(B)/san/tests/unit/%.o \
		$$(call unit_objects,$$*,$$(call unit_helpers,$$*) $$(call unit_sources,$$*))
	$(link)

# tests/guest/NAME.c is a program that system tests run in the guest.
GUEST_PROGRAMS := $(patsubst %.c,$(B)/%,$(wildcard tests/guest/*.c))
$(GUEST_PROGRAMS): LINK_LIBS := -pthread
$(GUEST_PROGRAMS): $(B)/%: $(B)/obj/%.o
	$(link)

$(B)/tests/guest/sealed-echo: LINK_FLAGS := -Wl,--wrap=send,--wrap=sendto
$(B)/tests/guest/sealed-echo: $(B)/obj/examples/echo-server.o
$(B)/tests/guest/raw-echo: $(RAW_ARCHIVE)
$(B)/tests/guest/lease-actor: $(call objects,$(wildcard lib/native/lease*.c)) $(RAW_ARCHIVE)
$(B)/tests/guest/native-card: $(NATIVE_ARCHIVE)
$(B)/tests/guest/feed-cases: LINK_LIBS := -lexpat
$(B)/tests/guest/feed-cases: $(FEED_ARCHIVE) $(RAW_ARCHIVE)

$(B)/tests/guest/socket-cases: LINK_LIBS := -pthread -luring
$(B)/tests/guest/socket-cases: $(call objects,$(wildcard tests/guest/cases/*.c))
	$(link)

$(B)/tests/guest/raw-cases: $(call objects,$(wildcard tests/guest/raw/*.c)) $(EXANIC_ARCHIVE)
	$(link)

.PHONY: test-unit guest-programs
guest-programs: $(GUEST_PROGRAMS) $(B)/tests/guest/socket-cases $(B)/tests/guest/raw-cases

test-unit: $(UNIT_TESTS)
	@set -e; for test in $^; do echo "== $$test"; $$test; done
