/* SPDX-License-Identifier: MIT */
/* libpcap refuses a pcapng file whose interfaces differ, so they are made alike on the way to it.
 */
#ifndef TW_TOOLS_MIRROR_PCAPNG_H
#define TW_TOOLS_MIRROR_PCAPNG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts as zeros. */
struct pcapng_editor {
	uint8_t head[12];     /* of the current block: its type, its length and one more word */
	uint32_t at, length;  /* in that block, and of it */
	uint8_t link_type[2]; /* of the file's first interface */
	uint64_t interfaces;  /* in this section */
	uint64_t unlike;      /* a bit for each of them that has another link type */
	bool in_section, has_link_type, big_endian;
	bool off;   /* it is no pcapng, or is damaged, which is for libpcap to say */
	bool mixed; /* a packet has come from an unlike interface */
};

/* Edits the file's next bytes. Returns how many may be used: fewer once `mixed` is set. */
size_t pcapng_edit(struct pcapng_editor *editor, uint8_t *data, size_t bytes);

#endif
