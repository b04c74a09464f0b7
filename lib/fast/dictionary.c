/* SPDX-License-Identifier: MIT */
#include "dictionary.h"

int tw_fast_dictionary_init(struct dictionary *dictionary,
			    const struct tw_fast_templates *templates)
{
	/* One more, so that there is an entry for instructions that use none to point at. */
	*dictionary = (struct dictionary){ .count = templates->entry_count + 1 };
	dictionary->entries = calloc(dictionary->count, sizeof(struct entry));
	dictionary->journal = malloc((templates->most_writes + 1) * sizeof(struct change));
	dictionary_reset(dictionary);
	return dictionary->entries && dictionary->journal ? 0 : -ENOMEM;
}

void tw_fast_dictionary_destroy(struct dictionary *dictionary)
{
	for (uint32_t at = 0; dictionary->stores && at < 2 * dictionary->count; at++)
		free(dictionary->stores[at].text);
	free(dictionary->stores);
	free(dictionary->journal);
	free(dictionary->entries);
}

void tw_fast_dictionary_undo(struct dictionary *dictionary)
{
	for (struct change *change = dictionary->journal; change < dictionary->journal_end;
	     change++)
		*change->entry = change->was;
	dictionary->cleared = dictionary->cleared_was;
	dictionary->template_id = dictionary->template_id_was;
}

const char *tw_fast_dictionary_cause(int status)
{
	return status == -ENOMEM ? "out of memory"
				 : "the previous values need more than the limit of 64 MiB";
}

int tw_fast_dictionary_store(struct dictionary *dictionary, const struct entry *entry,
			     const char *text)
{
	struct store *store;
	uint32_t room;

	if (!dictionary->stores)
		dictionary->stores = calloc(dictionary->count, 2 * sizeof(*store));
	if (!dictionary->stores)
		return -ENOMEM;
	store = entry_store(dictionary, entry);
	room = store->room;
	if (entry->bytes > room &&
	    dictionary->stored_bytes + entry->bytes - room > MAX_STORED_BYTES)
		return -EMSGSIZE;
	if (!tw_fast_grow(&store->text, &store->room, entry->bytes, 1))
		return -ENOMEM;
	dictionary->stored_bytes += store->room - room;
	memcpy(store->text, text, entry->bytes);
	return 0;
}
