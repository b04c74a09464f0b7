// SPDX-License-Identifier: MIT
/*
 * A tap interface as a device, with nothing but the public device interface. Each frame has a
 * virtio-net header in front, which is how offloads are asked of Linux and reported by it.
 */
#include <fcntl.h>
#include <linux/if_ether.h>
#include <linux/if_tun.h>
#include <linux/virtio_net.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "native/device.h"
#include "native/public.h"
#include "raw/internal.h"

#define TUN_PATH    "/dev/net/tun"
#define DEFAULT_MTU 1500
#define LEAST_MTU   576
#define MOST_MTU    9000

struct tap {
	int fd;
	/* A byte more than the longest frame needs, since a read hides that it cut one short. */
	uint32_t slot_bytes;
	uint8_t slots[];
};

static int tap_receive(void *device, struct tickwire_incoming *frames, unsigned int room)
{
	/* The first means that the frame never left this machine, and has no checksum yet. */
	const uint8_t trusted = VIRTIO_NET_HDR_F_NEEDS_CSUM | VIRTIO_NET_HDR_F_DATA_VALID;
	struct tap *tap = device;
	struct virtio_net_hdr header;
	int count = 0;

	for (unsigned int reads = 0; reads < room && reads < TICKWIRE_BURST; reads++) {
		uint8_t *slot = tap->slots + (size_t)count * tap->slot_bytes;
		ssize_t bytes = read(tap->fd, slot, tap->slot_bytes);

		if (bytes < (ssize_t)sizeof(header))
			break;
		if (bytes == tap->slot_bytes)
			continue;
		memcpy(&header, slot, sizeof(header));
		frames[count++] = (struct tickwire_incoming){
			.data = slot + sizeof(header),
			.length = bytes - sizeof(header),
			.flags = header.flags & trusted ? TICKWIRE_CHECKED : 0,
		};
	}
	return count;
}

static struct virtio_net_hdr offloads_of(const struct tickwire_outgoing *frame)
{
	struct virtio_net_hdr header = { 0 };

	if (frame->sum_at) {
		header.flags = VIRTIO_NET_HDR_F_NEEDS_CSUM;
		header.csum_start = frame->sum_from;
		header.csum_offset = frame->sum_at - frame->sum_from;
	}
	if (frame->segment_size) {
		header.gso_type = VIRTIO_NET_HDR_GSO_TCPV4;
		header.gso_size = frame->segment_size;
		header.hdr_len = frame->header_length;
	}
	return header;
}

static int tap_transmit(void *device, const struct tickwire_outgoing *frames, unsigned int count)
{
	const struct tap *tap = device;

	for (unsigned int i = 0; i < count; i++) {
		const struct tickwire_outgoing *frame = &frames[i];
		struct virtio_net_hdr header = offloads_of(frame);
		struct iovec parts[2 + TICKWIRE_PIECES] = {
			{ &header, sizeof(header) },
			{ (void *)frame->header, frame->header_length },
		};

		memcpy(parts + 2, frame->pieces, frame->piece_count * sizeof(*parts));
		/* Any other failure, such as a link that is down, loses the frame as a cable would.
		 */
		if (writev(tap->fd, parts, 2 + frame->piece_count) < 0 && errno == EAGAIN)
			return i;
	}
	return count;
}

static void tap_close(void *device)
{
	struct tap *tap = device;

	/* A persistent tap would go on giving unfinished checksums to its next user. */
	ioctl(tap->fd, TUNSETOFFLOAD, 0UL);
	close(tap->fd);
	free(tap);
}

static int fail_to_open(int error)
{
	if (error == ENOENT || error == ENODEV)
		return tw_raw_fail(error, "there is no " TUN_PATH ". Run `modprobe tun` as root, "
					  "or give the container that device");
	if (error == EACCES || error == EPERM)
		return tw_raw_fail(error, "you may not open " TUN_PATH ". Run as root, or allow it "
					  "with `chmod 666 " TUN_PATH "`");
	return tw_raw_fail(error, "cannot open " TUN_PATH ": %s", strerror(error));
}

