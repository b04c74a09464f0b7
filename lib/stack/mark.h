/* SPDX-License-Identifier: MIT */
/* Each file with the stack's code in it has this string, for `tickwire doctor` to find. */
#ifndef TW_STACK_MARK_H
#define TW_STACK_MARK_H

#define TW_MARK_PREFIX	    "tickwire-abi="
#define TW_MARK_OF(digits)  TW_MARK_PREFIX #digits
#define TW_ABI_MARK(number) TW_MARK_OF(number)

#endif
