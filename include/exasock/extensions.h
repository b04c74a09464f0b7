/* SPDX-License-Identifier: MIT */
/*
 * Source compatibility with exasock's extensions. Link with -lexasock_ext, whose stubs the
 * preloaded library overrides. Without that library the first three return 0, 0 and NULL, and the
 * rest fail with EOPNOTSUPP.
 */
#ifndef TW_EXASOCK_EXTENSIONS_H
#define TW_EXASOCK_EXTENSIONS_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EXASOCK_VERSION(major, minor, revision) ((major)*65536 + (minor)*256 + (revision))

int exasock_loaded(void);
/* The release of exasock whose interface this is: EXASOCK_VERSION(2, 7, 6). */
uint32_t exasock_version_code(void);
const char *exasock_version_text(void);

/*
 * The rest return -1 with errno set on failure. Those with `fd` give EOPNOTSUPP unless it is an
 * accelerated TCP socket, and ENOTCONN unless it has a connection.
 */

/* The card, as libexanic names it, and the port. ERANGE: `dev` is too small. */
int exasock_tcp_get_device(int fd, char *dev, size_t dev_len, int *port_num);

/*
 * A delegated send has five steps: build the header, set its length, set its checksum, send the
 * frame by other means, and advance. Nothing checks the peer's window or the segment's size. A
 * socket with an ATE id gives EOPNOTSUPP.
 */

/*
 * Writes the Ethernet, IP and TCP headers of the next segment, and returns their length even if
 * `len` cut them short: 54, or 58 with a VLAN tag. They are good until anything else is sent.
 * EINVAL: `offset` or `flags` is not 0. EPIPE: sending is shut down. EAGAIN: it is still
 * connecting, ARP has not answered, or bytes of an earlier send() have yet to leave.
 */
ssize_t exasock_tcp_build_header(int fd, void *buf, size_t len, size_t offset, int flags);

/* These two take the last 40 bytes of `hdr` to be IP and TCP. EINVAL: a length is impossible. */
int exasock_tcp_set_length(void *hdr, size_t hdr_len, size_t data_len);
int exasock_tcp_calc_checksum(void *hdr, size_t hdr_len, const void *data, size_t data_len);

/*
 * Keeps the bytes for retransmission, and moves the sequence number on. EINVAL: a send() since the
 * header was built has bytes waiting. ENOBUFS: too much is unacknowledged.
 */
int exasock_tcp_send_advance(int fd, const void *buf, size_t len);

/* The vendor's profiling. They only set errno. */
void print_exasock_latencies(void);
void clear_latencies(void);

#ifdef __cplusplus
}
#endif

#endif