static int fail_to_attach(const char *name, bool exists, int error)
{
	if (error == EPERM && exists)
		return tw_raw_fail(error,
				   "the tap %s is not yours. Run as its owner, or have root "
				   "make one with `ip tuntap add NAME mode tap user $USER`",
				   name);
	if (error == EPERM)
		return tw_raw_fail(error,
				   "there is no tap %s, and you may not create one. Have root run "
				   "`ip tuntap add %s mode tap user $USER`",
				   name, name);
	if (error == EBUSY)
		return tw_raw_fail(error, "the tap %s is in use. Give each context its own", name);
	if (error == EINVAL && exists)
		return tw_raw_fail(error, "%s is not a tap with one queue. Choose another name",
				   name);
	return tw_raw_fail(error, "cannot attach to the tap %s: %s", name, strerror(error));
}

/* Only for a tap that we made. One that was there is as its administrator wants it. */
static int bring_up(struct ifreq *request, uint32_t mtu)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int error = 0;

	request->ifr_mtu = mtu;
	if (fd < 0 || ioctl(fd, SIOCSIFMTU, request) || ioctl(fd, SIOCGIFFLAGS, request)) {
		error = errno;
	} else {
		request->ifr_flags |= IFF_UP;
		error = ioctl(fd, SIOCSIFFLAGS, request) ? errno : 0;
	}
	if (fd >= 0)
		close(fd);
	if (error)
		return tw_raw_fail(error, "cannot bring the tap %s up: %s", request->ifr_name,
				   strerror(error));
	return 0;
}

static int attach(int fd, const char *name, uint32_t mtu, uint32_t offloads)
{
	struct ifreq request = { .ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR };
	int header_bytes = sizeof(struct virtio_net_hdr);
	/* What Linux may leave undone. Never segmentation, so that its frames fit the MTU. */
	unsigned long undone = offloads & TICKWIRE_TX_CHECKSUM ? TUN_F_CSUM : 0;
	bool exists = if_nametoindex(name);

	memcpy(request.ifr_name, name, strlen(name));
	if (ioctl(fd, TUNSETIFF, &request) || ioctl(fd, TUNSETVNETHDRSZ, &header_bytes) ||
	    ioctl(fd, TUNSETOFFLOAD, undone))
		return fail_to_attach(name, exists, errno);
	return exists ? 0 : bring_up(&request, mtu);
}

static bool is_interface_name(const char *name)
{
	size_t length = strnlen(name, IFNAMSIZ);

	/* Linux would put a number in place of "%d", and the caller could not learn which. */
	return length && length < IFNAMSIZ && !strpbrk(name, "%/: \t\n\v\f\r") &&
	       strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

static int open_tap(const char *name, uint32_t mtu, uint32_t offloads, struct tap **opened)
{
	uint32_t slot_bytes = sizeof(struct virtio_net_hdr) + ETH_HLEN + mtu + 1;
	struct tap *tap = malloc(sizeof(*tap) + (size_t)TICKWIRE_BURST * slot_bytes);
	int error;

	if (!tap)
		return tw_raw_fail(ENOMEM, "out of memory for the tap %s. Free some", name);
	tap->slot_bytes = slot_bytes;
	tap->fd = open(TUN_PATH, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	error = tap->fd < 0 ? fail_to_open(errno) : attach(tap->fd, name, mtu, offloads);
	if (!error) {
		*opened = tap;
		return 0;
	}
	if (tap->fd >= 0)
		close(tap->fd);
	free(tap);
	return error;
}

TW_EXPORT int tickwire_add_tap(struct tickwire_context *context, const char *interface,
			       const struct tickwire_device_config *config)
{
	static const struct tickwire_device_ops ops = {
		.receive = tap_receive,
		.transmit = tap_transmit,
		.close = tap_close,
	};
	struct tap *tap = NULL;
	uint32_t mtu;
	int result;

	if (!context || !interface || !config)
		return tw_raw_fail(EINVAL, "a tap needs a context, a name and a configuration");
	if (!is_interface_name(interface))
		return tw_raw_fail(EINVAL,
				   "\"%.40s\" cannot name a tap. Use 1 to %d characters, with no "
				   "space, slash, colon or percent sign",
				   interface, IFNAMSIZ - 1);
	mtu = config->mtu ? config->mtu : DEFAULT_MTU;
	if (mtu < LEAST_MTU || mtu > MOST_MTU)
		return tw_raw_fail(EINVAL, "a tap cannot have an MTU of %u. Choose from %d to %d",
				   mtu, LEAST_MTU, MOST_MTU);
	result = open_tap(interface, mtu, config->offloads, &tap);
	if (!tap)
		return result;
	result = tw_device_add(context, &ops, tap, config, tap->fd);
	if (result < 0)
		tap_close(tap);
	return result;
}
