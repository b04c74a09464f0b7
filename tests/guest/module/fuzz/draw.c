// SPDX-License-Identifier: MIT
/* Random values, most of them plausible. */
#include "fuzz.h"

static _Thread_local uint64_t state;

void seed_draws(uint64_t seed)
{
	state = seed;
	state = draw();
}

/* SplitMix64 */
uint64_t draw(void)
{
	uint64_t z = state += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

uint32_t below(uint32_t limit)
{
	return (draw() >> 32) * limit >> 32;
}

bool one_in(uint32_t n)
{
	return !below(n);
}

uint32_t mostly(uint32_t plausible)
{
	if (!one_in(16))
		return plausible;
	return ONE_OF(0, -1, plausible - 1, plausible + 1, 1U << below(32), (1U << below(32)) - 1,
		      (uint32_t)draw());
}

void *mostly_at(void *good)
{
	static const uint8_t read_only[PAGE] = { 1 };
	void *const bad[] = { NULL, (void *)read_only, (void *)0xffff888000000000 };

	return one_in(32) ? PICK(bad) : good;
}

void fill(void *to, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++)
		((uint8_t *)to)[i] = draw();
}

uint32_t some_address(void)
{
	static const char *const addresses[] = {
		OURS, PEER, PEER, "0.0.0.0", "127.0.0.1", "10.10.1.99", "10.10.1.255", "239.1.2.3",
	};

	return inet_addr(PICK(addresses));
}

uint16_t some_port(void)
{
	return one_in(8) ? 0 : htons(first_port + below(PORTS));
}

const struct stack *some_stack(void)
{
	return &stacks[below(STACKS)];
}
