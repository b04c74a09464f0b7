// SPDX-License-Identifier: MIT
/* What `tickwire doctor` checks of the installation. A check that needs a failed one is left out.
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <libgen.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../binary.h"
#include "../launch.h"
#include "../stacks.h"
#include "card/registers.h"
#include "doctor.h"
#include "stack/map.h"

#define GROUP		 "tickwire"
#define KEEPER_PARAMETER "/sys/module/tickwire/parameters/keeper"
#define DRIVER		 "/sys/bus/pci/drivers/tickwire"
#define RELOAD		 "`rmmod tickwire && modprobe tickwire`"

struct line {
	char chars[PATH_MAX];
};

/* The first line of a file; empty if it cannot be read. */
static struct line read_line(const char *directory, const char *name)
{
	struct line line = { "" };
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s%s", directory, name);
	file = fopen(path, "re");
	if (!file)
		return line;
	if (!fgets(line.chars, sizeof(line.chars), file))
		*line.chars = 0;
	*strchrnul(line.chars, '\n') = 0;
	fclose(file);
	return line;
}

static void note_no_answer(struct examination *exam, int error)
{
	struct tw_diagnosis why = module_diagnose(error);

	exam->check = "module";
	note(exam, HEALTH_FAULT, "no_answer", "it cannot be asked: %s", why.cause);
	prescribe(exam, "%s.", why.cure);
}

static bool check_module(struct examination *exam, uint32_t *abi)
{
	int error = ask_abi(abi);

	exam->check = "module";
	if (!error) {
		note_ok(exam, "it is loaded");
	} else if (error == -ENOENT) {
		note(exam, HEALTH_FAULT, "not_loaded", "the kernel module is not loaded");
		prescribe(exam, "Run `modprobe tickwire` as root. If that finds none, install this "
				"kernel's headers and run `dkms autoinstall`.");
	} else {
		note_no_answer(exam, error);
	}
	return !error;
}

static void check_binding(struct examination *exam, const char *device, bool loaded)
{
	const char *address = strrchr(device, '/') + 1;
	char path[PATH_MAX], driver[PATH_MAX] = "";

	snprintf(path, sizeof(path), "%s/driver", device);
	if (readlink(path, driver, sizeof(driver) - 1) > 0 &&
	    strcmp(basename(driver), "tickwire") != 0) {
		note(exam, HEALTH_FAULT, "other_driver", "%s is bound to the driver %s",
		     TEXT(address), TEXT(basename(driver)));
		prescribe(
			exam,
			"Unload that driver and blacklist it in /etc/modprobe.d, and run `echo %s "
			">" DRIVER "/bind`.",
			TEXT(address));
	} else if (*driver || !loaded) {
		note_ok(exam, "%s is %s", TEXT(address), *driver ? "bound to tickwire" : "present");
	} else {
		note(exam, HEALTH_FAULT, "unbound", "%s has no driver", TEXT(address));
		prescribe(exam, "Run `echo %s >" DRIVER "/bind`. If that fails, dmesg says why.",
			  TEXT(address));
	}
}

static void check_cards(struct examination *exam, bool loaded)
{
	glob_t devices = { 0 };
	bool any = false;

	exam->check = "card";
	glob("/sys/bus/pci/devices/*", 0, NULL, &devices);
	for (size_t i = 0; i < devices.gl_pathc; i++) {
		const char *device = devices.gl_pathv[i];

		if (strtoul(read_line(device, "/vendor").chars, NULL, 16) != TW_PCI_VENDOR ||
		    strtoul(read_line(device, "/device").chars, NULL, 16) != TW_PCI_DEVICE)
			continue;
		check_binding(exam, device, loaded);
		any = true;
	}
	globfree(&devices);
	if (any)
		return;
	note(exam, HEALTH_FAULT, "no_card", "the PCI bus has no Nexus SmartNIC+ V5P (%04x:%04x)",
	     TW_PCI_VENDOR, TW_PCI_DEVICE);
	prescribe(exam, "Check its seating and power, and run `echo 1 >/sys/bus/pci/rescan`. "
			"Without a card, tickwire-vm has an emulated one.");
}

