// SPDX-License-Identifier: MIT
/* Owners that die, ports that stop, cards that go, and what the module refuses. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kit.h"
#include "uapi/control.h"
#include "uapi/raw.h"

#define NOBODY 65534

/* Runs `take` in a child that has opened the card for itself, and then leaves it stopped. */
static pid_t start_owner(void (*take)(void))
{
	pid_t child = fork();
	int status;

	if (!child) {
		EQUAL(tw_raw_open("tw1", &card), PORT);
		take();
		raise(SIGSTOP);
	}
	EQUAL(waitpid(child, &status, WUNTRACED), child);
	CHECK(WIFSTOPPED(status));
	return child;
}

static void kill_owner(pid_t child)
{
	EQUAL(kill(child, SIGKILL), 0);
	EQUAL(waitpid(child, NULL, 0), child);
}

static void take_everything(void)
{
	struct tw_raw_rx *rx;

	open_tx(port_info.tx_bytes);
	open_quiet_rx(1);
	for (unsigned int ring = 2; ring <= port_info.extra_rings; ring++)
		EQUAL(tw_raw_rx_open(card, PORT, TW_RAW_UNUSED_RING, &rx), ring);
}

/* Frames are still arriving in its ring as it dies: an IOMMU would report a late write. */
CASE(death_of_an_owner)
{
	struct frame slow = plain_frame(1514, 0), frame = plain_frame(60, 1), got;
	pid_t owner = start_owner(take_everything);
	struct tw_raw_rx *rx = open_rx(TW_RAW_MAIN_RING), *extra;
	struct tw_raw_tx *tx;

	REFUSED(tw_raw_tx_open(card, PORT, 0, &tx), -ENOSPC, "stop another sender");
	REFUSED(tw_raw_rx_open(card, PORT, TW_RAW_UNUSED_RING, &extra), -ENOSPC, "Release one");
	ask("set slot-by-slot true");
	ask("set slot-delay-ns 100000000");
	far_end_sends(&slow);
	kill_owner(owner);
	ask("set slot-by-slot false");
	far_end_sends(&frame);
	while (AWAIT(tw_raw_receive(rx, got.data, sizeof(got.data), NULL)) != 64 ||
	       is_stray(got.data))
		;
	EQUAL(memcmp(got.data, frame.data, frame.bytes), 0);
	take_everything();
}

static void take_a_rule(void)
{
	open_quiet_rx(1);
}

static void take_the_hash(void)
{
	EQUAL(tw_raw_start_hashing(card, PORT, 1, TW_RAW_HASH_BOTH), 1);
}

/* What an owner steered ends with it, although the ring goes on for another reader. */
CASE(death_beside_a_reader)
{
	struct tw_raw_rx *main_rx = open_rx(TW_RAW_MAIN_RING), *rx = open_rx(1);
	const struct frame frames[] = { plain_frame(60, 0), udp_frame(1, 2) };

	for (int i = 0; i < 2; i++) {
		pid_t owner = start_owner(i ? take_the_hash : take_a_rule);

		far_end_sends(&frames[i]);
		arrives(rx, &frames[i]);
		kill_owner(owner);
		far_end_sends(&frames[i]);
		arrives(main_rx, &frames[i]);
	}
}

