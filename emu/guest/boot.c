// SPDX-License-Identifier: MIT
/* The guest's init. emu/tickwire_vm/initramfs.py makes the files that it starts from. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/random.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest.h"

#define NINE_P	 "trans=virtio,version=9p2000.L,msize=512000,access=any"
#define COMMANDS "/sys/fs/cgroup/commands"
#define CHANNEL	 "/dev/vport0p1"

static void make_directories(const char *path)
{
	char partial[PATH_MAX];

	for (const char *end = path; *end;) {
		end = strchrnul(end + 1, '/');
		snprintf(partial, sizeof(partial), "%.*s", (int)(end - path), path);
		mkdir(partial, 0755);
	}
}

static void mount_at(const char *path, const char *type, const char *source, const char *options)
{
	make_directories(path);
	if (mount(source, path, type, MS_NOATIME, options))
		die("init: cannot mount %s on %s", source, path);
}

/* Their names sort in the order of their dependencies. */
static void load_boot_modules(void)
{
	glob_t found;

	if (glob("/modules/*", 0, NULL, &found))
		die("init: the initramfs has no modules");
	for (size_t i = 0; i < found.gl_pathc; i++) {
		int fd = open(found.gl_pathv[i], O_RDONLY);

		if (fd < 0 || syscall(SYS_finit_module, fd, "", 0))
			die("init: cannot load %s", found.gl_pathv[i]);
		close(fd);
	}
	globfree(&found);
}

/* Without this, getrandom() blocks for seconds in a guest that has so little to draw on. */
static void seed_random(void)
{
	struct {
		int bits, size;
		char bytes[64];
	} seed = { .bits = 256, .size = 32 };
	int fd = open("/dev/urandom", O_WRONLY);

	if (fd < 0 || !read_file("/seed", seed.bytes, sizeof(seed.bytes)) ||
	    ioctl(fd, RNDADDENTROPY, &seed))
		die("init: cannot seed the random numbers");
	close(fd);
}

/* Init shares its root with the kernel's threads, so usermode helpers follow it there. */
static void switch_root(void)
{
	mount_at("/host", "9p", "host", NINE_P ",cache=loose,ro");
	make_directories("/work");
	mount_at("/new", "overlay", "overlay", "lowerdir=/host,upperdir=/upper,workdir=/work");
	if (chdir("/new") || mount(".", "/", NULL, MS_MOVE, NULL) || chroot(".") || chdir("/"))
		die("init: cannot switch to the host's files");
}

static void mount_kernel_file_systems(void)
{
	static const char *const links[][2] = {
		{ "/proc/self/fd", "/dev/fd" },
		{ "/proc/self/fd/0", "/dev/stdin" },
		{ "/proc/self/fd/1", "/dev/stdout" },
		{ "/proc/self/fd/2", "/dev/stderr" },
	};

	mount_at("/proc", "proc", "proc", NULL);
	mount_at("/sys", "sysfs", "sysfs", NULL);
	mount_at("/sys/kernel/debug", "debugfs", "debugfs", NULL);
	mount_at("/sys/fs/cgroup", "cgroup2", "cgroup2", "favordynmods");
	mount_at("/dev", "devtmpfs", "devtmpfs", NULL);
	mount_at("/dev/pts", "devpts", "devpts", NULL);
	mount_at("/dev/shm", "tmpfs", "tmpfs", NULL);
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		if (symlink(links[i][0], links[i][1]))
			die("init: cannot make %s", links[i][1]);
	make_directories(COMMANDS);
}

static void raise_loopback(void)
{
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &request))
		die("init: cannot bring up lo");
	close(fd);
}

/* The port appears some time after its driver has loaded. */
static int open_channel(void)
{
	int fd;

	while ((fd = open(CHANNEL, O_RDWR | O_CLOEXEC)) < 0) {
		if (errno != ENOENT && errno != ENXIO)
			die("init: cannot open " CHANNEL);
		usleep(2000);
	}
	return fd;
}

/* A control group holds daemons too, and leaves out the helpers that the kernel starts. */
static void enter_group(void)
{
	if (!write_file(COMMANDS "/cgroup.procs", "0"))
		die("cannot join " COMMANDS);
}

static void sweep_group(void)
{
	char events[128];

	while (read_file(COMMANDS "/cgroup.events", events, sizeof(events)) &&
	       strstr(events, "populated 1")) {
		write_file(COMMANDS "/cgroup.kill", "1");
		usleep(2000);
	}
	sync();
	/* Once the host has seen this on the console, it has seen all that came before. */
	write_file("/dev/kmsg", "<3>tickwire-vm: swept\n");
}

int boot_main(void)
{
	static const struct place guest = { enter_group, sweep_group, NULL, -1 };
	char shared[PATH_MAX];
	bool sharing = read_file("/shared", shared, sizeof(shared));

	mount_at("/dev", "devtmpfs", "devtmpfs", NULL);
	seed_random();
	load_boot_modules();
	switch_root();
	mount_kernel_file_systems();
	if (sharing)
		mount_at(shared, "9p", "shared", NINE_P ",cache=mmap");
	raise_loopback();
	agent_serve(open_channel(), &guest);
}
