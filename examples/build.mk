# SPDX-License-Identifier: MIT

EXAMPLES := $(patsubst %.c,$(B)/%,$(wildcard examples/*.c))
PRODUCTS += $(EXAMPLES)

# An example takes from the archives only what it calls.
$(B)/examples/feed-order: LINK_LIBS := -lexpat
$(EXAMPLES): $(B)/%: $(B)/obj/%.o $(FEED_ARCHIVE) $(RAW_ARCHIVE) $(EXANIC_ARCHIVE)
	$(link)
$(B)/examples/native-echo: $(NATIVE_ARCHIVE)

PRODUCTS += $(B)/examples/nvme-read

$(B)/examples/nvme-read: LINK_LIBS := -luring
$(B)/examples/nvme-read: $(call objects,$(wildcard examples/nvme-read/*.c))
	$(link)

PROXIES := $(addprefix $(B)/examples/,balancer transparent-proxy udp-forwarder)
PRODUCTS += $(PROXIES)

$(B)/examples/balancer: $(call objects,examples/proxies/backends.c examples/proxies/relay.c)
$(B)/examples/transparent-proxy: $(call objects,examples/proxies/relay.c)
$(PROXIES): private LINK_LIBS = $(NATIVE_ARCHIVE) -pthread
$(PROXIES): $(B)/examples/%: $(B)/obj/examples/proxies/%.o $(NATIVE_ARCHIVE) \
		$(call objects,examples/proxies/host.c examples/proxies/program.c)
	$(link)
