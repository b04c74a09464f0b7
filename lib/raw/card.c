// SPDX-License-Identifier: MIT
/* Opening a card by name; its windows, registers and clock. */
#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "raw/internal.h"
#include "uapi/clock.h"
#include "uapi/control.h"

#define CARD_PREFIX "exanic"

int tw_raw_ask(const struct tw_raw_card *card, unsigned long command, void *request)
{
	int result = ioctl(card->fd, command, request);

	return result < 0 ? -errno : result;
}

int tw_raw_map(int fd, enum tw_raw_region region, size_t bytes, void **where)
{
	int protection = PROT_READ | (region >= TW_RAW_REGION_REGISTERS ? PROT_WRITE : 0);
	void *start;

	if (!bytes)
		return 0;
	start = mmap(*where, bytes, protection, MAP_SHARED | (*where ? MAP_FIXED : 0), fd,
		     (off_t)TW_RAW_MAP(region));
	if (start == MAP_FAILED) {
		int error = errno;

		return tw_raw_fail(error, "cannot map the card: %s. Check `ulimit -v` and `-l`",
				   strerror(error));
	}
	*where = start;
	/* One fault fills a mapping. Reading user logic might disturb it, so those are left. */
	if (region == TW_RAW_REGION_LOAN)
		*(volatile uint32_t *)start = 0;
	else if (region <= TW_RAW_REGION_REGISTERS)
		(void)*(volatile uint32_t *)start;
	return 0;
}

/* Returns what follows the number, or NULL if there is no small one. */
static const char *read_number(const char *text, uint32_t *number)
{
	char *end;

	if (!isdigit((unsigned char)*text))
		return NULL;
	*number = strtoul(text, &end, 10);
	return end - text > 4 ? NULL : end;
}

/* "exanicN" or "exanicN:P" */
static bool read_card_name(const char *name, struct tw_raw_name *which)
{
	if (strncmp(name, CARD_PREFIX, strlen(CARD_PREFIX)) != 0)
		return false;
	name = read_number(name + strlen(CARD_PREFIX), &which->card);
	if (name && *name == ':')
		name = read_number(name + 1, &which->port);
	return name && !*name;
}

static const char *open_trouble(int error)
{
	switch (error) {
	case ENOENT:
		return "there is no " TW_DEVICE ". Load the driver with `modprobe tickwire`";
	case EACCES:
	case EPERM:
		return "no permission for " TW_DEVICE ". Run as root, or have root grant access";
	case ENOTTY:
		return "the loaded driver is older than this program. Load a newer tickwire.ko";
	case ENODEV:
		return "no such card or interface. Cards count from exanic0, and `ip link` lists "
		       "interfaces";
	case EMEDIUMTYPE:
		return "that interface is not a port of a card. Name one whose driver is tickwire";
	default:
		return strerror(error);
	}
}

/* Returns the card's descriptor. */
static int open_by_name(const char *name, uint32_t *port)
{
	struct tw_raw_name which = { 0 };
	bool by_interface = !read_card_name(name, &which);
	int device, fd;

	*port = which.port;
	if (by_interface) {
		if (!*name || strlen(name) >= sizeof(which.interface))
			return -ENODEV;
		memcpy(which.interface, name, strlen(name) + 1);
	}
	device = open(TW_DEVICE, O_RDWR | O_CLOEXEC);
	if (device < 0)
		return -errno;
	fd = ioctl(device, TW_RAW_IOC_OPEN, &which);
	if (fd < 0)
		fd = -errno;
	close(device);
	if (by_interface)
		*port = which.port;
	return fd;
}

static int set_up(struct tw_raw_card *card, unsigned int port)
{
	const struct tw_raw_card_facts *facts = &card->facts;
	int error = tw_raw_ask(card, TW_RAW_IOC_CARD, &card->facts);

	if (!error && port >= facts->ports)
		error = -ECHRNG;
	if (error)
		return tw_raw_fail_port(card, port, -error, "start");
	error = tw_raw_map(card->fd, TW_RAW_REGION_STATE, TW_PAGE_BYTES, &card->state);
	if (!error)
		error = tw_raw_map(card->fd, TW_RAW_REGION_REGISTERS, facts->register_bytes,
				   &card->registers);
	if (!error)
		error = tw_raw_map(card->fd, TW_RAW_REGION_LOGIC_MEMORY, facts->logic_memory_bytes,
				   &card->logic_memory);
	if (!error)
		error = tw_raw_map(card->fd, TW_RAW_REGION_EXTRA_MEMORY, facts->extra_memory_bytes,
				   &card->extra_memory);
	return error;
}

int tw_raw_open(const char *name, struct tw_raw_card **result)
{
	struct tw_raw_card *card;
	uint32_t port;
	int fd, error;

	if (!name)
		return tw_raw_fail(EINVAL, "no name was given. Name a card, such as exanic0");
	fd = open_by_name(name, &port);
	if (fd < 0)
		return tw_raw_fail(-fd, "cannot open \"%.40s\": %s", name, open_trouble(-fd));
	card = calloc(1, sizeof(*card));
	if (!card) {
		close(fd);
		return tw_raw_fail(ENOMEM, "cannot open \"%.40s\": out of memory", name);
	}
	card->fd = fd;
	card->holders = 1;
	error = set_up(card, port);
	if (error) {
		tw_raw_close(card);
		return error;
	}
	*result = card;
	return (int)port;
}

struct tw_raw_card *tw_raw_hold(struct tw_raw_card *card)
{
	__atomic_add_fetch(&card->holders, 1, __ATOMIC_RELAXED);
	return card;
}

static void unmap(void *start, size_t bytes)
{
	if (start)
		munmap(start, bytes);
}

