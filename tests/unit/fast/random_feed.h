/* SPDX-License-Identifier: MIT */
/* Random templates, and random messages that fit them. */
#ifndef TESTS_UNIT_FAST_RANDOM_FEED_H
#define TESTS_UNIT_FAST_RANDOM_FEED_H

#include "rig.h"

struct random_feed;

struct random_feed *random_feed_create(uint64_t seed);
void random_feed_free(struct random_feed *feed);
const char *random_feed_xml(const struct random_feed *feed);
/* It lasts until the next call. */
struct tw_fast_message random_feed_message(struct random_feed *feed);
uint32_t random_feed_below(struct random_feed *feed, uint32_t bound);

#endif
