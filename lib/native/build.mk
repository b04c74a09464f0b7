# SPDX-License-Identifier: MIT
# libtickwire, the native API. Both forms are made from one object, which is optimised as a whole
# and shows only the API's names, so it links beside any other library and with any compiler.

NATIVE_SOURCES := $(wildcard lib/native/*.c) $(PURE_SOURCES) $(wildcard lib/raw/*.c) lib/port/tx.c
NATIVE_ARCHIVE := $(B)/lib/libtickwire.a
NATIVE_SHARED := $(B)/lib/libtickwire.so
NATIVE_PC := $(B)/lib/pkgconfig/tickwire.pc
# A short connection's cost is spread over a hundred small functions of the core.
INLINING := --param=max-inline-insns-auto=150 --param=max-inline-insns-single=300 \
	--param=inline-unit-growth=200
NATIVE_CFLAGS := -fPIC -fno-semantic-interposition -fvisibility=hidden -fno-plt -U_FORTIFY_SOURCE \
	$(TUNING) $(INLINING) -mmemset-strategy=libcall:-1:noalign -flto=auto

PRODUCTS += $(NATIVE_ARCHIVE) $(NATIVE_SHARED) $(NATIVE_PC)
UNIT_SOURCES_native := $(NATIVE_SOURCES) tests/unit/tcp/pattern.c

$(B)/obj/native/%.o: %.c lib/native/build.mk
	$(call say,CC,$< (native))
	@mkdir -p $(@D)
	$(Q)$(CC) $(TW_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(NATIVE_CFLAGS) -MMD -MP -c -o $@ $<

$(B)/obj/native/whole.o: $(NATIVE_SOURCES:%.c=$(B)/obj/native/%.o)
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(NATIVE_CFLAGS) -r -flinker-output=nolto-rel -o $@ $^
	$(Q)objcopy --wildcard --keep-global-symbol='tickwire_*' $@

$(NATIVE_ARCHIVE): $(B)/obj/native/whole.o
	$(archive)

$(NATIVE_SHARED).1: private LINK_FLAGS := -shared -Wl,-z,defs,-z,now,-soname,libtickwire.so.1 \
	-Wl,--version-script=lib/native/libtickwire.map,-Bsymbolic-functions
$(NATIVE_SHARED).1: private LINK_LIBS :=
$(NATIVE_SHARED).1: $(B)/obj/native/whole.o lib/native/libtickwire.map
	$(link)

$(NATIVE_SHARED): $(NATIVE_SHARED).1
	$(Q)ln -sf $(<F) $@

# $(call native_pc,INCLUDEDIR,LIBDIR) prints the file. The one that is built leads into this tree.
native_pc = sed -e '/^\#/d' -e 's|@VERSION@|$(VERSION)|;s|@INCLUDEDIR@|$(1)|;s|@LIBDIR@|$(2)|' \
	lib/native/tickwire.pc.in

$(NATIVE_PC): lib/native/tickwire.pc.in mk/common.mk
	@mkdir -p $(@D)
	$(Q)$(call native_pc,$${pcfiledir}/../../../include,$${pcfiledir}/..) >$@
