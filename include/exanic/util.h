/* SPDX-License-Identifier: MIT */
/* Programs include this for calls on a handle, all of which exanic.h declares. */
#ifndef EXANIC_UTIL_H
#define EXANIC_UTIL_H

#include "exanic.h"

#endif
