// SPDX-License-Identifier: MIT
/* A lease, as the module offers it in uapi/raw.h, with the raw library's rings and sender. */
#include "native/lease.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "native/lease_routes.h"

/* Room for 15 records in flight, and not 7. */
#define AMPLE_TX_BYTES TW_KIB(8)

_Static_assert(TW_LEASE_BLOCK == TW_RAW_BLOCK_PORTS, "uapi/raw.h");
_Static_assert(TW_LEASE_MAIL_BYTES == TW_RAW_LETTER_BYTES, "uapi/raw.h");

struct tw_lease_private {
	const struct tw_raw_mailbox *mailbox;
	uint64_t letters_taken;
	struct tw_raw_figures *figures;
	int fd;
	struct tw_raw_port_facts facts;
};

static int fail_to_lease(const struct tw_raw_card *card, const struct tw_raw_port_facts *facts,
			 int error)
{
	const char *name = facts->interface;

	switch (error) {
	case ENOTTY:
		return tw_raw_fail(error,
				   "cannot use %s: the loaded driver is older than this program. "
				   "Load a newer tickwire.ko",
				   name);
	case ENETDOWN:
		return tw_raw_fail(error, "cannot use %s: it is down. Run `ip link set %s up`",
				   name, name);
	case EADDRNOTAVAIL:
		return tw_raw_fail(error,
				   "cannot use %s: it has no IPv4 address. Give it one with `ip "
				   "address add ADDRESS/PREFIX dev %s`",
				   name, name);
	default:
		return tw_raw_fail_port(card, facts->port, error, "start a context");
	}
}

/* NULL if it fails. The pages are all there at once. */
static void *map_part(int fd, off_t at, size_t bytes, int protection)
{
	void *start = mmap(NULL, bytes, protection, MAP_SHARED, fd, at);

	return start == MAP_FAILED ? NULL : start;
}

static int take_lease(struct tw_lease_private *own, const struct tw_raw_card *card,
		      struct tw_raw_lease_request *request)
{
	own->fd = tw_raw_ask(card, TW_RAW_IOC_LEASE, request);
	if (own->fd < 0)
		return fail_to_lease(card, &own->facts, -own->fd);
	own->figures =
		map_part(own->fd, TW_RAW_FIGURES_AT, sizeof(*own->figures), PROT_READ | PROT_WRITE);
	own->mailbox = map_part(own->fd, TW_RAW_MAILBOX_AT, sizeof(*own->mailbox), PROT_READ);
	return own->figures && own->mailbox ? 0 : fail_to_lease(card, &own->facts, ENOMEM);
}

/* More than the MTU needs is taken only while that leaves half for the contexts to come. */
static size_t tx_bytes_wanted(const struct tw_raw_lease_request *request, uint32_t lendable)
{
	size_t record = sizeof(struct tw_tx_record) + TW_LINK_BYTES + request->mtu;
	size_t needed = (record + TW_PAGE_BYTES - 1) / TW_PAGE_BYTES * TW_PAGE_BYTES;

	if (needed < AMPLE_TX_BYTES && request->tx_free >= AMPLE_TX_BYTES + lendable / 2)
		return AMPLE_TX_BYTES;
	return needed;
}

static int open_sender(struct tw_lease *lease, struct tw_raw_card *card,
		       const struct tw_raw_lease_request *request)
{
	const struct tw_raw_port_facts *facts = &lease->private->facts;
	size_t bytes = tx_bytes_wanted(request, facts->tx_lendable);
	int error = tw_raw_tx_open(card, facts->port, bytes, &lease->tx);

	if (error == -ENOSPC && bytes > TW_PAGE_BYTES)
		error = tw_raw_tx_open(card, facts->port, TW_PAGE_BYTES, &lease->tx);
	if (error == -ENOSPC)
		return tw_raw_fail(ENOSPC,
				   "cannot use %s: all %u KiB of its transmit memory are lent, and "
				   "a context needs 4. Use fewer contexts, or stop another sender",
				   facts->interface, facts->tx_lendable / 1024);
	if (!error)
		lease->mtu = tw_min(request->mtu, lease->tx->longest_frame - TW_LINK_BYTES);
	return error;
}

static int open_rings(struct tw_lease *lease, struct tw_raw_card *card, unsigned int port, int ring)
{
	int result = tw_raw_rx_open(card, port, TW_RAW_MAIN_RING, &lease->main);

	if (result >= 0 && ring)
		result = tw_raw_rx_open(card, port, ring, &lease->own);
	lease->on_main = !ring;
	return tw_min(result, 0);
}

static int set_up(struct tw_lease *lease, struct tw_raw_card *card, unsigned int port,
		  bool main_only)
{
	struct tw_raw_lease_request request = { .port = port, .main_only = main_only };
	struct tw_lease_private *own = calloc(1, sizeof(*own));
	int error;

	if (!own)
		return tw_raw_fail_port(card, port, ENOMEM, "start a context");
	own->fd = -1;
	lease->private = own;
	error = tw_raw_port_facts(card, port, &own->facts) ?: take_lease(own, card, &request);
	if (error)
		return error;
	memcpy(lease->mac, own->facts.mac, sizeof(lease->mac));
	lease->address.v4 = request.address;
	lease->prefix = request.prefix;
	lease->clock_scale = request.clock_scale;
	error = open_sender(lease, card, &request);
	if (!error)
		error = tw_lease_read_routes(lease, request.ifindex);
	return error ?: open_rings(lease, card, port, (int)request.ring);
}

int tw_lease_open(const char *interface, bool main_only, struct tw_lease *lease)
{
	struct tw_raw_card *card;
	int port = tw_raw_open(interface, &card), error;

	*lease = (struct tw_lease){ 0 };
	if (port < 0)
		return port;
	error = set_up(lease, card, port, main_only);
	tw_raw_close(card);
	if (error)
		tw_lease_close(lease);
	return error;
}

