# SPDX-License-Identifier: MIT

include lib/pure.mk
