/* SPDX-License-Identifier: MIT */
/*
 * Previous values. Messages are numbered, and an entry bears the number of the one that wrote it.
 * So a reset only notes the present number, and a message that fails can be undone from a journal
 * of the entries that it was first to write.
 */
#ifndef TW_FAST_DICTIONARY_H
#define TW_FAST_DICTIONARY_H

#include "internal.h"

/* An entry's state is one of these, or the type of the value that it holds. */
#define STATE_EMPTY	0xfe
#define STATE_UNDEFINED 0xff

/* Without it, a short stream could fill every entry with a template's longest initial value. */
#define MAX_STORED_BYTES (64u << 20)

struct entry {
	uint64_t written;
	union {
		uint64_t number;
		char text[SHORT_TEXT];
	};
	uint32_t bytes;
	int8_t exponent;
	uint8_t state;
	uint8_t side; /* which of its two stores has a long text; the journal's copy has the other
		       */
};

struct store {
	char *text;
	uint32_t room;
};

struct change {
	struct entry *entry;
	struct entry was;
};

struct dictionary {
	struct entry *entries;
	uint64_t now, cleared; /* numbers of messages */
	struct change *journal, *journal_end;
	struct store *stores; /* two for each entry, once any needs one */
	size_t stored_bytes;
	uint32_t count;
	uint32_t template_id; /* or TW_FAST_NONE */
	uint32_t template_id_was;
	uint64_t cleared_was;
};

int tw_fast_dictionary_init(struct dictionary *dictionary,
			    const struct tw_fast_templates *templates);
void tw_fast_dictionary_destroy(struct dictionary *dictionary);
void tw_fast_dictionary_undo(struct dictionary *dictionary);
const char *tw_fast_dictionary_cause(int status);
int tw_fast_dictionary_store(struct dictionary *dictionary, const struct entry *entry,
			     const char *text);

INLINE void dictionary_begin(struct dictionary *dictionary)
{
	dictionary->now++;
	dictionary->journal_end = dictionary->journal;
	dictionary->cleared_was = dictionary->cleared;
	dictionary->template_id_was = dictionary->template_id;
}

/* Between messages. */
INLINE void dictionary_reset(struct dictionary *dictionary)
{
	dictionary->cleared = dictionary->now + 1;
	dictionary->template_id = TW_FAST_NONE;
}

/* For the present message, before its first field. */
INLINE void dictionary_reset_fields(struct dictionary *dictionary)
{
	dictionary->cleared = dictionary->now;
}

INLINE uint8_t entry_state(const struct dictionary *dictionary, const struct entry *entry)
{
	return entry->written >= dictionary->cleared ? entry->state : STATE_UNDEFINED;
}

INLINE struct store *entry_store(const struct dictionary *dictionary, const struct entry *entry)
{
	return &dictionary->stores[2 * (entry - dictionary->entries) + entry->side];
}

INLINE const char *entry_text(const struct dictionary *dictionary, const struct entry *entry)
{
	return entry->bytes <= SHORT_TEXT ? entry->text : entry_store(dictionary, entry)->text;
}

INLINE void entry_set_state(struct dictionary *dictionary, struct entry *entry, uint8_t state)
{
	if (entry->written != dictionary->now) {
		*dictionary->journal_end++ = (struct change){ entry, *entry };
		entry->written = dictionary->now;
		entry->side ^= 1;
	}
	entry->state = state;
}

INLINE void entry_set_number(struct dictionary *dictionary, struct entry *entry, uint8_t type,
			     uint64_t number)
{
	entry_set_state(dictionary, entry, type);
	entry->number = number;
}

/* At least SHORT_TEXT bytes can be read at `text`. Fails with -ENOMEM or -EMSGSIZE. */
INLINE int entry_set_text(struct dictionary *dictionary, struct entry *entry, uint8_t type,
			  const char *text, uint32_t bytes)
{
	entry_set_state(dictionary, entry, type);
	entry->bytes = bytes;
	if (unlikely(bytes > SHORT_TEXT))
		return tw_fast_dictionary_store(dictionary, entry, text);
	memcpy(entry->text, text, SHORT_TEXT);
	return 0;
}

#endif
