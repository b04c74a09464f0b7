# SPDX-License-Identifier: MIT
"""The benchmarks of `make bench`. __main__.py lists them."""
