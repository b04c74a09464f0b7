/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TW_QUOTA_H
#define TW_QUOTA_H

#include <linux/uidgid.h>

bool tw_quota_has_room(kuid_t user, unsigned int held, unsigned int total);

#endif
