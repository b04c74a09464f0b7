// SPDX-License-Identifier: GPL-2.0-only
/* How much of the stacks, and of a port's rings and rules, one user can have. */
#include <linux/moduleparam.h>

#include "quota.h"

static unsigned int tw_quota = 75;

static int tw_quota_set(const char *text, const struct kernel_param *parameter)
{
	return param_set_uint_minmax(text, parameter, 0, 100);
}

static const struct kernel_param_ops tw_quota_ops = { .set = tw_quota_set, .get = param_get_uint };
module_param_cb(quota, &tw_quota_ops, &tw_quota, 0644);
MODULE_PARM_DESC(quota,
		 "The percentage of stacks, rings and rules that a user other than root gets");

/* Whether a user who has `held` of `total` may take one more. */
bool tw_quota_has_room(kuid_t user, unsigned int held, unsigned int total)
{
	return uid_eq(user, GLOBAL_ROOT_UID) || held < total * READ_ONCE(tw_quota) / 100;
}
