/* SPDX-License-Identifier: MIT */
/*
 * Joins pairs of connections. Bytes go from where they lie in one's receive buffer to the other's
 * send buffer, and those that find no room stay put. So the relay has no buffer of its own, and a
 * slow reader closes the sender's window.
 */
#ifndef RELAY_H
#define RELAY_H

#include "program.h"

/* A connection, and the bytes that come from it. Its events carry its address as `user`. */
struct side {
	tickwire_stream stream;
	struct pair *pair;
	bool whole;  /* its FIN has come */
	bool ended;  /* and has been passed on */
	bool listed; /* among the relay's sources */
};

struct pair {
	struct side client;
	struct side server;
	bool joined; /* the server has answered. Until then the client's bytes wait. */
	bool over;
	bool broken;
};

struct relay {
	struct tickwire_context *context;
	/* Gets each pair whose streams have been closed. */
	void (*release)(struct pair *pair);

	unsigned int source_count, over_count;
	struct side *sources[2 * BATCH];
	struct pair *over[BATCH];
};

/* Takes the argument of --buffer. */
void relay_limit_buffers(struct tickwire_options *options, const char *bytes);

/* `client` may be 0, for none. Dial with `&pair->server` as the user. */
void relay_begin(struct relay *relay, struct pair *pair, tickwire_stream client);
/* Resets a pair that no event of this poll can be for, and releases it. */
void relay_abandon(struct relay *relay, struct pair *pair);

/* Give it up to BATCH events, and then run it. */
void relay_note(struct relay *relay, const struct tickwire_event *event);
void relay_run(struct relay *relay);

#endif
