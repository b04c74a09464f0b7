// SPDX-License-Identifier: MIT
/* <exasock/extensions.h> */
#include "exasock/extensions.h"

#include <string.h>

#include "preload/fd.h"
#include "preload/libc.h"
#include "wire/build.h"

struct headers {
	struct tw_ip_header ip;
	struct tw_tcp_header tcp;
} __attribute__((packed, may_alias));

TW_EXPORT int exasock_loaded(void)
{
	return 1;
}

TW_EXPORT uint32_t exasock_version_code(void)
{
	return EXASOCK_VERSION(2, 7, 6);
}

TW_EXPORT const char *exasock_version_text(void)
{
	return "2.7.6-tickwire-" TW_VERSION;
}

static int name_card(unsigned int number, char *to, size_t room)
{
	char name[sizeof("exanic99")] = "exanic", *digit = name + strlen(name);

	if (number >= 10)
		*digit++ = (char)('0' + number / 10);
	*digit++ = (char)('0' + number % 10);
	if (room <= (size_t)(digit - name))
		return -ERANGE;
	memcpy(to, name, digit - name + 1);
	return 0;
}

TW_EXPORT int exasock_tcp_get_device(int fd, char *dev, size_t dev_len, int *port_num)
{
	struct tw_handle handle = tw_fd_socket_anew(fd);
	const struct tw_board_port *port = NULL;
	int error = handle.sock ? tw_delegate_port(handle, &port) : -EOPNOTSUPP;

	if (!error && dev)
		error = name_card(port->card, dev, dev_len);
	if (!error && port_num)
		*port_num = port->number;
	return (int)tw_result(error);
}

TW_EXPORT ssize_t exasock_tcp_build_header(int fd, void *buf, size_t len, size_t offset, int flags)
{
	struct tw_handle handle = tw_fd_socket_anew(fd);
	uint8_t header[TW_DELEGATE_HEADER_MAX];
	int bytes;

	if (offset || flags || (len && !buf))
		return tw_result(-EINVAL);
	bytes = handle.sock ? tw_delegate_header(handle, header) : -EOPNOTSUPP;
	if (bytes > 0 && len)
		memcpy(buf, header, tw_min(len, (size_t)bytes));
	return tw_result(bytes);
}

/* NULL, with errno set, if they cannot be there. */
static struct headers *headers_in(void *hdr, size_t hdr_len, size_t data_len)
{
	if (hdr && hdr_len >= sizeof(struct headers) &&
	    data_len <= UINT16_MAX - sizeof(struct headers))
		return (struct headers *)((char *)hdr + hdr_len) - 1;
	errno = EINVAL;
	return NULL;
}

TW_EXPORT int exasock_tcp_set_length(void *hdr, size_t hdr_len, size_t data_len)
{
	struct headers *headers = headers_in(hdr, hdr_len, data_len);

	if (!headers)
		return -1;
	headers->ip.total_length = tw_be16(sizeof(*headers) + data_len);
	headers->ip.checksum = 0;
	headers->ip.checksum = tw_sum_finish(tw_sum(&headers->ip, sizeof(headers->ip)));
	return 0;
}

TW_EXPORT int exasock_tcp_calc_checksum(void *hdr, size_t hdr_len, const void *data,
					size_t data_len)
{
	struct headers *headers = headers_in(data || !data_len ? hdr : NULL, hdr_len, data_len);
	uint64_t sum;

	if (!headers)
		return -1;
	headers->tcp.checksum = 0;
	sum = tw_sum_pseudo(&(struct tw_tuple){ headers->ip.destination, headers->ip.source, 0, 0 },
			    TW_PROTO_TCP, sizeof(headers->tcp) + data_len);
	sum = tw_sum_add(sum, tw_sum(&headers->tcp, sizeof(headers->tcp)));
	headers->tcp.checksum = tw_sum_finish(tw_sum_add(sum, tw_sum(data, data_len)));
	return 0;
}

TW_EXPORT int exasock_tcp_send_advance(int fd, const void *buf, size_t len)
{
	struct tw_handle handle = tw_fd_socket_anew(fd);

	if (len && !buf)
		return (int)tw_result(-EINVAL);
	return (int)tw_result(handle.sock ? tw_delegate_advance(handle, buf, len) : -EOPNOTSUPP);
}