/* The module judges a file that cannot be read, when it is used. */
static bool check_version(struct examination *exam, const char *what, const char *path, long abi,
			  uint32_t module_abi)
{
	if (abi < 0 || abi == module_abi)
		return true;
	note(exam, HEALTH_FAULT, "mismatch",
	     "the %s %s has interface %ld, and the loaded module %u", what, TEXT(path), abi,
	     module_abi);
	prescribe(exam,
		  "Install all of tickwire from one build, and reload the module: " RELOAD ".");
	return false;
}

static bool check_versions(struct examination *exam, uint32_t abi, const char *keeper)
{
	char self[PATH_MAX] = "", library[LIBRARY_PATH_BYTES];
	long own = binary_abi("/proc/self/exe"), keepers = binary_abi(keeper);
	bool agree;

	exam->check = "versions";
	if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
		snprintf(self, sizeof(self), "tickwire");
	agree = check_version(exam, "command", self, own < 0 ? TW_ABI : own, abi);
	/* One that has no mark may be a wrapper, and the trial will tell. */
	if (keepers)
		agree &= check_version(exam, "keeper", keeper, keepers, abi);
	if (!place_of_library(STACK_LIBRARY, library) || access(library, R_OK)) {
		note(exam, HEALTH_FAULT, "no_library", "%s cannot be read: %s", TEXT(library),
		     strerror(errno));
		prescribe(exam, "Install tickwire's libraries, and unset EXASOCK_PATH.");
	} else if (check_version(exam, "library", library, binary_abi(library), abi) && agree) {
		note_ok(exam, "nothing differs from the module's interface, %u", abi);
	}
	return agree;
}

static bool is_listed(const struct group *group, const char *user)
{
	for (char **member = group->gr_mem; *member; member++)
		if (!strcmp(*member, user))
			return true;
	return false;
}

/* Whether the device's owner and mode let this process in, so that something else keeps it out. */
static bool mode_allows(const struct stat *device)
{
	bool member = getegid() == device->st_gid || group_member(device->st_gid);
	mode_t needed = (S_IROTH | S_IWOTH) << (geteuid() == device->st_uid ? 6 : member ? 3 : 0);

	return (device->st_mode & needed) == needed;
}

static void prescribe_access(struct examination *exam, const struct stat *device)
{
	const struct passwd *user = getpwuid(geteuid());
	const struct group *group = device->st_gid ? getgrgid(device->st_gid) : NULL;
	const char *name = user ? user->pw_name : "USER";

	if (mode_allows(device))
		prescribe(exam, "Have the container, service or security module allow the device.");
	else if (!group || (device->st_mode & 0060) != 0060)
		prescribe(exam,
			  "As root, install the udev rule or run `groupadd -f -r " GROUP
			  "; chgrp " GROUP " " TW_DEVICE "; chmod 660 " TW_DEVICE
			  "`, and then `usermod -aG " GROUP " %s`. Members are as good as root.",
			  SHELL_WORD(name));
	else if (is_listed(group, name))
		prescribe(exam, "Log in again: this session began before the user joined group %s.",
			  TEXT(group->gr_name));
	else
		prescribe(exam,
			  "As root, run `usermod -aG %s %s`, and then log in again. Members are as "
			  "good as root.",
			  SHELL_WORD(group->gr_name), SHELL_WORD(name));
}

static bool check_permissions(struct examination *exam)
{
	struct stat device;
	int fd;

	exam->check = "permissions";
	if (stat(TW_DEVICE, &device) || !S_ISCHR(device.st_mode)) {
		note(exam, HEALTH_FAULT, "no_device", "there is no device " TW_DEVICE);
		prescribe(exam, "Give it to this container, or reload the module: " RELOAD ".");
		return false;
	}
	fd = open(TW_DEVICE, O_RDWR | O_CLOEXEC);
	if (fd < 0) {
		note(exam, HEALTH_FAULT, "no_access", "this user may not open " TW_DEVICE ": %s",
		     strerror(errno));
		prescribe_access(exam, &device);
		return false;
	}
	close(fd);
	if (device.st_mode & (S_IROTH | S_IWOTH)) {
		note(exam, HEALTH_WARNING, "open_to_all",
		     "every user may open " TW_DEVICE ", which is as good as root");
		prescribe(exam,
			  "Run `chmod o= " TW_DEVICE "`, and grant the group " GROUP " instead.");
	} else {
		note_ok(exam, "this user may open " TW_DEVICE);
	}
	return true;
}

