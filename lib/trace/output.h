/* SPDX-License-Identifier: MIT */
/* Where the trace goes. */
#ifndef TW_TRACE_OUTPUT_H
#define TW_TRACE_OUTPUT_H

#include <stddef.h>

/*
 * "DESCRIPTOR:DEVICE:INODE:PATH", from `tickwire run`. Device and inode identify the file, since
 * the program may close the descriptor and use its number again. Stderr's path is empty.
 */
#define TW_TRACE_VARIABLE "TICKWIRE_TRACE"

/* Raises no signal and leaves errno alone. The line is lost if the file is out of reach. */
void tw_trace_write(const char *line, size_t bytes);

#endif
