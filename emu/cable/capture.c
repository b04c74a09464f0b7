// SPDX-License-Identifier: MIT
#include "cable/capture.h"

#define PCAP_MAGIC    0xa1b2c3d4
#define SNAP_BYTES    262144
#define LINK_ETHERNET 1

struct file_header {
	uint32_t magic;
	uint16_t major, minor;
	uint32_t reserved[2];
	uint32_t snap_bytes;
	uint32_t link_type;
};

struct frame_header {
	uint32_t seconds, microseconds;
	uint32_t stored_bytes, bytes;
};

bool capture_begin(FILE *file)
{
	const struct file_header header = { PCAP_MAGIC, 2, 4, { 0 }, SNAP_BYTES, LINK_ETHERNET };

	return fwrite(&header, sizeof(header), 1, file) == 1 && fflush(file) == 0;
}

bool capture_frame(FILE *file, int64_t unix_ns, const uint8_t *frame, size_t bytes)
{
	int64_t microseconds = unix_ns / 1000;
	struct frame_header header = { microseconds / 1000000, microseconds % 1000000, bytes,
				       bytes };

	return fwrite(&header, sizeof(header), 1, file) == 1 &&
	       fwrite(frame, 1, bytes, file) == bytes && fflush(file) == 0;
}