CASE(port_restart)
{
	struct tw_raw_rx *rx = open_rx(TW_RAW_MAIN_RING), *asleep = open_rx(TW_RAW_MAIN_RING);
	struct frame frame = plain_frame(200, 0), udp = udp_frame(1, 2), got;
	struct tw_raw_rx *extra = open_rx(1), *no_rx;
	struct tw_raw_tx *tx = open_tx(0), *no_tx;
	uint32_t slot;

	EQUAL(tw_raw_add_ip_rule(extra, &(struct tw_raw_ip_rule){ .source_port = htons(1) }), 0);
	far_end_sends(&frame);
	slot = arrives(rx, &frame).slot;
	shell("ip link set tw1 down");
	for (int i = 0; i < 2; i++)
		EQUAL(tw_raw_receive(rx, got.data, sizeof(got.data), NULL), -ENETDOWN);
	REFUSED(tw_raw_send(tx, frame.data, frame.bytes, 0), -ENETDOWN, "ip link set");
	REFUSED(tw_raw_rx_open(card, PORT, 0, &no_rx), -ENETDOWN, "ip link set");
	REFUSED(tw_raw_tx_open(card, PORT, 0, &no_tx), -ENETDOWN, "ip link set");
	shell("ip link set tw1 up");
	CHECK(!tw_raw_slot_intact(rx, slot));
	EQUAL(tw_raw_receive(rx, got.data, sizeof(got.data), NULL), -EOVERFLOW);
	EQUAL(tw_raw_receive(asleep, got.data, sizeof(got.data), NULL), -EOVERFLOW);
	EQUAL(tw_raw_receive(extra, got.data, sizeof(got.data), NULL), -EOVERFLOW);
	far_end_sends(&frame);
	arrives(rx, &frame);
	arrives(asleep, &frame);
	far_end_sends(&udp);
	arrives(extra, &udp);
	EQUAL(tw_raw_send(tx, frame.data, frame.bytes, 0), 0);
	far_end_gets(&frame);
}

/* What is left of the old card must not touch the new one, which is the same device. */
CASE(card_removal)
{
	struct tw_raw_rx *rx = open_quiet_rx(1), *fresh;
	struct frame frame = plain_frame(60, 0), got;
	struct tw_raw_card *old = card;
	struct tw_raw_tx *tx = open_tx(0);
	void *place, *memory;

	EQUAL(tw_raw_start_hashing(card, 0, 2, TW_RAW_HASH_BOTH), 2);
	CHECK(tw_raw_window(card, TW_RAW_LOGIC_MEMORY, &memory) > 0);
	*(volatile uint32_t *)memory = 1;
	EQUAL(tw_raw_begin(tx, frame.bytes, &place), 0);
	ask("unbind");
	EQUAL(read_register(TW_REG_BOARD_KIND), UINT32_MAX);
	EQUAL(*(volatile uint32_t *)memory, UINT32_MAX);
	memcpy(place, frame.data, frame.bytes);
	EQUAL(tw_raw_end(tx, frame.bytes), 0);
	REFUSED(tw_raw_send(tx, frame.data, frame.bytes, 0), -ENODEV, "removed");
	EQUAL(tw_raw_receive(rx, got.data, sizeof(got.data), NULL), -ENETDOWN);
	REFUSED(tw_raw_rx_open(card, PORT, 2, &fresh), -ENODEV, "removed");

	ask("bind");
	EQUAL(tw_raw_open("exanic0:1", &card), PORT);
	fresh = open_quiet_rx(1);
	tw_raw_close(old);
	tw_raw_rx_close(rx);
	tw_raw_tx_close(tx);
	far_end_sends(&frame);
	arrives(fresh, &frame);
}

CASE(permission)
{
	struct frame frame = plain_frame(60, 0);
	struct tw_raw_card *other;

	EQUAL(setuid(NOBODY), 0);
	REFUSED(tw_raw_open("tw1", &other), -EACCES, "Run as root");
	/* A card that is open already goes on working. */
	EQUAL(tw_raw_send(open_tx(0), frame.data, frame.bytes, 0), 0);
	far_end_gets(&frame);
}

CASE(another_namespace)
{
	struct tw_raw_card *other;
	struct tw_raw_rx *rx;

	EQUAL(unshare(CLONE_NEWNET), 0);
	REFUSED(tw_raw_open("tw1", &other), -ENODEV, "no such card or interface");
	REFUSED(tw_raw_rx_open(card, PORT, 0, &rx), -EXDEV, "namespace");
}

static int error_of(int fd, unsigned long command, void *request)
{
	return ioctl(fd, command, request) < 0 ? errno : 0;
}

