// SPDX-License-Identifier: MIT
/* A reserved member that is set is refused, so that a later version can give it a meaning. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <tickwire/feed.h>

static void ignore(void *context, const struct tw_feed_event *event)
{
	(void)context, (void)event;
}

static int create(struct tw_feed_settings settings)
{
	struct tw_feed *feed = NULL;
	int error = tw_feed_create(&settings, ignore, NULL, &feed);

	tw_feed_free(feed);
	return error;
}

static void test_a_feed_refuses_reserved_members(void **state)
{
	(void)state;
	assert_int_equal(create((struct tw_feed_settings){ 0 }), 0);
	assert_int_equal(create((struct tw_feed_settings){ .reserved[3] = 1ULL << 63 }), -EINVAL);
	assert_int_equal(create((struct tw_feed_settings){ .framing.reserved[0] = 1 }), -EINVAL);
	assert_int_equal(create((struct tw_feed_settings){ .limits.reserved[1] = 1 }), -EINVAL);
}

static void test_a_reader_refuses_reserved_members(void **state)
{
	static const char xml[] = "<templates><template name='T' id='1'/></templates>";
	const struct tw_fast_framing framing = { .reserved[8] = 1 };
	struct tw_fast_templates *templates;
	struct tw_fast_reader *reader;
	struct tw_fast_error error;

	(void)state;
	assert_int_equal(tw_fast_templates_parse(xml, sizeof(xml) - 1, &templates, &error), 0);
	assert_int_equal(tw_fast_reader_create(templates, &framing, NULL, &reader), -EINVAL);
	tw_fast_templates_free(templates);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_feed_refuses_reserved_members),
		cmocka_unit_test(test_a_reader_refuses_reserved_members),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
