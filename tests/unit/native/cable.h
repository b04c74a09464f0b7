/* SPDX-License-Identifier: MIT */
#ifndef TESTS_NATIVE_CABLE_H
#define TESTS_NATIVE_CABLE_H

#include "rig.h"

/* For a struct plug. */
extern const struct tickwire_device_ops cable_ops;

#endif