static void check_stack(const struct stack_entry *entry, void *exam)
{
	const struct tw_stack *stack;

	if (!entry->pid || entry->keeper_pid || tw_stack_inspect(entry->id, &stack))
		return;
	if (tw_stack_dead(stack)) {
		note(exam, HEALTH_WARNING, "keeper_died",
		     "that of %s (pid %u) has died, which left its sockets to Linux",
		     TEXT(entry->program), entry->pid);
		prescribe(exam, "Restart that program.");
	}
	tw_stack_unmap(stack);
}

static int try_stack(void)
{
	struct tw_stack *stack;
	int error = tw_stack_create(&stack);

	if (!error)
		tw_stack_unmap(stack);
	return error;
}

/* Root runs it outside any container, so it may lie where this process cannot look. */
static void check_keeper(struct examination *exam, const char *keeper, bool can_try)
{
	struct stat file = { 0 };
	bool hidden = stat(keeper, &file) && errno == EACCES;
	bool found = *keeper == '/' && (hidden || (S_ISREG(file.st_mode) && (file.st_mode & 0111)));
	int error;

	exam->check = "keeper";
	if (can_try)
		visit_stacks(check_stack, exam);
	error = can_try ? try_stack() : 0;
	if (!found && (!can_try || error == -ECHILD)) {
		note(exam, HEALTH_FAULT, "no_keeper", "'%s' is not the full path of a program",
		     TEXT(keeper));
		prescribe(exam, "Write that of tickwire-keeper to " KEEPER_PARAMETER ".");
		return;
	}
	if (file.st_uid || (file.st_mode & S_IWOTH) || (file.st_gid && (file.st_mode & S_IWGRP))) {
		note(exam, HEALTH_WARNING, "keeper_writable",
		     "%s starts as root, but others can change it", TEXT(keeper));
		prescribe(exam, "Install a copy that only root can write, and name that "
				"in " KEEPER_PARAMETER ".");
	}
	if (!can_try)
		return;
	if (error) {
		note(exam, HEALTH_FAULT, "no_stack", "%s", tw_stack_diagnose(error).cause);
		prescribe(exam, "%s.", tw_stack_diagnose(error).cure);
	} else {
		note_ok(exam, "%s has started for a trial stack", TEXT(keeper));
	}
}

static void check_iommu(struct examination *exam)
{
	exam->check = "iommu";
	for (size_t i = 0; i < exam->ports.count; i++) {
		const struct facts *port = &exam->ports.port[i];

		if (i && port->number[TW_ATTR_CARD] == port[-1].number[TW_ATTR_CARD])
			continue;
		if (port->number[TW_ATTR_HAS_IOMMU]) {
			note_ok(exam, "one confines the DMA of %s", TEXT(port->bus));
			continue;
		}
		note(exam, HEALTH_WARNING, "no_iommu",
		     "none confines %s, so whoever may open " TW_DEVICE " can write any memory",
		     TEXT(port->bus));
		prescribe(exam, "Turn on VT-d or AMD-Vi in the firmware, and boot with "
				"intel_iommu=on on Intel, and without iommu=pt.");
	}
}

static void find_ports(struct examination *exam)
{
	bool well_so_far = exam->worst < HEALTH_FAULT;
	int error = list_ports(&exam->ports);

	if (error && error != -EPROTO) /* which check_versions() reports */
		note_no_answer(exam, error);
	if (error || exam->ports.count || !well_so_far)
		return;
	note(exam, HEALTH_FAULT, "other_namespace", "no port is in this network namespace");
	prescribe(exam, "Run in the ports' namespace, or move one here with `ip link set PORT "
			"netns NAME`.");
}

void examine_host(struct examination *exam)
{
	struct line keeper = read_line("", KEEPER_PARAMETER);
	uint32_t abi = 0;
	bool loaded = check_module(exam, &abi), can_try;

	check_cards(exam, loaded);
	if (!loaded)
		return;
	find_ports(exam);
	can_try = check_versions(exam, abi, keeper.chars);
	can_try &= check_permissions(exam);
	check_keeper(exam, keeper.chars, can_try && exam->ports.count);
	check_iommu(exam);
}
