// SPDX-License-Identifier: MIT
/* tickwire mirror: rebuilds the streams in a capture or on a port, and saves or decodes them. */
#include "mirror.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "../commands.h"

volatile sig_atomic_t mirror_stopping;

bool mirror_say(const char *format, ...)
{
	va_list values;

	va_start(values, format);
	flockfile(stderr);
	fputs(MIRROR_COMMAND ": ", stderr);
	vfprintf(stderr, format, values);
	fputc('\n', stderr);
	funlockfile(stderr);
	va_end(values);
	return false;
}

static void stop(int number)
{
	(void)number;
	mirror_stopping = 1;
}

static void catch_signals(const struct mirror_plan *plan)
{
	const struct sigaction action = { .sa_handler = stop, .sa_flags = SA_RESTART };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	/* Under nohup it stays ignored. */
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
	/* Neither may end the process while the files lack their last bytes. */
	if (plan->directory) {
		signal(SIGPIPE, SIG_IGN);
		signal(SIGXFSZ, SIG_IGN);
	}
}

static void remark(const char *what, uint64_t count, const char *advice)
{
	if (count)
		mirror_say("%s: %" PRIu64 "%s", what, count, advice);
}

static void report_totals(const struct mirror_job *job)
{
	const struct tw_mirror_counters *counters = &job->counters;

	mirror_say("frames: %" PRIu64 ", connections: %" PRIu64 ", stream bytes: %" PRIu64
		   ", early segments: %" PRIu64 ", duplicates: %" PRIu64 ", gaps: %" PRIu64
		   ", datagrams: %" PRIu64,
		   counters->frames, counters->connections, counters->bytes, counters->early,
		   counters->duplicates, counters->gaps, counters->datagrams);
	remark("frames that are neither TCP nor UDP", counters->ignored, "");
	remark("checksums left unfinished by offload", counters->unfinished_checksums,
	       " (accepted)");
	remark("messages", job->messages, "");
}

static void report_losses(const struct mirror_job *job)
{
	const struct tw_mirror_counters *counters = &job->counters;

	remark("bad checksums", counters->bad_checksums,
	       job->plan->settings.limits.keep_bad ? " (kept; --bad-checksums drop leaves them out)"
						   : " (dropped; --bad-checksums keep uses them)");
	remark("STEP frames of a type that has no template", job->passed, " (passed over)");
	if (job->joined > MOST_NOTICES)
		remark("streams joined without a SYN", job->joined, " (only the first are named)");
	if (job->forgotten > MOST_NOTICES)
		remark("streams forgotten as idle", job->forgotten, " (only the first are named)");
	remark("malformed frames", counters->malformed, " (dropped)");
	remark("IP fragments", counters->fragments, " (dropped)");
	remark("packets cut short", counters->cut_short, " (capture with a larger snap length)");
	remark("segments that fit nowhere in their stream", counters->strays, " (dropped)");
	remark("bytes from before the start of a joined stream", counters->before_start,
	       " (dropped; --join-ms waits for them)");
	remark("connections closed to make room", counters->evicted, " (raise --connections)");
	remark("segments dropped for want of memory", counters->no_memory, "");
}

static void report(const struct mirror_job *job)
{
	const struct mirror_plan *plan = job->plan;
	bool undecoded = plan->decoding.asked && !job->messages;

	if (!plan->decoding.asked || plan->port || undecoded)
		report_totals(job);
	report_losses(job);
	if (undecoded)
		mirror_say(
			"no message was decoded: check the filter, --templates, --step and --skip");
}

/* A signal may itself cut a message in two, and is the only way in which a port ends. */
static bool decoded_well(const struct mirror_job *job)
{
	const struct tw_mirror_counters *counters = &job->counters;

	if (mirror_stopping || !job->plan->decoding.asked)
		return true;
	return job->messages && !job->troubles && !counters->gaps && !counters->before_start &&
	       !counters->fragments && !counters->cut_short;
}

static bool run(const struct mirror_plan *plan)
{
	struct mirror_job job = { .plan = plan };
	bool good;

	catch_signals(plan);
	if (plan->card)
		good = mirror_from_card(&job);
	else
		good = plan->path ? mirror_from_file(&job) : mirror_from_port(&job);
	if (!job.streams)
		return false;
	good &= mirror_end(&job);
	report(&job);
	return good && !job.counters.no_memory && decoded_well(&job);
}

int command_mirror(int argc, char **argv)
{
	struct mirror_plan plan = { 0 };
	struct tw_fast_templates *templates = NULL;
	int status = mirror_read_options(argc, argv, &plan);

	if (!status && !plan.help && plan.decoding.asked)
		status = decoding_load(&plan.decoding, MIRROR_COMMAND, &templates);
	if (!status && !plan.help) {
		plan.settings.templates = templates;
		plan.settings.framing = plan.decoding.framing;
		status = run(&plan) ? EXIT_SUCCESS : EXIT_FAILURE;
	}
	if (templates)
		tw_fast_templates_free(templates);
	free(plan.filter);
	return status;
}