void tw_lease_close(struct tw_lease *lease)
{
	struct tw_lease_private *own = lease->private;

	if (!own)
		return;
	tw_raw_tx_close(lease->tx);
	tw_raw_rx_close(lease->own);
	tw_raw_rx_close(lease->main);
	if (own->figures)
		munmap(own->figures, sizeof(*own->figures));
	if (own->mailbox)
		munmap((void *)own->mailbox, sizeof(*own->mailbox));
	if (own->fd >= 0)
		close(own->fd);
	free(own);
	*lease = (struct tw_lease){ 0 };
}

static const char *claim_trouble(const struct tw_lease_claim *claim, int error)
{
	bool passing = claim->kind == TW_CLAIM_TO_HOST || claim->kind == TW_CLAIM_FROM_HOST;

	switch (error) {
	case EADDRINUSE:
		if (claim->kind == TW_CLAIM_BLOCK)
			return "no block of 1,024 local ports is free. Close some contexts";
		return "it is in use, perhaps by a connection in TIME-WAIT. See `ss -tuanp` and "
		       "`tickwire stat`. Contexts that share it need one user, the same `shares` "
		       "and each its own `share`";
	case EACCES:
		return "a low port needs CAP_NET_BIND_SERVICE. Run as root, or use one from 1024";
	case EADDRNOTAVAIL:
		return passing ? "that is not another host's address. Name the server's"
			       : "the interface does not have that address. See `ip address`";
	case EINVAL:
		return passing && !claim->port ? "another host's port cannot be 0. Name one"
					       : "`share` must be below `shares`";
	case ENOSPC:
		return "the context has 4,096 claims there already. Close some streams";
	default:
		return NULL;
	}
}

static int fail_to_claim(const struct tw_lease *lease, const struct tw_lease_claim *claim,
			 int error)
{
	const char *trouble = claim_trouble(claim, error);
	char address[INET_ADDRSTRLEN];

	if (!trouble)
		return tw_raw_fail_port(lease->main->card, lease->main->port, error,
					"claim a port");
	inet_ntop(AF_INET, &claim->addr, address, sizeof(address));
	return tw_raw_fail(error, "cannot claim %s %s:%u on %s: %s",
			   claim->protocol == TW_PROTO_TCP ? "TCP" : "UDP", address,
			   ntohs(claim->port), lease->private->facts.interface, trouble);
}

int tw_lease_claim(struct tw_lease *lease, struct tw_lease_claim *claim)
{
	static const uint8_t kinds[] = {
		[TW_CLAIM_PORT] = TW_RAW_CLAIM_PORT,
		[TW_CLAIM_BLOCK] = TW_RAW_CLAIM_BLOCK,
		[TW_CLAIM_TO_HOST] = TW_RAW_CLAIM_TO_HOST,
		[TW_CLAIM_FROM_HOST] = TW_RAW_CLAIM_FROM_HOST,
	};
	struct tw_raw_claim request = {
		.address = claim->addr.v4,
		.port = claim->port,
		.kind = kinds[claim->kind],
		.protocol = claim->protocol,
		.share = claim->share,
	};
	int number;

	if (!request.address && (claim->kind == TW_CLAIM_PORT || claim->kind == TW_CLAIM_BLOCK))
		request.address = lease->address.v4;
	/* Beforehand, so that none of the claim's frames is skipped. */
	if (!lease->on_main)
		tw_raw_skip_all(lease->main);
	number = ioctl(lease->private->fd, TW_RAW_IOC_CLAIM, &request);
	if (number < 0)
		return fail_to_claim(lease, claim, errno);
	claim->port = request.port;
	lease->on_main |= request.fallback != TW_FALLBACK_NONE;
	return number;
}

void tw_lease_unclaim(struct tw_lease *lease, int number)
{
	if (ioctl(lease->private->fd, TW_RAW_IOC_UNCLAIM, (unsigned long)number) == 0 && lease->own)
		lease->on_main = false;
}

static TW_COLD uint32_t take_letter(struct tw_lease_private *own, uint8_t *frame)
{
	const struct tw_raw_mailbox *mailbox = own->mailbox;

	for (;;) {
		uint64_t posted = tw_load_acquire(mailbox->posted), number = own->letters_taken;
		const struct tw_raw_letter *letter;
		uint32_t bytes;

		if (posted - number >= TW_RAW_LETTERS)
			number = posted - TW_RAW_LETTERS + 1;
		letter = &mailbox->letters[number % TW_RAW_LETTERS];
		bytes = tw_min(tw_load(letter->bytes), (uint32_t)TW_RAW_LETTER_BYTES);
		memcpy(frame, letter->frame, bytes);
		own->letters_taken = number + 1;
		tw_fence_loads();
		if (tw_load(mailbox->posted) - number < TW_RAW_LETTERS)
			return bytes;
	}
}

uint32_t tw_lease_mail(struct tw_lease *lease, uint8_t frame[TW_LEASE_MAIL_BYTES])
{
	struct tw_lease_private *own = lease->private;

	return tw_load(own->mailbox->posted) == own->letters_taken ? 0 : take_letter(own, frame);
}

void tw_lease_publish(struct tw_lease *lease, const struct tw_lease_figures *figures)
{
	*lease->private->figures = (struct tw_raw_figures){
		.streams = figures->streams,
		.connections_opened = figures->connections_opened,
		.frames_own_ring = figures->frames_own_ring,
		.frames_main_ring = figures->frames_main_ring,
		.frames_foreign = figures->frames_foreign,
		.frames_out = figures->frames_out,
		.ring_laps = figures->ring_laps,
	};
}
