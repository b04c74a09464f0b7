/* SPDX-License-Identifier: MIT */
/*
 * FAST 1.1: templates, decoding, encoding and STEP framing. Link with -ltickwire-feed -lexpat.
 * docs/fast.md is the manual.
 *
 * A call that fails returns a negative errno value. Threads may share templates; everything else
 * serves one thread at a time. Structures grow only into their `reserved` members: clear those.
 */
#ifndef TICKWIRE_FAST_H
#define TICKWIRE_FAST_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TW_FAST_MAX_XML_BYTES	  (16u << 20)
#define TW_FAST_MAX_FIELDS	  65535	     /* over all templates */
#define TW_FAST_MAX_DEPTH	  32	     /* of sequences, groups and references */
#define TW_FAST_MAX_VALUES	  (1u << 18) /* in a message */
#define TW_FAST_MAX_MESSAGE_BYTES (1u << 20) /* encoded, and also its decoded strings */
#define TW_FAST_MAX_FRAME_BYTES	  (2u << 20) /* of STEP */

struct tw_fast_error {
	uint64_t at; /* a line of the XML, or the offset of a byte */
	char text[248];
};

/* Templates */

struct tw_fast_templates;

enum tw_fast_type {
	TW_FAST_INT32,
	TW_FAST_UINT32,
	TW_FAST_INT64,
	TW_FAST_UINT64,
	TW_FAST_DECIMAL,
	TW_FAST_ASCII,
	TW_FAST_UNICODE,
	TW_FAST_BYTES,
	/* Each of these is followed by its contents, and then by a TW_FAST_END. */
	TW_FAST_SEQUENCE, /* holds `number` elements */
	TW_FAST_ELEMENT,
	TW_FAST_GROUP,
	TW_FAST_TEMPLATE, /* a dynamic reference. A static one leaves no trace */
	TW_FAST_END,
};

#define TW_FAST_NONE UINT32_MAX

/* Templates and their fields share one numbering, which depends on the XML alone. */
struct tw_fast_field {
	const char *name;
	uint32_t id;	 /* the id attribute, or TW_FAST_NONE if it is not a number */
	uint32_t parent; /* the template, sequence or group around it, or TW_FAST_NONE */
	uint8_t type;
	uint8_t optional;
	uint8_t reserved[14];
};

/* -EINVAL for bad XML, with its line and cause. No external entity is ever loaded. */
int tw_fast_templates_parse(const void *xml, size_t bytes, struct tw_fast_templates **templates,
			    struct tw_fast_error *error);
int tw_fast_templates_load(const char *path, struct tw_fast_templates **templates,
			   struct tw_fast_error *error);
void tw_fast_templates_free(struct tw_fast_templates *templates);
/* The XML that they were made from. */
const void *tw_fast_templates_xml(const struct tw_fast_templates *templates, size_t *bytes);
/* NULL beyond the last. */
const struct tw_fast_field *tw_fast_field(const struct tw_fast_templates *templates,
					  uint32_t number);
/* The number of the field of that name in `parent`, or with TW_FAST_NONE of the template. -ENOENT.
 */
int tw_fast_lookup(const struct tw_fast_templates *templates, uint32_t parent, const char *name);

/* Messages. Values hold no pointer, so they can be copied anywhere together with the text. */

struct tw_fast_value {
	uint32_t id;	/* its field's */
	uint16_t field; /* the number of its field, or template */
	uint8_t type;
	int8_t exponent; /* of a decimal */
	union {
		int64_t integer; /* of a signed type, or a decimal's mantissa */
		uint64_t number; /* of an unsigned type */
		struct {
			uint32_t offset, bytes; /* in the message's text */
		} string;
	};
};

/*
 * The values are in the template's order, and absent fields are left out. An ELEMENT's `number` is
 * its index and a TEMPLATE's is the template id; these two and END have the id TW_FAST_NONE.
 */
struct tw_fast_message {
	uint32_t template_id;
	uint32_t template_field; /* the template's number */
	uint32_t count;
	uint32_t text_bytes;
	const struct tw_fast_value *values;
	const char *text;
};

/* The first value whose field has that id, or NULL. */
static inline const struct tw_fast_value *tw_fast_find(const struct tw_fast_message *message,
						       uint32_t id)
{
	for (uint32_t at = 0; at < message->count; at++)
		if (message->values[at].id == id)
			return &message->values[at];
	return NULL;
}

/* Decoding and encoding. The templates must outlast their decoders and encoders. */

struct tw_fast_decoder;
struct tw_fast_encoder;

int tw_fast_decoder_create(const struct tw_fast_templates *templates,
			   struct tw_fast_decoder **decoder);
