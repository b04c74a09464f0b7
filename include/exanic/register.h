/* SPDX-License-Identifier: MIT */
/* Programs include this for calls on a handle, all of which exanic.h declares. */
#ifndef EXANIC_REGISTER_H
#define EXANIC_REGISTER_H

#include "exanic.h"

#endif
