/* SPDX-License-Identifier: MIT */
/* Using the module through include/uapi alone, with no library. */
#ifndef HAND_H
#define HAND_H

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "uapi/arena.h"
#include "uapi/board.h"
#include "uapi/control.h"
#include "uapi/raw.h"
#include "uapi/socket.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PAGE	     TW_PAGE_BYTES
#define READ_WRITE   (PROT_READ | PROT_WRITE)

/* The cable that the tests use, and its two ends. */
#define PORT 1
#define OURS "10.10.1.51"
#define PEER "10.10.1.101"

/* Users, each with a group of the same number. The tests grant the device to OWNER's group. */
#define OWNER	 65534
#define STRANGER 65533

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __FILE__, __LINE__))

struct stack {
	int device;
	char *base;
	struct tw_arena *arena;
};

_Noreturn void fail(const char *text, const char *file, int line);

/* Gives up root for good. */
void become(uid_t user, gid_t group);
/* Until act_as(0). The group is OWNER's, so the device can be opened. */
void act_as(uid_t user);

struct sockaddr_in name_of(const char *address, int port);
int open_card(void);

/* Returns a descriptor of a new stack, or -1. */
int create_stack(void);
/* Maps all but the card's regions. */
struct stack map_stack(int device);
struct stack new_stack(void);
struct tw_shared_socket *slot_of(const struct stack *stack, uint32_t slot);
int call(const struct stack *stack, unsigned int op, struct tw_call arguments);
int adopt(const struct stack *stack, int fd, enum tw_adopt_op op, uint32_t slot, int to_port);

/*
 * The main() of a keeper that never touches the card, whatever is in the arena. It ends with the
 * process that called new_stack(), or soon after dismiss_keeper().
 */
int keep(void);
void dismiss_keeper(const struct stack *stack);

#endif
