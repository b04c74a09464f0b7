# SPDX-License-Identifier: MIT
"""Made-up market data for the far end of a cable. It shares no code with what it tests."""
