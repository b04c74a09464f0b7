/* SPDX-License-Identifier: MIT */
/* The names of the constants that socket calls take. */
#ifndef TW_TRACE_NAMES_H
#define TW_TRACE_NAMES_H

#include "trace/line.h"

extern const struct tw_name tw_families[];
extern const struct tw_name tw_types[];
extern const struct tw_name tw_socket_flags[];
extern const struct tw_name tw_message_flags[];
extern const struct tw_name tw_directions[];
extern const struct tw_name tw_levels[];
extern const struct tw_name tw_commands[];
extern const struct tw_name tw_requests[];
extern const struct tw_name tw_poll_events[];
extern const struct tw_name tw_epoll_events[];
extern const struct tw_name tw_epoll_operations[];

const struct tw_name *tw_options_at(int level);

#endif
