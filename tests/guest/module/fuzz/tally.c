// SPDX-License-Identifier: MIT
/* How many calls of each kind were made and succeeded, with access to the device and without. */
#include <stdatomic.h>

#include "fuzz.h"

#define ROWS 256
/* Linux's own numbers start here, and must never reach a program. */
#define FIRST_INTERNAL_ERRNO 512

/* By the address of the name, which is the same in every process. */
static struct row {
	_Atomic(const char *) name;
	atomic_ulong made[2], succeeded[2];
} * rows;

void start_tally(void)
{
	rows = mmap(NULL, ROWS * sizeof(*rows), READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(rows != MAP_FAILED);
}

static struct row *row_of(const char *name)
{
	for (size_t i = (uintptr_t)name;; i++) {
		struct row *row = &rows[i % ROWS];
		const char *found = NULL;

		if (atomic_compare_exchange_strong(&row->name, &found, name) || found == name)
			return row;
	}
}

long tally(const char *name, long result)
{
	struct row *row = row_of(name);

	if (result < 0 && errno >= FIRST_INTERNAL_ERRNO)
		fail(name, __FILE__, __LINE__);
	row->made[has_access]++;
	row->succeeded[has_access] += result >= 0;
	return result;
}

void print_tally(void)
{
	for (const struct row *row = rows; row < rows + ROWS; row++)
		for (int access = 0; access < 2; access++)
			if (row->made[access])
				printf("%s %s %lu of %lu\n", access ? "owner" : "stranger",
				       row->name, row->succeeded[access], row->made[access]);
}
