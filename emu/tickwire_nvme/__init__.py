# SPDX-License-Identifier: MIT
"""A scripted NVMe/TCP target, for a far end. docs/system-tests.md is the manual."""
