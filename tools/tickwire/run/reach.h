/* SPDX-License-Identifier: MIT */
/* Whether a preloaded library will reach the program that a command names. */
#ifndef TW_TOOLS_REACH_H
#define TW_TOOLS_REACH_H

/* Finds the program as execvp() and the kernel will, and if it is out of reach, says why. */
void warn_if_unreachable(const char *command);

#endif
