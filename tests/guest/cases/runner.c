// SPDX-License-Identifier: MIT
/*
 * Runs each case in a process of its own. socket_cases_peer.py PEER_IP runs on the other host.
 * Environment: CASES_TIMEOUT (seconds a case, default 40), CASES_PORT (as for the peer).
 */
#include "kit.h"

static struct entry *entries, **last = &entries;

void enter(struct entry *entry)
{
	*last = entry;
	last = &entry->next;
}

static int run(const struct entry *one, int seconds)
{
	siginfo_t end = { 0 };
	int late = 0;
	memset(sh, 0, sizeof *sh);
	sh->file = "";
	fflush(stdout);
	pid_t pid = fork();
	if (pid < 0) {
		printf("FAIL %s: fork: %s\n", one->name, strerror(errno));
		return 0;
	}
	if (!pid) {
		sigset_t none;
		sigemptyset(&none);
		sigprocmask(SIG_SETMASK, &none, NULL);
		signal(SIGPIPE, SIG_DFL);
		setpgid(0, 0);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		one->fn();
		sh->done = 1;
		exit(0);
	}
	setpgid(pid, pid);
	for (long limit = now_ms() + seconds * 1000L; !sh->failed; nap(10)) {
		if (waitid(P_PID, pid, &end, WEXITED | WNOHANG | WNOWAIT) || end.si_pid)
			break;
		if ((late = now_ms() > limit))
			break;
	}
	if (sh->failed)
		nap(200);    /* let it finish writing why */
	kill(-pid, SIGKILL); /* the case's own process group, with whatever it left behind */
	waitpid(pid, NULL, 0);
	if (sh->failed)
		printf("FAIL %s: %s\n", one->name, sh->why);
	else if (late)
		printf("FAIL %s: still running after %d s, near %s:%d\n", one->name, seconds,
		       sh->file, sh->line);
	else if (end.si_code != CLD_EXITED || end.si_status || !sh->done)
		printf("FAIL %s: ended with %s %d near %s:%d\n", one->name,
		       end.si_code == CLD_EXITED ? "status" : "signal", end.si_status, sh->file,
		       sh->line);
	else {
		printf("ok %s\n", one->name);
		return 1;
	}
	return 0;
}

static const struct entry *find(const char *name, int role)
{
	for (const struct entry *one = entries; one; one = one->next)
		if (!strcmp(name, one->name) && !!one->role == role)
			return one;
	fprintf(stderr, "cases: nothing is named %s\n", name);
	exit(2);
}

static void prepare(const char *program)
{
	if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
		snprintf(self, sizeof self, "%s", program);
	sh = mmap(NULL, sizeof *sh, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (sh == MAP_FAILED) {
		perror("cases: mmap");
		exit(2);
	}
	make_stream(stream, sizeof stream);
}

int main(int argc, char **argv)
{
	const char *limit = getenv("CASES_TIMEOUT");
	int seconds = limit && number(limit) > 0 ? number(limit) : 40, total = 0, passed = 0;

	prepare(argv[0]);
	if (argc >= 3 && !strcmp(argv[1], "--role")) {
		sh->done = -1;
		return find(argv[2], 1)->role(argv + 3);
	}
	if (argc < 3 || inet_pton(AF_INET, argv[1], &local_ip) != 1 ||
	    inet_pton(AF_INET, argv[2], &peer_ip) != 1 || local_ip.s_addr == peer_ip.s_addr) {
		fputs("usage: socket-cases LOCAL_IP PEER_IP [NAME...]\n", stderr);
		return 2;
	}
	signal(SIGCHLD, SIG_DFL);
	for (int a = 3; a < argc; a++, total++)
		passed += run(find(argv[a], 0), seconds);
	for (const struct entry *one = entries; one && argc == 3; one = one->next) {
		total += !!one->fn;
		passed += one->fn && run(one, seconds);
	}
	printf("%d passed, %d failed\n", passed, total - passed);
	return passed != total;
}
