// SPDX-License-Identifier: MIT
/*
 * Echoes datagrams, and prints when each came and when its echo left, by the card's clock. It is
 * ordinary Linux code, which `tickwire run` accelerates. On the emulated card the times say nothing
 * about a real one.
 *
 *	tickwire run timestamps tw1 7000
 */
#include <err.h>
#include <linux/net_tstamp.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>

/* Once for the port, by root. `hwstamp_ctl -i tw1 -t 1 -r 1` does the same. */
static void turn_stamps_on(int fd, const char *interface)
{
	struct hwtstamp_config config = { .tx_type = HWTSTAMP_TX_ON,
					  .rx_filter = HWTSTAMP_FILTER_ALL };
	struct ifreq request = { .ifr_data = (char *)&config };

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", interface);
	if (ioctl(fd, SIOCSHWTSTAMP, &request))
		err(1, "cannot turn on the timestamps of %s (name a port of the card, as root)",
		    interface);
}

/* Like recvfrom(). The card's is the third of the message's three times, or 0. */
static ssize_t receive(int fd, struct iovec data, int flags, struct sockaddr_in *from,
		       struct timespec *stamp)
{
	_Alignas(struct cmsghdr) char control[256];
	struct msghdr message = { from, sizeof(*from), &data, 1, control, sizeof(control), 0 };
	ssize_t bytes = recvmsg(fd, &message, flags);

	*stamp = (struct timespec){ 0 };
	if (bytes < 0)
		err(1, "recvmsg");
	for (struct cmsghdr *at = CMSG_FIRSTHDR(&message); at; at = CMSG_NXTHDR(&message, at))
		if (at->cmsg_level == SOL_SOCKET && at->cmsg_type == SO_TIMESTAMPING)
			memcpy(stamp, CMSG_DATA(at) + 2 * sizeof(*stamp), sizeof(*stamp));
	return bytes;
}

static void echo(int fd)
{
	static char payload[65536];
	struct timespec came, left;
	struct sockaddr_in peer;
	ssize_t bytes = receive(fd, (struct iovec){ payload, sizeof(payload) }, 0, &peer, &came);

	if (sendto(fd, payload, bytes, 0, (struct sockaddr *)&peer, sizeof(peer)) < 0)
		err(1, "sendto");
	printf("%zd bytes came at %ld.%09ld, and their echo ", bytes, came.tv_sec, came.tv_nsec);
	/* There is no stamp if somebody else's frame left at the same moment. */
	if (poll(&(struct pollfd){ .fd = fd }, 1, 100) == 1) {
		receive(fd, (struct iovec){ 0 }, MSG_ERRQUEUE, &peer, &left);
		printf("left at %ld.%09ld\n", left.tv_sec, left.tv_nsec);
	} else {
		puts("was not stamped");
	}
}

int main(int argc, char **argv)
{
	const int flags = SOF_TIMESTAMPING_RX_HARDWARE | SOF_TIMESTAMPING_TX_HARDWARE |
			  SOF_TIMESTAMPING_RAW_HARDWARE | SOF_TIMESTAMPING_OPT_TSONLY;
	char *end = NULL;
	long port = argc == 3 ? strtol(argv[2], &end, 10) : 0;
	struct sockaddr_in name = { .sin_family = AF_INET, .sin_port = htons(port) };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	if (port < 1 || port > 65535 || *end)
		errx(2, "usage: tickwire run timestamps INTERFACE UDP-PORT");
	turn_stamps_on(fd, argv[1]);
	if (setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPING, &flags, sizeof(flags)) ||
	    bind(fd, (struct sockaddr *)&name, sizeof(name)))
		err(1, "cannot listen on port %ld", port);
	setlinebuf(stdout);
	printf("listening on port %ld\n", port);
	for (;;)
		echo(fd);
}
