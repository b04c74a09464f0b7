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
$(B)/tests/unit/native/test_card_loss: UNIT_LINK_FLAGS += -Wl,--wrap=tw_lease_claim,--wrap=tw_lease_unclaim
$(B)/tests/unit/native/test_relay: $(call san_objects,$(addprefix examples/proxies/,relay.c program.c))
$(UNIT_TESTS): $(B)/tests/unit/%: $(B)/san/tests/unit/%.o \
		$$(call unit_objects,$$*,$$(call unit_helpers,$$*) $$(call unit_sources,$$*))
	$(link)

# The threaded tests again, under ThreadSanitizer, which knows no fences. Only the card's code has any.
TSAN := -O1 -g -fsanitize=thread -Wno-tsan
TSAN_TESTS := $(B)/tests/unit/native/test_threads-tsan

$(B)/san/thread/%.o: %.c
	$(call say,CC,$< (threads))
	@mkdir -p $(@D)
	$(Q)$(CC) $(TW_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(TSAN) -MMD -MP -c -o $@ $<

$(TSAN_TESTS): LINK_FLAGS := $(TSAN)
$(TSAN_TESTS): LINK_LIBS := -lcmocka
$(TSAN_TESTS): $(patsubst %.c,$(B)/san/thread/%.o,tests/unit/native/test_threads.c \
		$(call unit_helpers,native/) $(UNIT_SOURCES_native))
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

MODULE_PROGRAMS := $(B)/tests/guest/module-cases $(B)/tests/guest/module-fuzz
$(B)/tests/guest/module-cases: $(call objects,$(wildcard tests/guest/module/cases/*.c))
$(B)/tests/guest/module-fuzz: $(call objects,$(wildcard tests/guest/module/fuzz/*.c))
$(MODULE_PROGRAMS): LINK_LIBS := -pthread
$(MODULE_PROGRAMS): $(call objects,tests/guest/module/hand.c)
	$(link)

.PHONY: test-unit guest-programs
guest-programs: $(MODULE_PROGRAMS)
guest-programs: $(GUEST_PROGRAMS) $(B)/tests/guest/socket-cases $(B)/tests/guest/raw-cases

# Each program is a target of its own, so that they run side by side.
.PHONY: $(UNIT_TESTS:=.run) $(TSAN_TESTS:=.run)
test-unit: $(UNIT_TESTS:=.run) $(TSAN_TESTS:=.run)

$(UNIT_TESTS:=.run): %.run: %
	@echo "== $<"; $<

# GCC 12's runtime cannot start where Linux randomises addresses widely, so that is turned off if it can be.
$(TSAN_TESTS:=.run): %.run: %
	@echo "== $<"; $$(setarch -R true 2>/dev/null && echo setarch -R) $<
