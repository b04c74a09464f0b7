/* SPDX-License-Identifier: MIT */
/* Programs include this for calls on a handle, all of which exanic.h declares. */
#ifndef EXANIC_CONFIG_H
#define EXANIC_CONFIG_H

#include "exanic.h"

#endif