void tw_fast_decoder_free(struct tw_fast_decoder *decoder);
/* Clears every dictionary. So does a message of a template that asks for it. */
void tw_fast_decoder_reset(struct tw_fast_decoder *decoder);
/* Whether to accept overlong integers and strings, and deltas that wrap. At first it does not. */
void tw_fast_decoder_tolerate(struct tw_fast_decoder *decoder, int tolerant);
/*
 * Decodes one message, which lasts until the next call, and returns its length. -EAGAIN: the bytes
 * end inside it, and nothing has changed. -EBADMSG or -EMSGSIZE: `error`, unless it is NULL, has
 * the cause and its offset within `data`. No failure, -ENOMEM included, changes a dictionary.
 */
ssize_t tw_fast_decode(struct tw_fast_decoder *decoder, const void *data, size_t bytes,
		       struct tw_fast_message *message, struct tw_fast_error *error);

int tw_fast_encoder_create(const struct tw_fast_templates *templates,
			   struct tw_fast_encoder **encoder);
void tw_fast_encoder_free(struct tw_fast_encoder *encoder);
void tw_fast_encoder_reset(struct tw_fast_encoder *encoder);
/*
 * Returns the encoded length. -ENOBUFS: `size` is too small. -EINVAL: the values do not fit the
 * template, and `error` has the index of the value. -EMSGSIZE: the message is over a limit. After a
 * failure nothing has changed. It goes by `template_id`, and by each value's `field` and `type`.
 */
ssize_t tw_fast_encode(struct tw_fast_encoder *encoder, const struct tw_fast_message *message,
		       void *buffer, size_t size, struct tw_fast_error *error);

/* Reading a stream of messages, which may come in any pieces and may have gaps */

struct tw_fast_reader;

enum tw_fast_reset {
	TW_FAST_RESET_DEFAULT, /* FRAME with STEP and for datagrams, and otherwise NEVER */
	TW_FAST_RESET_NEVER,
	TW_FAST_RESET_FRAME, /* before each STEP frame, or each datagram if there is no STEP */
	TW_FAST_RESET_MESSAGE,
};

struct tw_fast_framing {
	uint32_t skip; /* bytes before each message */
	uint8_t reset;
	uint8_t step;	  /* the messages are in tag 96 of STEP frames */
	uint8_t tolerant; /* see tw_fast_decoder_tolerate() */
	uint8_t reserved[9];
};

/* Offsets count from the stream's start, gaps included. These must not call their own reader. */
struct tw_fast_listener {
	void *context;
	/* `offset` is that of the message, or of its STEP frame. */
	void (*message)(void *context, const struct tw_fast_message *message, uint64_t offset);
	/*
	 * Bytes that could not be used. Reading goes on from the next good STEP frame or the next
	 * datagram. A stream that has neither cannot be entered again, and is said to be lost once.
	 */
	void (*trouble)(void *context, const struct tw_fast_error *error);
};

/* -EINVAL: the framing has an unknown reset, or a reserved member set. */
int tw_fast_reader_create(const struct tw_fast_templates *templates,
			  const struct tw_fast_framing *framing,
			  const struct tw_fast_listener *listener, struct tw_fast_reader **reader);
void tw_fast_reader_free(struct tw_fast_reader *reader);
/*
 * Without STEP, a long message that comes in very many pieces may be held back until a 64th more
 * has followed it. A call with no bytes says that the input is idle, and ends that wait.
 */
void tw_fast_read(struct tw_fast_reader *reader, const void *data, size_t bytes);
/* Whole messages or frames. What is left over at its end is trouble. */
void tw_fast_read_datagram(struct tw_fast_reader *reader, const void *data, size_t bytes);
/*
 * So many bytes are missing. With 0, the stream's start is: then the bytes before the first STEP
 * frame are no trouble, and a stream without STEP is taken to begin with a message. If values may
 * depend on what was missed, one trouble says so before the next message, unless that one resets.
 */
void tw_fast_read_gap(struct tw_fast_reader *reader, uint64_t bytes);
/* An unfinished message or frame is trouble. */
void tw_fast_read_end(struct tw_fast_reader *reader);
/* How many STEP frames were passed over, being of a type UAn for which there is no template n. */
uint64_t tw_fast_reader_passed(const struct tw_fast_reader *reader);

/*
 * Writes a STEP frame around `data`, and returns its length, -ENOBUFS or -EMSGSIZE. `fields` are
 * those from tag 35 to before tag 95, each ended by the byte 1.
 */
ssize_t tw_fast_step_frame(const char *fields, const void *data, size_t bytes, void *buffer,
			   size_t size);

#ifdef __cplusplus
}
#endif

#endif
