/* SPDX-License-Identifier: MIT */
/* The parts of `tickwire mirror`. Those that return false have said why. */
#ifndef TW_TOOLS_MIRROR_H
#define TW_TOOLS_MIRROR_H

#include <pcap/pcap.h>
#include <signal.h>
#include <tickwire/feed.h>

#include "../decoding/decoding.h"
#include "../moment.h"

#define MIRROR_COMMAND "tickwire mirror"
#define MOST_NOTICES   20 /* of each kind; the rest are only counted */

struct mirror_plan {
	const char *path, *port; /* one of them */
	char *filter;
	const char *directory;
	bool overwrite, labelled, help;
	uint64_t buffer_bytes;
	struct decoding decoding;
	struct tw_feed_settings settings;
	bool card;
	struct tw_feed_subscription rule;
};

struct mirror_job {
	const struct mirror_plan *plan;
	struct output *output;	    /* if there is decoding */
	struct stream_files *files; /* if there is --out */
	struct mirror_streams *streams;
	uint64_t messages, troubles;
	uint64_t joined, forgotten; /* decoded streams with no SYN, and those closed as idle */
	bool failed;		    /* results are being lost, so there is no use in going on */
	uint64_t passed;	    /* STEP frames of a type that has no template */
	struct tw_mirror_counters counters; /* once the input has ended */
};

/* Set by SIGINT, SIGTERM and SIGHUP. */
extern volatile sig_atomic_t mirror_stopping;

/* arguments.c. Returns 0 or an exit status. */
int mirror_read_options(int argc, char **argv, struct mirror_plan *plan);

/* mirror.c */
bool mirror_say(const char *format, ...) __attribute__((format(printf, 1, 2))); /* false */

/* events.c. Begin only once the input is open, so that a mistake in it touches no file. */
bool mirror_begin(struct mirror_job *job);
void mirror_event(void *job, const struct tw_feed_event *event);
/* Writes out all that is buffered. */
void mirror_flush(struct mirror_job *job);
bool mirror_end(struct mirror_job *job);

/* The inputs. Each returns whether it came to a good end. */
bool mirror_from_file(struct mirror_job *job);
bool mirror_from_port(struct mirror_job *job);
bool mirror_from_card(struct mirror_job *job);

/* pcap.c: what files and ports share */

struct capture {
	struct mirror_job *job;
	pcap_t *pcap;
	struct tw_feed *feed;
	struct bpf_program filter;
	int link_type;
};

/* Checks the link type, compiles the filter and sets it on a port, and begins the job. */
bool capture_begin(struct capture *capture, const char *name);
void capture_frame(struct capture *capture, const uint8_t *frame, size_t bytes, uint64_t now);
/* Delivers what waits behind holes, and closes the handle. */
void capture_end(struct capture *capture);

#endif
