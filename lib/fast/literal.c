/* SPDX-License-Identifier: MIT */
/* Initial values, converted from their text as section 8 of the standard says. */
#include "xml.h"

#define TOO_LARGE ((wide_t)1 << 70)

static const char *after_blanks(const char *text)
{
	while (is_blank(*text))
		text++;
	return text;
}

static bool is_digit(char letter)
{
	return letter >= '0' && letter <= '9';
}

static int hex_digit(char letter)
{
	if (is_digit(letter))
		return letter - '0';
	letter |= 0x20;
	return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

static int take_sign(const char **text)
{
	char first = **text;

	*text += first == '-' || first == '+';
	return first == '-' ? -1 : 1;
}

/* Sticks at a number that fits no type. */
static wide_t append_digit(wide_t number, int base, int digit)
{
	return number < TOO_LARGE ? number * base + digit : number;
}

bool tw_fast_literal_integer(const char *text, enum tw_fast_type type, uint64_t *number)
{
	const char *first;
	wide_t sum = 0;
	int sign, base = 10;

	text = after_blanks(text);
	sign = take_sign(&text);
	if (text[0] == '0' && (text[1] | 0x20) == 'x') {
		base = 16;
		text += 2;
	}
	for (first = text; hex_digit(*text) >= 0 && hex_digit(*text) < base; text++)
		sum = append_digit(sum, base, hex_digit(*text));
	*number = (uint64_t)(sign * sum);
	return text > first && !*after_blanks(text) && in_range(type, sign * sum);
}

/* Leaves trailing zeros out of the mantissa: a delta needs the base in that normal form. */
static bool take_digits(const char **text, wide_t *mantissa, int64_t *exponent)
{
	bool point = false, any = false;
	int64_t zeros = 0;

	for (; is_digit(**text) || (**text == '.' && !point); ++*text) {
		if (**text == '.') {
			point = true;
			continue;
		}
		any = true;
		*exponent -= point;
		if (**text == '0') {
			zeros++;
			continue;
		}
		for (; zeros; zeros--)
			*mantissa = append_digit(*mantissa, 10, 0);
		*mantissa = append_digit(*mantissa, 10, **text - '0');
	}
	*exponent += zeros;
	return any;
}

bool tw_fast_literal_decimal(const char *text, struct tw_fast_value *value)
{
	wide_t mantissa = 0;
	int64_t exponent = 0;
	uint64_t power = 0;
	int sign;

	text = after_blanks(text);
	sign = take_sign(&text);
	if (!take_digits(&text, &mantissa, &exponent))
		return false;
	if ((*text | 0x20) == 'e' ? !tw_fast_literal_integer(text + 1, TW_FAST_INT32, &power)
				  : *after_blanks(text))
		return false;
	exponent = mantissa ? exponent + (int64_t)power : 0;
	for (; exponent > MAX_EXPONENT && mantissa < TOO_LARGE; exponent--)
		mantissa *= 10;
	value->integer = (int64_t)(sign * mantissa);
	value->exponent = (int8_t)exponent;
	return in_range(TW_FAST_INT64, sign * mantissa) && is_exponent(exponent);
}

static bool read_hex(const char *text, char *bytes, uint32_t *count)
{
	uint32_t digits = 0;
	unsigned byte = 0;

	for (; *(text = after_blanks(text)); text++) {
		if (hex_digit(*text) < 0)
			return false;
		byte = byte << 4 | hex_digit(*text);
		bytes[digits++ / 2] = (char)byte;
	}
	*count = digits / 2;
	return digits % 2 == 0;
}

bool tw_fast_literal_text(const char *text, enum tw_fast_type type, char *bytes, uint32_t *count)
{
	if (type == TW_FAST_BYTES)
		return read_hex(text, bytes, count);
	for (*count = 0; *text; text++) {
		if (type == TW_FAST_ASCII && (*text & STOP_BIT))
			return false;
		bytes[(*count)++] = *text;
	}
	return true;
}
