/* SPDX-License-Identifier: MIT */
/* The parts of `tickwire doctor`. docs/doctor.md lists the findings. */
#ifndef TW_TOOLS_DOCTOR_H
#define TW_TOOLS_DOCTOR_H

#include <netinet/in.h>

#include "../json.h"
#include "../module.h"

enum health {
	HEALTH_OK,
	HEALTH_WARNING, /* acceleration works, but perhaps not as was meant */
	HEALTH_FAULT,
};

struct examination {
	json_object *findings;
	enum health worst;
	const char *check;	/* the one that is running */
	struct port_list ports; /* empty unless the module answers, and is of this version */
};

/* Both take text that is safe to print. `code` is for scripts, and never changes. */
void note_ok(struct examination *exam, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void note(struct examination *exam, enum health health, const char *code, const char *format, ...)
	__attribute__((format(printf, 4, 5)));
/* For the latest finding. */
void prescribe(struct examination *exam, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* The module, cards, versions, permissions, keeper and IOMMU. It fills in `ports`. */
void examine_host(struct examination *exam);
/* The links, and the routes: to the ports' own subnets, and to those peers. */
void examine_network(struct examination *exam, const struct in_addr *peers, size_t peer_count);

#endif
