// SPDX-License-Identifier: MIT
#include "logic/catalog.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

const struct logic logic_none = { .interface = LOGIC_INTERFACE };

static const struct {
	const char *name;
	const struct logic *logic;
} built_in[] = {
	{ "none", &logic_none },
	{ "trigger", &logic_trigger },
};

#define BUILT_IN_COUNT (sizeof(built_in) / sizeof(built_in[0]))

/* A good object stays loaded for the life of the process. */
static const struct logic *load(const char *name, char *error, size_t error_bytes)
{
	const struct logic *logic;
	char path[PATH_MAX];
	void *object;

	/* Without a slash dlopen() would search the library path, not the current directory. */
	snprintf(path, sizeof(path), "%s%s", strchr(name, '/') ? "" : "./", name);
	object = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	if (!object) {
		snprintf(error, error_bytes, "cannot load logic: %s", dlerror());
		return NULL;
	}
	logic = dlsym(object, "tickwire_logic");
	if (logic && logic->interface == LOGIC_INTERFACE)
		return logic;
	snprintf(error, error_bytes, "%s does not define tickwire_logic for interface %d", name,
		 LOGIC_INTERFACE);
	dlclose(object);
	return NULL;
}

const struct logic *logic_find(const char *name, char *error, size_t error_bytes)
{
	size_t used;

	if (strchr(name, '/') || strstr(name, ".so"))
		return load(name, error, error_bytes);
	for (size_t at = 0; at < BUILT_IN_COUNT; at++)
		if (strcmp(name, built_in[at].name) == 0)
			return built_in[at].logic;
	used = snprintf(error, error_bytes,
			"no logic is called '%s'; give a FILE.so or one of:", name);
	for (size_t at = 0; at < BUILT_IN_COUNT && used < error_bytes; at++)
		used += snprintf(error + used, error_bytes - used, " %s", built_in[at].name);
	return NULL;
}
