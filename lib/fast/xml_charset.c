/* SPDX-License-Identifier: MIT */
/*
 * Finds a template file's encoding. Editors convert a file and leave its declaration as it was, so
 * the bytes count for more than the declaration does.
 */
#include <iconv.h>
#include <stdio.h>

#include "xml.h"

#define NAME_BYTES 41

static bool begins(const struct document *document, const char *mark, size_t bytes)
{
	return document->bytes >= bytes && !memcmp(document->text, mark, bytes);
}

static void skip(struct document *document, size_t bytes)
{
	document->text += bytes;
	document->bytes -= bytes;
}

static void skip_through(struct document *document, const char *last)
{
	for (; document->bytes && document->text <= last; skip(document, 1))
		document->skipped_lines += *document->text == '\n';
}

/* XML allows nothing before the declaration, but files often have a blank line or a licence there.
 */
static void skip_preamble(struct document *document)
{
	while (document->bytes) {
		const char *end =
			begins(document, "<!--", 4)
				? memmem(document->text + 4, document->bytes - 4, "-->", 3)
				: NULL;

		if (!end && !is_blank(*document->text))
			return;
		skip_through(document, end ? end + 2 : document->text);
	}
}

static bool is_ascii(const struct document *document)
{
	for (size_t at = 0; at < document->bytes; at++)
		if (document->text[at] & 0x80)
			return false;
	return true;
}

static void read_declaration(const struct document *document, char name[NAME_BYTES])
{
	char head[256] = "";
	char *at;

	if (!begins(document, "<?xml", 5))
		return;
	memcpy(head, document->text,
	       document->bytes < sizeof(head) ? document->bytes : sizeof(head) - 1);
	head[strcspn(head, ">")] = '\0';
	at = strstr(head, "encoding");
	if (at)
		sscanf(at, "encoding = %*1[\"']%40[A-Za-z0-9._-]", name);
}

static bool is_one_of(const char *name, const char *const *names)
{
	for (; *names; names++)
		if (same_word(name, *names))
			return true;
	return false;
}

/* To UTF-8. With -EILSEQ, `line` is where it stopped. */
static int convert(struct document *document, const char *encoding, uint64_t *line)
{
	size_t left = document->bytes, size = 4 * left + 4, room = size;
	char *from = (char *)document->text, *text, *to;
	iconv_t converter = iconv_open("UTF-8", encoding);
	bool whole;

	if ((intptr_t)converter == -1)
		return errno == ENOMEM ? -ENOMEM : -ENOENT;
	to = text = malloc(size);
	whole = text && iconv(converter, &from, &left, &to, &room) != (size_t)-1;
	iconv_close(converter);
	if (!text)
		return -ENOMEM;
	if (!whole) {
		*line = 1 + document->skipped_lines;
		for (const char *at = text; at < to; at++)
			*line += *at == '\n';
		free(text);
		return -EILSEQ;
	}
	document->text = document->owned = text;
	document->bytes = size - room;
	return 0;
}

static int convert_either(struct document *document, const char *first, const char *second,
			  struct tw_fast_error *error)
{
	uint64_t line = 1, unused;
	int status = convert(document, first, &line);

	if (status == -EILSEQ && second) {
		int again = convert(document, second, &unused);

		status = !again || again == -ENOMEM ? again : status;
	}
	if (status == -ENOENT)
		return tw_fast_blame(error, -EINVAL, 1,
				     "iconv does not know the encoding %s; save the file as UTF-8",
				     first);
	if (status == -EILSEQ)
		return tw_fast_blame(
			error, -EINVAL, line,
			"the text is not %s; save the file as UTF-8, or declare its encoding",
			first);
	return status;
}

static int choose_encoding(struct document *document, struct tw_fast_error *error)
{
	static const char *const unicode[] = { "UTF-8",	   "UTF8",   "UTF-16",	"UTF-16LE",
					       "UTF-16BE", "UTF-32", "unicode", NULL };
	static const char *const chinese[] = { "GBK", "GB2312", "CP936", NULL };
	char name[NAME_BYTES] = "UTF-8";
	uint64_t unused;
	int status;

	if (begins(document, "\xff\xfe\0\0", 4) || begins(document, "\0\0\xfe\xff", 4))
		return convert_either(document, "UTF-32", NULL, error);
	if (begins(document, "\xff\xfe", 2) || begins(document, "\xfe\xff", 2))
		return convert_either(document, "UTF-16", NULL, error);
	if (document->bytes >= 2 && !document->text[0] != !document->text[1])
		return convert_either(document, document->text[0] ? "UTF-16LE" : "UTF-16BE", NULL,
				      error);
	if (begins(document, "\xef\xbb\xbf", 3)) {
		skip(document, 3);
		return 0;
	}
	skip_preamble(document);
	read_declaration(document, name);
	if (is_one_of(name, unicode))
		return convert_either(document, "UTF-8", "GB18030", error);
	/* UTF-8 often passes for another encoding, but another seldom passes for UTF-8. */
	status = is_ascii(document) ? -EILSEQ : convert(document, "UTF-8", &unused);
	if (!status || status == -ENOMEM)
		return status;
	/* GB18030 includes the other two, and files that claim GB2312 often go beyond it. */
	return convert_either(document, is_one_of(name, chinese) ? "GB18030" : name, "UTF-8",
			      error);
}

/* It has served, and expat would refuse the version " 1.0 " that some template files have. */
static void skip_declaration(struct document *document)
{
	const char *end = memchr(document->text, '>', document->bytes);

	if (begins(document, "<?xml ", 6) && end && end[-1] == '?')
		skip_through(document, end);
}

int tw_fast_document_open(const char *xml, size_t bytes, struct document *document,
			  struct tw_fast_error *error)
{
	int status;

	*document = (struct document){ .text = xml, .bytes = bytes };
	status = choose_encoding(document, error);
	if (status)
		return status;
	skip_preamble(document);
	skip_declaration(document);
	return 0;
}
