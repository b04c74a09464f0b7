# SPDX-License-Identifier: GPL-2.0-only
# Debian's own nvme-tcp with our hooks, for each guest kernel. It is optional: if the source cannot
# be had or the hooks do not fit it, the rule says why, makes nothing and succeeds.

NVME_TCP_SOURCES := $(wildcard kernel/nvme-tcp/*.c)
NVME_TCP_INPUTS := $(wildcard kernel/nvme-tcp/* kernel/ulp/*.h kernel/*.h include/card/*.h \
	include/tickwire/nvme.h)

PRODUCTS += $(KERNEL_SERIES:%=$(B)/modules/%/nvme-tcp.ko)

# $(call nvme_tcp_kbuild,SERIES,ARGUMENTS). A warning in Debian's own file is not ours to mend.
nvme_tcp_kbuild = $(MAKE) $(if $(V),,-s) -C "$$(emu/fetch kernel $(1))/build" \
	M=$(abspath $(B))/modules/$(1)/nvme-tcp/kernel/nvme-tcp \
	CONFIG_DEBUG_INFO_BTF_MODULES= W=1 KCFLAGS=-Werror CFLAGS_tcp.o=-Wno-error $(2)

# After tickwire.ko, so that a kernel that cannot be fetched is an error and not a reason to skip.
$(B)/modules/%/nvme-tcp.ko: $(NVME_TCP_INPUTS) | $(B)/modules/%/tickwire.ko
	$(call say,KBUILD,$@)
	$(Q)rm -f $@
	+$(Q)source=$$(emu/fetch nvme-source $*) || { \
		echo "nvme-tcp.ko is skipped, so Linux $* keeps the stock one, with no offload" >&2; \
		exit 0; }; \
	kernel/nvme-tcp/prepare $(@D)/nvme-tcp "$$(emu/fetch kernel $*)/build" "$$source" || \
		exit $$(($$? != 3)); \
	$(call nvme_tcp_kbuild,$*,modules) && \
	objcopy --strip-debug $(@D)/nvme-tcp/kernel/nvme-tcp/nvme-tcp.ko $@.new && mv $@.new $@

.PHONY: $(KERNEL_SERIES:%=lint-nvme-tcp-%)
lint-kernel: $(KERNEL_SERIES:%=lint-nvme-tcp-%)

$(KERNEL_SERIES:%=lint-nvme-tcp-%): lint-nvme-tcp-%: $(B)/modules/%/nvme-tcp.ko
	$(call say,LINT,sparse on nvme-tcp for Linux $*)
	+$(Q)[ ! -e $< ] || \
		$(call nvme_tcp_kbuild,$*,C=2 CF='$(SPARSE_FLAGS)' $(notdir $(NVME_TCP_SOURCES:.c=.o)))
