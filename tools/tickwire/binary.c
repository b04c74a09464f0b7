// SPDX-License-Identifier: MIT
#include "binary.h"

#include <ctype.h>
#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "stack/mark.h"

/* Bounds on the work that a damaged file can cause. */
#define MOST_ENTRIES 4096
#define MOST_BYTES   (16 << 20)

static bool read_at(int fd, void *to, size_t bytes, uint64_t offset)
{
	return pread(fd, to, bytes, (off_t)offset) == (ssize_t)bytes;
}

static bool read_section(int fd, const Elf64_Ehdr *file, unsigned int index, Elf64_Shdr *section)
{
	return read_at(fd, section, sizeof(*section), file->e_shoff + index * sizeof(*section));
}

/* Go's linker has made this section since 1.13, and stripping keeps it. */
static bool is_go(int fd, const Elf64_Ehdr *file)
{
	static const char wanted[] = ".go.buildinfo";
	Elf64_Shdr names, section;
	char name[sizeof(wanted)];

	if (!read_section(fd, file, file->e_shstrndx, &names))
		return false;
	for (unsigned int i = 0; i < file->e_shnum && i < MOST_ENTRIES; i++)
		if (read_section(fd, file, i, &section) &&
		    read_at(fd, name, sizeof(name), names.sh_offset + section.sh_name) &&
		    !memcmp(name, wanted, sizeof(name)))
			return true;
	return false;
}

/* The dynamic loader has no interpreter either, but unlike a static PIE it has a name. */
static bool is_library(int fd, const Elf64_Phdr *dynamic)
{
	Elf64_Dyn entry;

	for (unsigned int i = 0; i < MOST_ENTRIES; i++) {
		if (!read_at(fd, &entry, sizeof(entry), dynamic->p_offset + i * sizeof(entry)) ||
		    entry.d_tag == DT_NULL)
			return false;
		if (entry.d_tag == DT_SONAME)
			return true;
	}
	return false;
}

static bool is_static(int fd, const Elf64_Ehdr *file)
{
	bool loads = false;
	Elf64_Phdr segment;

	if (file->e_phentsize != sizeof(segment) || file->e_phnum > MOST_ENTRIES)
		return false;
	for (unsigned int i = 0; i < file->e_phnum; i++) {
		if (!read_at(fd, &segment, sizeof(segment), file->e_phoff + i * sizeof(segment)) ||
		    segment.p_type == PT_INTERP ||
		    (segment.p_type == PT_DYNAMIC && is_library(fd, &segment)))
			return false;
		loads |= segment.p_type == PT_LOAD;
	}
	return loads;
}

static enum obstacle examine(int fd)
{
	Elf64_Ehdr file;

	if (!read_at(fd, &file, sizeof(file), 0) || memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 ||
	    (file.e_type != ET_EXEC && file.e_type != ET_DYN))
		return OBSTACLE_NONE;
	if (file.e_ident[EI_CLASS] != ELFCLASS64 || file.e_machine != EM_X86_64)
		return OBSTACLE_FOREIGN;
	/* First, since linking a Go program dynamically cures nothing. */
	if (is_go(fd, &file))
		return OBSTACLE_GO;
	return is_static(fd, &file) ? OBSTACLE_STATIC : OBSTACLE_NONE;
}

enum obstacle binary_obstacle(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	enum obstacle found;

	if (fd < 0)
		return OBSTACLE_NONE;
	found = examine(fd);
	close(fd);
	return found;
}

/* This command has the prefix once more, without a number. */
static long find_mark(const char *at, const char *end)
{
	while ((at = memmem(at, end - at, TW_MARK_PREFIX, strlen(TW_MARK_PREFIX)))) {
		at += strlen(TW_MARK_PREFIX);
		if (isdigit((unsigned char)*at))
			return strtol(at, NULL, 10);
	}
	return 0;
}

long binary_abi(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	char *bytes = fd < 0 ? NULL : calloc(1, MOST_BYTES + 1);
	ssize_t length = bytes ? pread(fd, bytes, MOST_BYTES, 0) : -1;
	long abi = length < 0 ? -1 : find_mark(bytes, bytes + length);

	free(bytes);
	if (fd >= 0)
		close(fd);
	return abi;
}
