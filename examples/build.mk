# SPDX-License-Identifier: MIT

EXAMPLES := $(patsubst %.c,$(B)/%,$(wildcard examples/*.c))
PRODUCTS += $(EXAMPLES)

$(EXAMPLES): $(B)/%: $(B)/obj/%.o
	$(link)
