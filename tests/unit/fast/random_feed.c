/* SPDX-License-Identifier: MIT */

#include "random_feed.h"

#define TEMPLATES   5
#define MAX_ITEMS   4000
#define MAX_VALUES  (1 << 16)
#define BUDGET	    300 /* values, after which a message takes no more elements */
#define STATIC_REF  TW_FAST_END
#define DYNAMIC_REF TW_FAST_TEMPLATE

enum rule {
	NONE,
	CONSTANT,
	DEFAULT,
	COPY,
	DELTA,
	INCREMENT,
	TAIL
};

/* An instruction, or a template. */
struct item {
	struct item *first, *next;
	uint32_t fields; /* numbers that it takes */
	uint32_t level;	 /* it refers only to the templates before this one, so nothing loops */
	uint8_t type;
	bool optional, split;
	enum rule rule; /* of a split decimal, the mantissa's */
	enum rule exponent_rule;
	uint64_t last;
};

struct random_feed {
	uint64_t state;
	struct rig_text xml;
	struct item templates[TEMPLATES], items[MAX_ITEMS];
	uint32_t numbers[TEMPLATES], item_count;
	struct tw_fast_value values[MAX_VALUES];
	char text[TW_FAST_MAX_MESSAGE_BYTES];
	uint32_t count, text_bytes, messages;
};

static uint64_t draw(struct random_feed *feed)
{
	uint64_t mixed = feed->state += 0x9e3779b97f4a7c15;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
	return mixed ^ mixed >> 31;
}

uint32_t random_feed_below(struct random_feed *feed, uint32_t bound)
{
	return draw(feed) % bound;
}

#define below(bound) random_feed_below(feed, bound)

static const char *random_dictionary(struct random_feed *feed)
{
	static const char *const choices[] = { " dictionary='global'", " dictionary='template'",
					       " dictionary='type'", " dictionary='mine'" };

	return below(2) ? "" : choices[below(RIG_COUNT(choices))];
}

/*
 * Fields share keys, except where the standard would make that an error: between types, where a
 * delta could meet an empty value, and where a tail could meet a longer one.
 */
static enum rule add_operator(struct random_feed *feed, uint8_t type, bool optional)
{
	static const char *const tags[] = { "",	     "constant",  "default", "copy",
					    "delta", "increment", "tail" };
	enum rule rule = below(type == TW_FAST_DECIMAL ? INCREMENT : TAIL);
	bool text = type > TW_FAST_DECIMAL, never_empty;

	rule = rule == INCREMENT && text ? TAIL : rule;
	if (rule == NONE)
		return rule;
	never_empty = rule == DELTA || (!optional && below(2));
	rig_add(&feed->xml, "<%s key='%u-%u", tags[rule], type, rule == TAIL ? 2 : never_empty);
	rig_add(&feed->xml, "-%u'", below(2));
	rig_add(&feed->xml, "%s", random_dictionary(feed));
	if (rule == CONSTANT || (rule == DEFAULT && !optional) || below(2))
		rig_add(&feed->xml, " value='%s'", type == TW_FAST_BYTES ? "32" : "2");
	rig_add(&feed->xml, "/>");
	return rule;
}

static void add_operators(struct random_feed *feed, struct item *item)
{
	if (item->type != TW_FAST_DECIMAL || below(2)) {
		item->rule = add_operator(feed, item->type, item->optional);
		return;
	}
	rig_add(&feed->xml, "<exponent>");
	item->exponent_rule = add_operator(feed, TW_FAST_INT32, item->optional);
	rig_add(&feed->xml, "</exponent><mantissa>");
	item->rule = add_operator(feed, TW_FAST_INT64, false);
	rig_add(&feed->xml, "</mantissa>");
	item->split = true;
}

static void add_contents(struct random_feed *feed, struct item *holder, uint32_t depth);

