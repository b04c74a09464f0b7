// SPDX-License-Identifier: MIT
/* The reader of ELF files, on small ones that are whole, cut short and damaged. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <elf.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../../tools/tickwire/binary.h"

struct image {
	Elf64_Ehdr file;
	Elf64_Phdr segments[3];
	Elf64_Dyn dynamic[2];
	Elf64_Shdr sections[2];
	char names[16];
};

static const struct image static_pie = {
	.file = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB },
		  .e_type = ET_DYN,
		  .e_machine = EM_X86_64,
		  .e_phoff = offsetof(struct image, segments),
		  .e_phentsize = sizeof(Elf64_Phdr),
		  .e_phnum = 3,
		  .e_shoff = offsetof(struct image, sections),
		  .e_shentsize = sizeof(Elf64_Shdr),
		  .e_shnum = 2 },
	.segments = { { .p_type = PT_LOAD },
		      { .p_type = PT_DYNAMIC, .p_offset = offsetof(struct image, dynamic) } },
	.dynamic = { { .d_tag = DT_FLAGS_1 } },
	.sections = { { .sh_offset = offsetof(struct image, names) }, { .sh_name = 1 } },
	.names = "\0.text",
};

static enum obstacle obstacle_in(const struct image *image, size_t bytes)
{
	int fd = memfd_create("image", 0);
	enum obstacle found;
	char path[32];

	assert_int_equal(write(fd, image, bytes), bytes);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	found = binary_obstacle(path);
	close(fd);
	return found;
}

static struct image go_program(void)
{
	struct image image = static_pie;

	memcpy(image.names + 1, ".go.buildinfo", sizeof(".go.buildinfo"));
	return image;
}

static void each_kind_is_known(void **state)
{
	struct image image = static_pie;

	(void)state;
	assert_int_equal(obstacle_in(&image, sizeof(image)), OBSTACLE_STATIC);
	image.dynamic[1].d_tag = DT_SONAME;
	assert_int_equal(obstacle_in(&image, sizeof(image)), OBSTACLE_NONE);
	image = static_pie;
	image.segments[2].p_type = PT_INTERP;
	assert_int_equal(obstacle_in(&image, sizeof(image)), OBSTACLE_NONE);
	image.file.e_ident[EI_CLASS] = ELFCLASS32;
	assert_int_equal(obstacle_in(&image, sizeof(image)), OBSTACLE_FOREIGN);
	image = go_program();
	assert_int_equal(obstacle_in(&image, sizeof(image)), OBSTACLE_GO);
	assert_int_equal(binary_obstacle("/"), OBSTACLE_NONE);
}

static void a_file_cut_short_is_judged_by_what_is_left(void **state)
{
	struct image image = go_program();

	(void)state;
	for (size_t bytes = 0; bytes < offsetof(struct image, names); bytes++)
		assert_int_equal(obstacle_in(&image, bytes), bytes < offsetof(struct image, dynamic)
								     ? OBSTACLE_NONE
								     : OBSTACLE_STATIC);
}

static void no_damage_makes_a_go_program_of_another(void **state)
{
	static const uint8_t fills[] = { 0, 1, 0x7f, 0x80, 0xff };

	(void)state;
	for (size_t width = 1; width <= 8; width *= 2) {
		for (size_t at = 0; at + width <= sizeof(struct image); at += width) {
			for (size_t i = 0; i < sizeof(fills); i++) {
				struct image image = static_pie;

				memset((char *)&image + at, fills[i], width);
				assert_int_not_equal(obstacle_in(&image, sizeof(image)),
						     OBSTACLE_GO);
			}
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_kind_is_known),
		cmocka_unit_test(a_file_cut_short_is_judged_by_what_is_left),
		cmocka_unit_test(no_damage_makes_a_go_program_of_another),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