void tw_raw_close(struct tw_raw_card *card)
{
	if (!card || __atomic_sub_fetch(&card->holders, 1, __ATOMIC_ACQ_REL))
		return;
	unmap(card->state, TW_PAGE_BYTES);
	unmap(card->registers, card->facts.register_bytes);
	unmap(card->logic_memory, card->facts.logic_memory_bytes);
	unmap(card->extra_memory, card->facts.extra_memory_bytes);
	close(card->fd);
	free(card);
}

void tw_raw_describe(const struct tw_raw_card *card, struct tw_raw_card_info *info)
{
	*info = (struct tw_raw_card_info){
		.number = card->facts.number,
		.ports = card->facts.ports,
		.tick_rate = card->facts.tick_rate,
		.abilities = card->facts.abilities,
		.board_kind = *tw_raw_register(card, TW_REG_BOARD_KIND),
		.image_kind = *tw_raw_register(card, TW_REG_IMAGE_KIND),
	};
}

int tw_raw_port_facts(const struct tw_raw_card *card, unsigned int port,
		      struct tw_raw_port_facts *facts)
{
	int error;

	*facts = (struct tw_raw_port_facts){ .port = port };
	error = tw_raw_ask(card, TW_RAW_IOC_PORT, facts);
	return error ? tw_raw_fail_port(card, port, -error, "work") : 0;
}

int tw_raw_describe_port(const struct tw_raw_card *card, unsigned int port,
			 struct tw_raw_port_info *info)
{
	struct tw_raw_port_facts facts;
	int error = tw_raw_port_facts(card, port, &facts);

	if (error)
		return error;
	*info = (struct tw_raw_port_info){
		.up = facts.up,
		.has_ate = facts.has_ate,
		.tx_bytes = facts.tx_lendable,
		.extra_rings = facts.extra_rings,
		.ip_rules = facts.rules[TW_RULE_IP],
		.mac_rules = facts.rules[TW_RULE_MAC],
	};
	memcpy(info->interface, facts.interface, sizeof(info->interface));
	memcpy(info->mac, facts.mac, sizeof(info->mac));
	return 0;
}

ssize_t tw_raw_window(const struct tw_raw_card *card, enum tw_raw_window window, void **start)
{
	const struct tw_raw_card_facts *facts = &card->facts;
	const struct {
		void *start;
		size_t bytes;
	} windows[] = {
		[TW_RAW_CARD_REGISTERS] = { card->registers, facts->register_bytes },
		[TW_RAW_LOGIC_REGISTERS] = { (uint8_t *)card->registers + facts->logic_registers_at,
					     facts->logic_register_bytes },
		[TW_RAW_LOGIC_MEMORY] = { card->logic_memory, facts->logic_memory_bytes },
		[TW_RAW_LOGIC_EXTRA_MEMORY] = { card->extra_memory, facts->extra_memory_bytes },
	};

	if ((size_t)window >= TW_COUNT(windows))
		return tw_raw_fail(EINVAL, "there is no window %d. Use enum tw_raw_window", window);
	if (!windows[window].bytes)
		return tw_raw_fail(ENXIO,
				   "the firmware of exanic%u has no such window for user logic. "
				   "Load a build that has one",
				   facts->number);
	*start = windows[window].start;
	return (ssize_t)windows[window].bytes;
}

static int check_register(const struct tw_raw_card *card, uint32_t offset)
{
	if (offset % sizeof(uint32_t) == 0 && offset < card->facts.register_bytes)
		return 0;
	return tw_raw_fail(EINVAL, "no register lies at byte %#x. Give a multiple of 4 below %#x",
			   offset, card->facts.register_bytes);
}

int tw_raw_read_register(const struct tw_raw_card *card, uint32_t offset, uint32_t *value)
{
	int error = check_register(card, offset);

	if (!error)
		*value = *tw_raw_register(card, offset);
	return error;
}

int tw_raw_write_register(struct tw_raw_card *card, uint32_t offset, uint32_t value)
{
	int error = check_register(card, offset);

	if (!error) {
		/* It may tell the card about what has just been written to its memory. */
		tw_fence_combined();
		*tw_raw_register(card, offset) = value;
	}
	return error;
}

/* The driver counts the wraps of a clock that has only 32 bits. */
static uint64_t narrow_clock(const struct tw_raw_card *card)
{
	struct tw_raw_card_facts facts = card->facts;

	tw_raw_ask(card, TW_RAW_IOC_CARD, &facts);
	return tw_ticks_widen(facts.recent_ticks, *tw_raw_register(card, TW_REG_TICK_LO));
}

uint64_t tw_raw_clock(const struct tw_raw_card *card)
{
	uint32_t high, low;

	if (!(card->facts.abilities & TW_ABILITY_CLOCK_64))
		return narrow_clock(card);
	high = *tw_raw_register(card, TW_REG_TICK_HI);
	low = *tw_raw_register(card, TW_REG_TICK_LO);
	/* If the low half has wrapped meanwhile, a small one belongs with the later high half. */
	if (low <= INT32_MAX)
		high = *tw_raw_register(card, TW_REG_TICK_HI);
	return (uint64_t)high << 32 | low;
}

uint64_t tw_raw_widen(const struct tw_raw_card *card, uint32_t tick)
{
	return tw_ticks_widen(tw_raw_clock(card), tick);
}

int64_t tw_raw_nanoseconds(const struct tw_raw_card *card, int64_t ticks)
{
	uint64_t ns = tw_ticks_to_ns(ticks < 0 ? -(uint64_t)ticks : (uint64_t)ticks,
				     card->facts.tick_rate);

	return (int64_t)(ticks < 0 ? -ns : ns);
}