static void add_reference(struct random_feed *feed, struct item *item)
{
	uint32_t target = below(item->level);

	item->type = below(2) ? STATIC_REF : DYNAMIC_REF;
	if (item->type == DYNAMIC_REF) {
		rig_add(&feed->xml, "<templateRef/>\n");
		return;
	}
	item->first = feed->templates[target].first;
	item->fields = feed->templates[target].fields;
	rig_add(&feed->xml, "<templateRef name='T%u'/>\n", target);
}

static void add_field(struct random_feed *feed, struct item *item, uint32_t depth)
{
	static const char *const tags[] = { "int32",	"uInt32", "int64",  "uInt64",
					    "decimal",	"string", "string", "byteVector",
					    "sequence", "",	  "group" };

	item->type = below(TW_FAST_SEQUENCE);
	if (depth < 3 && !below(5))
		item->type = below(2) ? TW_FAST_SEQUENCE : TW_FAST_GROUP;
	item->optional = below(2);
	rig_add(&feed->xml, "<%s name='f%u'%s%s>", tags[item->type], feed->item_count,
		item->optional ? " presence='optional'" : "",
		item->type == TW_FAST_UNICODE ? " charset='unicode'" : "");
	if (item->type == TW_FAST_SEQUENCE) {
		rig_add(&feed->xml, "<length>");
		item->rule = add_operator(feed, TW_FAST_UINT32, item->optional);
		rig_add(&feed->xml, "</length>");
	}
	if (item->type < TW_FAST_SEQUENCE)
		add_operators(feed, item);
	else
		add_contents(feed, item, depth + 1);
	item->fields++;
	rig_add(&feed->xml, "</%s>\n", tags[item->type]);
}

static void add_contents(struct random_feed *feed, struct item *holder, uint32_t depth)
{
	/* Now and then there are enough to make a long presence map. */
	bool wide = !below(30);
	struct item **link = &holder->first;

	if (!below(4))
		rig_add(&feed->xml, "<typeRef name='A%u'/>", below(2));
	for (uint32_t left = below(wide ? 250 : 7); left && feed->item_count < MAX_ITEMS; left--) {
		struct item *item = *link = &feed->items[feed->item_count++];

		item->level = holder->level;
		if (item->level && !wide && !below(10))
			add_reference(feed, item);
		else
			add_field(feed, item, wide ? 3 : depth);
		holder->fields += item->fields;
		link = &item->next;
	}
}

/* They differ in length on the wire, but not in their low byte. */
static uint32_t id_of(uint32_t template)
{
	return template ? 7 + (256u << 5 * template) : 7;
}

struct random_feed *random_feed_create(uint64_t seed)
{
	struct random_feed *feed = calloc(1, sizeof(*feed));
	uint32_t number = 0;

	feed->state = seed;
	rig_add(&feed->xml, "<templates%s>\n", random_dictionary(feed));
	for (uint32_t at = 0; at < TEMPLATES; at++) {
		rig_add(&feed->xml, "<template name='T%u' id='%u'%s", at, id_of(at),
			random_dictionary(feed));
		rig_add(&feed->xml, "%s>\n", below(10) ? "" : " reset='yes'");
		feed->templates[at].level = at;
		add_contents(feed, &feed->templates[at], 0);
		rig_add(&feed->xml, "</template>\n");
		feed->numbers[at] = number;
		number += 1 + feed->templates[at].fields;
	}
	rig_add(&feed->xml, "</templates>\n");
	return feed;
}

void random_feed_free(struct random_feed *feed)
{
	free(feed->xml.text);
	free(feed);
}

const char *random_feed_xml(const struct random_feed *feed)
{
	return feed->xml.text;
}

static struct tw_fast_value *put(struct random_feed *feed, uint32_t field, uint8_t type,
				 uint64_t number)
{
	assert_true(feed->count < MAX_VALUES);
	feed->values[feed->count] =
		(struct tw_fast_value){ TW_FAST_NONE, field, type, .number = number };
	return &feed->values[feed->count++];
}

