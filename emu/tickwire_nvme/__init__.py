# SPDX-License-Identifier: MIT
"""A scripted NVMe/TCP target, for a far end. docs/emulator.md is the manual."""
