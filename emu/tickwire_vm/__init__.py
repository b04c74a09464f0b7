# SPDX-License-Identifier: MIT
"""Boots a Linux guest that has the emulated card. docs/emulator.md is the manual."""
