// SPDX-License-Identifier: MIT
#include "pcapng.h"

#define SECTION_BLOCK	    0x0a0d0d0a
#define INTERFACE_BLOCK	    1
#define OLD_PACKET_BLOCK    2
#define SIMPLE_PACKET_BLOCK 3
#define PACKET_BLOCK	    6

/* Offsets in a block */
#define LENGTH	    4
#define BODY	    8
#define SNAP_LENGTH 12
#define OPTIONS	    16

/* Those beyond are left with their own link types. */
#define MOST_INTERFACES 64

static uint32_t number_at(const struct pcapng_editor *editor, int offset, int bytes)
{
	uint32_t number = 0;

	for (int at = 0; at < bytes; at++)
		number = number << 8 |
			 editor->head[offset + (editor->big_endian ? at : bytes - 1 - at)];
	return number;
}

static uint32_t block_type(const struct pcapng_editor *editor)
{
	return number_at(editor, 0, 4);
}

static bool is_unlike(const struct pcapng_editor *editor, uint32_t interface)
{
	return interface < MOST_INTERFACES && editor->unlike >> interface & 1;
}

static void take_head(struct pcapng_editor *editor)
{
	uint32_t type = block_type(editor);

	if (type == SECTION_BLOCK) {
		editor->in_section = true;
		editor->big_endian = editor->head[BODY] == 0x1a;
		editor->interfaces = editor->unlike = 0;
	} else if (type == INTERFACE_BLOCK) {
		editor->interfaces++;
		editor->has_link_type = true;
	} else if (type == PACKET_BLOCK || type == OLD_PACKET_BLOCK) {
		editor->mixed =
			is_unlike(editor, number_at(editor, BODY, type == PACKET_BLOCK ? 4 : 2));
	} else if (type == SIMPLE_PACKET_BLOCK) {
		editor->mixed = is_unlike(editor, 0);
	}
	editor->length = number_at(editor, LENGTH, 4);
	editor->off = !editor->in_section || editor->length < sizeof(editor->head);
}

static void edit_interface(struct pcapng_editor *editor, uint8_t *byte)
{
	uint32_t at = editor->at - BODY;

	if (editor->at >= SNAP_LENGTH) {
		*byte = 0; /* no limit: each packet has its own length anyway */
	} else if (at >= sizeof(editor->link_type) || editor->interfaces >= MOST_INTERFACES) {
		return;
	} else if (!editor->has_link_type) {
		editor->link_type[at] = *byte;
	} else if (*byte != editor->link_type[at]) {
		editor->unlike |= 1ull << editor->interfaces;
		*byte = editor->link_type[at];
	}
}

/* A block's start goes byte by byte, since a read may end anywhere in it. */
static void take_byte(struct pcapng_editor *editor, uint8_t *byte)
{
	if (editor->in_section && editor->at >= BODY && block_type(editor) == INTERFACE_BLOCK)
		edit_interface(editor, byte);
	if (editor->at < sizeof(editor->head))
		editor->head[editor->at] = *byte;
	if (++editor->at == sizeof(editor->head))
		take_head(editor);
}

size_t pcapng_edit(struct pcapng_editor *editor, uint8_t *data, size_t bytes)
{
	size_t done = 0;

	while (done < bytes && !editor->off && !editor->mixed) {
		if (editor->at < OPTIONS) {
			take_byte(editor, &data[done++]);
		} else {
			size_t rest = editor->length - editor->at;
			size_t step = rest < bytes - done ? rest : bytes - done;

			editor->at += step;
			done += step;
		}
		if (editor->at >= sizeof(editor->head) && editor->at == editor->length)
			editor->at = 0;
	}
	return editor->mixed ? done : bytes;
}