/* Favours what the operators can leave out, and the ends of each length and type. */
static uint64_t random_number(struct random_feed *feed, struct item *item)
{
	uint32_t choice = below(6), shift = below(64);

	if (item->rule == CONSTANT || choice == 0)
		item->last = 2;
	else if (choice == 1)
		item->last++;
	else if (choice == 2)
		item->last = (1ull << shift) - below(2);
	else if (choice == 3)
		item->last = draw(feed) >> shift;
	if ((choice == 2 || choice == 3) && item->rule != CONSTANT && below(2))
		item->last = ~item->last;
	if (item->type == TW_FAST_INT32)
		return (uint64_t)(int64_t)(int32_t)item->last;
	return item->type == TW_FAST_UINT32 ? (uint32_t)item->last : item->last;
}

static void put_string(struct random_feed *feed, const struct item *item,
		       struct tw_fast_value *value)
{
	uint32_t bytes = below(4) ? below(3) : below(40);
	char *text = feed->text + feed->text_bytes;

	if (item->rule == TAIL)
		bytes = 1 + feed->messages / 2;
	if (item->rule == CONSTANT)
		bytes = 1;
	assert_true(feed->text_bytes + bytes <= sizeof(feed->text));
	memset(text, '2', bytes);
	while (bytes && item->rule != CONSTANT && below(2)) {
		uint32_t at = below(bytes);

		text[at] = (char)(below(3) ? below(item->type == TW_FAST_ASCII ? 128 : 256) : 0);
	}
	value->string.offset = feed->text_bytes;
	value->string.bytes = bytes;
	feed->text_bytes += bytes;
}

static int8_t random_exponent(struct random_feed *feed, const struct item *item)
{
	if ((item->split ? item->exponent_rule : item->rule) == CONSTANT || below(2))
		return item->split ? 2 : 0;
	return (int8_t)((int)below(127) - 63);
}

static void put_contents(struct random_feed *feed, const struct item *holder, uint32_t field);

static void put_nested(struct random_feed *feed, const struct item *holder, uint32_t field,
		       uint8_t type, uint64_t number)
{
	put(feed, field, type, number);
	put_contents(feed, holder, field + 1);
	put(feed, field, TW_FAST_END, 0);
}

static void put_sequence(struct random_feed *feed, const struct item *item, uint32_t field)
{
	uint32_t length = item->rule == CONSTANT ? 2 : below(feed->count < BUDGET ? 4 : 1);

	put(feed, field, TW_FAST_SEQUENCE, length);
	for (uint32_t at = 0; at < length; at++)
		put_nested(feed, item, field, TW_FAST_ELEMENT, at);
	put(feed, field, TW_FAST_END, 0);
}

static void put_item(struct random_feed *feed, struct item *item, uint32_t field)
{
	if (item->type == STATIC_REF) {
		put_contents(feed, item, field);
	} else if (item->type == DYNAMIC_REF) {
		uint32_t target = below(item->level);

		put_nested(feed, &feed->templates[target], feed->numbers[target], TW_FAST_TEMPLATE,
			   id_of(target));
	} else if (item->type == TW_FAST_SEQUENCE) {
		put_sequence(feed, item, field);
	} else if (item->type == TW_FAST_GROUP) {
		put_nested(feed, item, field, TW_FAST_GROUP, 0);
	} else if (item->type > TW_FAST_DECIMAL) {
		put_string(feed, item, put(feed, field, item->type, 0));
	} else {
		struct tw_fast_value *value =
			put(feed, field, item->type, random_number(feed, item));

		if (item->type == TW_FAST_DECIMAL)
			value->exponent = random_exponent(feed, item);
	}
}

static void put_contents(struct random_feed *feed, const struct item *holder, uint32_t field)
{
	for (struct item *item = holder->first; item; field += item->fields, item = item->next)
		if (!item->optional || below(3))
			put_item(feed, item, field);
}

struct tw_fast_message random_feed_message(struct random_feed *feed)
{
	uint32_t template = below(TEMPLATES);

	feed->count = feed->text_bytes = 0;
	feed->messages++;
	put_contents(feed, &feed->templates[template], feed->numbers[template] + 1);
	return (struct tw_fast_message){ id_of(template), feed->numbers[template],
					 feed->count,	  feed->text_bytes,
					 feed->values,	  feed->text };
}
