// SPDX-License-Identifier: MIT
#include "logic/catalog.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#define REVISION_1_BYTES (offsetof(struct tw_logic, reset) + sizeof(void (*)(void)))

const struct tw_logic logic_none = { .abi = TW_LOGIC_ABI };

static const struct {
	const char *name;
	const struct tw_logic *logic;
} built_in[] = {
	{ "none", &logic_none },
	{ "trigger", &logic_trigger },
	{ "stac-t0", &logic_stac_t0 },
	{ "price-rule", &logic_price_rule },
};

#define BUILT_IN_COUNT (sizeof(built_in) / sizeof(built_in[0]))

static const char *flaw_of(const struct tw_logic *defined)
{
	if (!defined)
		return "does not export tickwire_logic: include <tickwire/logic.h> and define "
		       "`const struct tw_logic tickwire_logic`";
	if (defined->abi.magic != TW_LOGIC_MAGIC || defined->abi.bytes < REVISION_1_BYTES)
		return "has a tickwire_logic that lacks `.abi = TW_LOGIC_ABI`: add that and rebuild";
	if (defined->abi.revision > TW_LOGIC_REVISION || defined->abi.bytes > sizeof(*defined))
		return "was built for a later tickwire: rebuild it with this one's <tickwire/logic.h>";
	if (defined->abi.bytes > REVISION_1_BYTES && defined->feed && !defined->clock)
		return "has a `feed` hook but no `clock`: add one, if only to return false";
	return NULL;
}

bool logic_import(const char *name, const struct tw_logic *defined, struct tw_logic *logic,
		  char *error, size_t error_bytes)
{
	const char *flaw = flaw_of(defined);

	if (flaw) {
		snprintf(error, error_bytes, "%s %s", name, flaw);
		return false;
	}
	memset(logic, 0, sizeof(*logic));
	memcpy(logic, defined, defined->abi.bytes);
	return true;
}

/* A good object stays loaded for the life of the process. */
static bool load(const char *name, struct tw_logic *logic, char *error, size_t error_bytes)
{
	char path[PATH_MAX];
	void *object;

	/* Without a slash dlopen() would search the library path, not the current directory. */
	snprintf(path, sizeof(path), "%s%s", strchr(name, '/') ? "" : "./", name);
	object = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	if (!object) {
		snprintf(error, error_bytes,
			 "cannot load logic: %s: build it with `cc -shared -fPIC`, and link it "
			 "with all that it calls",
			 dlerror());
		return false;
	}
	if (logic_import(name, dlsym(object, "tickwire_logic"), logic, error, error_bytes))
		return true;
	dlclose(object);
	return false;
}

bool logic_find(const char *name, struct tw_logic *logic, char *error, size_t error_bytes)
{
	size_t used;

	if (strchr(name, '/') || strstr(name, ".so"))
		return load(name, logic, error, error_bytes);
	for (size_t at = 0; at < BUILT_IN_COUNT; at++)
		if (strcmp(name, built_in[at].name) == 0)
			return logic_import(name, built_in[at].logic, logic, error, error_bytes);
	used = snprintf(error, error_bytes,
			"no logic is called '%s'; give a FILE.so or one of:", name);
	for (size_t at = 0; at < BUILT_IN_COUNT && used < error_bytes; at++)
		used += snprintf(error + used, error_bytes - used, " %s", built_in[at].name);
	return false;
}