static int map_error(int fd, int region, size_t bytes, int protection)
{
	void *start = mmap(NULL, bytes, protection, MAP_SHARED, fd, (off_t)TW_RAW_MAP(region));

	return start == MAP_FAILED ? errno : 0;
}

/* Requests that the library would never make. */
CASE(bad_requests)
{
	int device = open(TW_DEVICE, O_RDWR), fd, ring, loan;
	struct tw_raw_name name = { 0 };
	struct tw_raw_rx *rx;

	REFUSED(tw_raw_rx_open(card, PORT, port_info.extra_rings + 1, &rx), -EINVAL, "no ring");
	REFUSED(tw_raw_rx_open(card, PORT, INT32_MIN, &rx), -EINVAL, "no ring");
	EQUAL(error_of(open(TW_DEVICE, O_RDONLY), TW_RAW_IOC_OPEN, &name), EACCES);
	fd = ioctl(device, TW_RAW_IOC_OPEN, &name);
	memset(name.interface, 'x', sizeof(name.interface));
	EQUAL(error_of(device, TW_RAW_IOC_OPEN, &name), EINVAL);
	EQUAL(error_of(device, TW_RAW_IOC_OPEN, NULL), EFAULT);
	EQUAL(error_of(fd, TW_RAW_IOC_RING, NULL), EFAULT);
	EQUAL(error_of(fd, TW_RAW_IOC_PORT, &(struct tw_raw_port_facts){ .port = ~0U }), ECHRNG);
	EQUAL(error_of(fd, TW_RAW_IOC_LOAN, &(struct tw_raw_loan_request){ .bytes = 0 }), EINVAL);
	EQUAL(error_of(fd, TW_RAW_IOC_LOAN, &(struct tw_raw_loan_request){ .bytes = ~0U }), ENOSPC);

	ring = ioctl(fd, TW_RAW_IOC_RING, &(struct tw_raw_ring_request){ .ring = 1 });
	loan = ioctl(fd, TW_RAW_IOC_LOAN, &(struct tw_raw_loan_request){ .bytes = 1 });
	EQUAL(error_of(ring, TW_RAW_IOC_PORT, &(struct tw_raw_port_facts){ 0 }), ENOTTY);
	for (uint32_t number = 0; number < 600; number += 2)
		EQUAL(error_of(fd, TW_RAW_IOC_ADD_RULE,
			       &(struct tw_raw_rule_request){ .number = number }),
		      EINVAL);
	EQUAL(error_of(fd, TW_RAW_IOC_ADD_RULE,
		       &(struct tw_raw_rule_request){ .class = 2, .number = 1 }),
	      EINVAL);
	EQUAL(error_of(fd, TW_RAW_IOC_REMOVE_RULE, &(struct tw_raw_rule_request){ .class = 2 }),
	      ENOENT);

	EQUAL(map_error(ring, TW_RAW_REGION_RING, 4096, PROT_READ), 0);
	EQUAL(map_error(ring, TW_RAW_REGION_RING, 4096, PROT_WRITE), EACCES);
	EQUAL(map_error(ring, TW_RAW_REGION_RING, (2 << 20) + 1, PROT_READ), EINVAL);
	EQUAL(map_error(ring, TW_RAW_REGION_REGISTERS, 4096, PROT_READ), EINVAL);
	EQUAL(map_error(loan, TW_RAW_REGION_LOAN, 4096, PROT_WRITE), 0);
	EQUAL(map_error(loan, TW_RAW_REGION_LOAN, 4097, PROT_WRITE), EINVAL);
	EQUAL(map_error(fd, TW_RAW_REGION_STATE, 4096, PROT_WRITE), EACCES);
	EQUAL(map_error(fd, TW_RAW_REGION_DONE, 4096, PROT_WRITE), EACCES);
	EQUAL(map_error(fd, TW_RAW_REGIONS, 4096, PROT_READ), EINVAL);
	EQUAL(map_error(fd, -1, 4096, PROT_READ), EINVAL);
}
