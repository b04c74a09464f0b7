/* SPDX-License-Identifier: MIT */
/* Values of the card's identifying registers. */
#ifndef EXANIC_PCIE_IF_H
#define EXANIC_PCIE_IF_H

typedef enum {
	EXANIC_HW_X10_HPT = 7,
	EXANIC_HW_V5P = 8
} exanic_hardware_id_t;

typedef enum {
	EXANIC_FUNCTION_NIC = 0,
	EXANIC_FUNCTION_DEVKIT = 3
} exanic_function_id_t;

#endif
