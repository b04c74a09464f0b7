# SPDX-License-Identifier: MIT
# The plain C parts of the emulator. emu/fetch compiles them into QEMU; here they are only tested.

UNIT_SOURCES_card := $(wildcard emu/card/*.c emu/card/*/*.c emu/logic/*.c emu/cable/*.c emu/probe/*.c)
