# SPDX-License-Identifier: GPL-2.0-only
# Kbuild writes beside its sources, so each kernel builds in a directory of links to them.

KERNEL_SERIES := 6.1 6.12
# A build for the running kernel leaves a tickwire.mod.c here, which is no source.
KERNEL_SOURCES := $(filter-out %.mod.c,$(wildcard kernel/*.[ch] kernel/ulp/*.[ch])) kernel/Kbuild
KERNEL_INPUTS := $(KERNEL_SOURCES) $(wildcard include/uapi/*.h include/card/*.h) include/tickwire/nvme.h

PRODUCTS += $(KERNEL_SERIES:%=$(B)/modules/%/tickwire.ko)

DEBUG_MODULES := $(B)/modules/debug/tickwire.ko $(B)/modules/debug/nvme-tcp.ko
$(DEBUG_MODULES): emu/tickwire_vm/debug_kernel.config

# $(call kbuild,SERIES,DIRECTORY,ARGUMENTS). BTF is left out because it needs pahole.
kbuild = mkdir -p $(2)/kernel && ln -sfn $(CURDIR)/include $(2)/include && \
	find $(2)/kernel -xtype l -delete && \
	mkdir -p $(addprefix $(2)/,$(sort $(dir $(KERNEL_SOURCES)))) && \
	$(foreach file,$(KERNEL_SOURCES),ln -sf $(abspath $(file)) $(2)/$(file) &&) \
	linux=$$(emu/fetch kernel $(1)) && \
	$(MAKE) $(if $(V),,-s) -C "$$linux/build" M=$(abspath $(2))/kernel \
		CONFIG_DEBUG_INFO_BTF_MODULES= W=1 KCFLAGS=-Werror $(3) modules

$(B)/modules/%/tickwire.ko: $(KERNEL_INPUTS)
	$(call say,KBUILD,$@)
	+$(Q)$(call kbuild,$*,$(@D))
	$(Q)objcopy --strip-debug $(@D)/kernel/tickwire.ko $@.new && mv $@.new $@

# The build itself has W=1 and -Werror. sparse does not know the compiler's rdtsc.
SPARSE_FLAGS := -Wsparse-error -D__builtin_ia32_rdtsc=rdtsc

.PHONY: lint-kernel $(KERNEL_SERIES:%=lint-kernel-%)
lint-kernel: $(KERNEL_SERIES:%=lint-kernel-%)

$(KERNEL_SERIES:%=lint-kernel-%): lint-kernel-%: $(B)/modules/%/tickwire.ko
	$(call say,LINT,sparse on Linux $*)
	+$(Q)$(call kbuild,$*,$(<D),C=2 CF='$(SPARSE_FLAGS)')
