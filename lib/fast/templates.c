/* SPDX-License-Identifier: MIT */
/* Loading templates, and looking into them. */
#include <fcntl.h>
#include <unistd.h>

#include "xml.h"

static int build(struct tw_fast_templates *templates, struct tw_fast_error *error)
{
	struct block *blocks = NULL;
	struct document document;
	struct node *root = NULL;
	int status = tw_fast_document_open(templates->xml, templates->xml_bytes, &document, error);

	status = status ?: tw_fast_xml_parse(&document, &blocks, &root, error);
	status = status ?: tw_fast_compile(root, templates, error);
	tw_fast_block_free(blocks);
	free(document.owned);
	return status;
}

int tw_fast_templates_parse(const void *xml, size_t bytes, struct tw_fast_templates **templates,
			    struct tw_fast_error *error)
{
	struct tw_fast_templates *made;
	int status = -ENOMEM;

	*templates = NULL;
	if (!xml || !bytes)
		return tw_fast_blame(error, -EINVAL, 1, "the template file is empty");
	if (bytes > TW_FAST_MAX_XML_BYTES)
		return tw_fast_blame(error, -EINVAL, 1, "the template file is larger than %u MiB",
				     TW_FAST_MAX_XML_BYTES >> 20);
	made = calloc(1, sizeof(*made));
	if (made)
		made->xml = malloc(bytes);
	if (made && made->xml) {
		memcpy(made->xml, xml, bytes);
		made->xml_bytes = bytes;
		status = build(made, error);
	}
	if (status)
		tw_fast_templates_free(made);
	else
		*templates = made;
	return status == -ENOMEM ? tw_fast_blame(error, status, 0, "out of memory") : status;
}

/* It may be a pipe, so its size is not known. Stops once it is too large. */
static ssize_t read_all(int file, char **text)
{
	uint32_t room = 0;
	size_t bytes = 0;

	while (bytes <= TW_FAST_MAX_XML_BYTES) {
		ssize_t got;

		if (!tw_fast_grow(text, &room, bytes + 65536, 1))
			return -ENOMEM;
		got = read(file, *text + bytes, room - bytes);
		if (!got)
			break;
		if (got < 0 && errno != EINTR)
			return -errno;
		bytes += got > 0 ? got : 0;
	}
	return (ssize_t)bytes;
}

int tw_fast_templates_load(const char *path, struct tw_fast_templates **templates,
			   struct tw_fast_error *error)
{
	int file = open(path, O_RDONLY | O_CLOEXEC);
	char *text = NULL;
	ssize_t bytes = file < 0 ? -errno : read_all(file, &text);
	int status;

	*templates = NULL;
	if (file >= 0)
		close(file);
	if (bytes < 0)
		status = tw_fast_blame(error, (int)bytes, 0, "%s", strerror((int)-bytes));
	else
		status = tw_fast_templates_parse(text, bytes, templates, error);
	free(text);
	return status;
}

void tw_fast_templates_free(struct tw_fast_templates *templates)
{
	if (!templates)
		return;
	tw_fast_block_free(templates->names);
	free(templates->ops);
	free(templates->programs);
	free(templates->fields);
	free(templates->initials);
	free(templates->xml);
	free(templates);
}

const void *tw_fast_templates_xml(const struct tw_fast_templates *templates, size_t *bytes)
{
	*bytes = templates->xml_bytes;
	return templates->xml;
}

const struct tw_fast_field *tw_fast_field(const struct tw_fast_templates *templates,
					  uint32_t number)
{
	return number < templates->field_count ? &templates->fields[number] : NULL;
}

int tw_fast_lookup(const struct tw_fast_templates *templates, uint32_t parent, const char *name)
{
	for (uint32_t at = parent + 1; at < templates->field_count; at++)
		if (templates->fields[at].parent == parent &&
		    !strcmp(templates->fields[at].name, name))
			return (int)at;
	return -ENOENT;
}

static int compare_id(const void *key, const void *item)
{
	uint32_t id = *(const uint32_t *)key, other = ((const struct program *)item)->id;

	return id < other ? -1 : id > other;
}

const struct program *tw_fast_program_search(const struct tw_fast_templates *templates, uint32_t id)
{
	return bsearch(&id, templates->programs, templates->program_count, sizeof(struct program),
		       compare_id);
}
