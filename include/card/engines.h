/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * tickwire's own logic, which is no part of the vendor's card, is in BAR 1. That is a row of
 * blocks. Each begins with its engine's id, which starts with "TW". No process maps it.
 */
#ifndef TW_CARD_ENGINES_H
#define TW_CARD_ENGINES_H

#define TW_BAR_ENGINES	   1
#define TW_ENGINE_BYTES	   0x10000
#define TW_ENGINE_ID	   0x00
#define TW_ENGINE_REVISION 0x04

#endif
