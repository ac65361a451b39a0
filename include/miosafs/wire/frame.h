/* The codec of both ends of the channel: pure functions, on libc and zlib alone. */
#pragma once

#include "miosafs/wire/protocol.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WIRE_FIELDS_MAX 24
#define WIRE_BYTES_MAX (512 * 1024)

/* A field that was not sent is 0. */
struct wire_frame {
    uint8_t type;
    uint64_t id;
    uint64_t fields[WIRE_FIELDS_MAX];
    const void *bytes;
    size_t size;
};

/* `out` takes wire_encoded_size bytes. */
size_t wire_encoded_size(const struct wire_frame *frame);
void wire_encode(const struct wire_frame *frame, uint8_t *out);

enum wire_decoding {
    WIRE_DECODED,
    WIRE_NEEDS_MORE,
    WIRE_IS_DAMAGED,
};

/* Reads the first frame, which then points into `bytes`, and sets `used` to its length. */
enum wire_decoding wire_decode(const uint8_t *bytes, size_t size, struct wire_frame *frame,
                               size_t *used);

/* CRC-32, as zlib's. Begin with 0. */
uint32_t wire_crc(uint32_t crc, const void *bytes, size_t size);

/* The self-test: every byte value, and the pairs that terminals like to change. */
#define WIRE_PATTERN_SIZE 264
void wire_pattern(uint8_t out[WIRE_PATTERN_SIZE]);
bool wire_has_pattern(const struct wire_frame *frame);

/* A command's two outputs share one stream, in records: a head, then up to 65,535 bytes. */
#define WIRE_RECORD_HEAD 3
void wire_record_head(bool is_stderr, size_t size, uint8_t out[WIRE_RECORD_HEAD]);

/* Zero it. */
struct wire_records {
    uint8_t head[WIRE_RECORD_HEAD];
    size_t head_size, left;
};

/* Skips heads at the start of `*bytes`, and returns how many of the rest are one record's. */
size_t wire_records_next(struct wire_records *records, const uint8_t **bytes, size_t *size,
                         bool *is_stderr);
