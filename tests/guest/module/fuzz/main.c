// SPDX-License-Identifier: MIT
/*
 * `module-fuzz SEED SECONDS PORT`, as root. It uses PORTS ports from that one, and plays whole
 * rounds until the time is up. With no argument it is its stacks' keeper.
 *
 * A round has fresh stacks, and processes that share them: two of OWNER's, and one of STRANGER's,
 * who cannot open the device and has only been handed sockets. In half of the rounds root
 * captures the port. The seed decides every thread's draws, but not how the threads interleave.
 */
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>

#include "fuzz.h"

#define PROCESSES 3
#define THREADS	  2
#define MOVES	  300 /* of a thread in a round */
#define NUDGE_NS  20000000

struct stack stacks[STACKS];
bool has_access;
int first_port;

static const struct move *const tables[] = { ioctl_moves, socket_moves,	 option_moves, call_moves,
					     arena_moves, mapping_moves, netlink_moves };
static pthread_barrier_t prepared;

/* Each move has its weight's chance of being the last one chosen. */
static void make_a_move(void)
{
	const struct move *chosen = tables[0];
	unsigned int total = 0;

	for (size_t i = 0; i < COUNT(tables); i++)
		for (const struct move *move = tables[i]; move->weight; move++)
			if (below(total += move->weight) < move->weight)
				chosen = move;
	chosen->make();
}

static void on_nudge(int signal)
{
	(void)signal;
}

/* Signals end the calls that would block for ever. */
static void start_nudging(void)
{
	const struct itimerspec period = { { 0, NUDGE_NS }, { 0, NUDGE_NS } };
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM };
	timer_t timer;

	event._sigev_un._tid = gettid();
	CHECK(!sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_nudge }, NULL));
	CHECK(!timer_create(CLOCK_MONOTONIC, &event, &timer) &&
	      !timer_settime(timer, 0, &period, NULL));
}

static void *run_thread(void *seed)
{
	seed_draws(*(uint64_t *)seed);
	prepare_mappings();
	prepare_netlink();
	start_nudging();
	pthread_barrier_wait(&prepared);
	for (int i = 0; i < MOVES; i++) {
		make_a_move();
		if (has_access && one_in(40 * MOVES))
			dismiss_keeper(some_stack());
		if (one_in(20 * MOVES))
			raise(SIGKILL);
	}
	return NULL;
}

static void lose_access(void)
{
	has_access = false;
	close_all(DEVICE);
	close_all(CARD);
	for (int i = 0; i < STACKS; i++) {
		CHECK(mmap(stacks[i].base, TW_MAP_BYTES, PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
		close(stacks[i].device);
	}
}

static _Noreturn void run_process(uid_t user, uint64_t seed)
{
	pthread_t threads[THREADS];
	uint64_t seeds[THREADS];

	if (user == STRANGER)
		lose_access();
	become(user, user);
	CHECK(!pthread_barrier_init(&prepared, NULL, THREADS));
	for (int i = 0; i < THREADS; i++) {
		seeds[i] = seed + i;
		CHECK(!pthread_create(&threads[i], NULL, run_thread, &seeds[i]));
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	_exit(0);
}

/* Listeners that share a port get their stacks rings of their own. */
static void share_a_port(const struct stack *stack)
{
	struct sockaddr_in name = name_of(OURS, first_port);
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);

	setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){ 1 }, sizeof(int));
	if (!bind(fd, (struct sockaddr *)&name, sizeof(name)) && !listen(fd, 4))
		adopt(stack, fd, TW_ADOPT_LISTEN, SLOTS + 1, 0);
}

static void await_children(void)
{
	int status;

	while (wait(&status) > 0)
		CHECK(!status || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
}

static _Noreturn void run_round(uint64_t seed)
{
	bool sharing;

	seed_draws(seed);
	sharing = !one_in(4);
	act_as(OWNER);
	has_access = true;
	empty_pool();
	prepare_capture();
	for (int i = 0; i < STACKS; i++) {
		stacks[i] = new_stack();
		if (sharing)
			share_a_port(&stacks[i]);
	}
	pool(CARD, open_card());
	pool(EPOLL, epoll_create1(0));
	for (int i = 0; i < 12; i++)
		open_socket(STREAM + i % 3, some_stack());
	for (int i = 0; i < PROCESSES; i++) {
		uint64_t own_seed = draw();
		pid_t child = fork();

		CHECK(child >= 0);
		if (!child)
			run_process(i ? OWNER : STRANGER, own_seed);
	}
	for (int kind = 0; kind < KINDS; kind++)
		close_all(kind);
	/* Only now, so that it finds loans to recall, and ends with stacks still there. */
	if (one_in(2)) {
		act_as(0);
		begin_capture();
	}
	await_children();
	_exit(0);
}

int main(int argc, char **argv)
{
	unsigned long seed, rounds = 0;
	time_t end;

	if (argc == 1)
		return keep();
	if (argc != 4) {
		fputs("usage: module-fuzz SEED SECONDS PORT\n", stderr);
		return 2;
	}
	seed = strtoul(argv[1], NULL, 10);
	end = time(NULL) + strtol(argv[2], NULL, 10);
	first_port = (int)strtol(argv[3], NULL, 10);
	printf("seed %lu\n", seed);
	fflush(stdout);
	start_tally();
	do {
		pid_t leader = fork();
		int status;

		if (!leader)
			run_round(seed << 32 | rounds);
		CHECK(waitpid(leader, &status, 0) > 0 && !status);
		rounds++;
	} while (time(NULL) < end);
	printf("rounds %lu\n", rounds);
	print_tally();
	return 0;
}
