#include "miosafs/wire/frame.h"

#include <string.h>
#include <zlib.h>

/* The type, the number of fields, the number of bytes, the id. */
#define HEAD_SIZE (1 + 1 + 4 + 8)
#define CRC_SIZE 4

static uint8_t *put_number(uint8_t *out, uint64_t number, size_t size) {
    for (size_t i = 0; i < size; i++)
        *out++ = (uint8_t)(number >> 8 * i);
    return out;
}

static uint64_t get_number(const uint8_t *bytes, size_t size) {
    uint64_t number = 0;
    while (size > 0)
        number = number << 8 | bytes[--size];
    return number;
}

uint32_t wire_crc(uint32_t crc, const void *bytes, size_t size) {
    return size > 0 ? (uint32_t)crc32_z(crc, bytes, size) : crc;
}

static size_t field_count(const struct wire_frame *frame) {
    size_t count = WIRE_FIELDS_MAX;
    while (count > 0 && frame->fields[count - 1] == 0)
        count--;
    return count;
}

size_t wire_encoded_size(const struct wire_frame *frame) {
    return HEAD_SIZE + 8 * field_count(frame) + frame->size + CRC_SIZE;
}

void wire_encode(const struct wire_frame *frame, uint8_t *out) {
    size_t count = field_count(frame);
    uint8_t *at = put_number(put_number(out, frame->type, 1), count, 1);
    at = put_number(put_number(at, frame->size, 4), frame->id, 8);
    for (size_t i = 0; i < count; i++)
        at = put_number(at, frame->fields[i], 8);
    if (frame->size > 0)
        memcpy(at, frame->bytes, frame->size);
    at += frame->size;
    put_number(at, wire_crc(0, out, (size_t)(at - out)), CRC_SIZE);
}

enum wire_decoding wire_decode(const uint8_t *bytes, size_t size, struct wire_frame *frame,
                               size_t *used) {
    if (size > 0 && bytes[0] < WIRE_HELLO)
        return WIRE_IS_DAMAGED;
    if (size < HEAD_SIZE)
        return WIRE_NEEDS_MORE;
    size_t count = bytes[1], data_size = (size_t)get_number(bytes + 2, 4);
    if (count > WIRE_FIELDS_MAX || data_size > WIRE_BYTES_MAX)
        return WIRE_IS_DAMAGED;
    size_t checked = HEAD_SIZE + 8 * count + data_size;
    if (size < checked + CRC_SIZE)
        return WIRE_NEEDS_MORE;
    if (wire_crc(0, bytes, checked) != get_number(bytes + checked, CRC_SIZE))
        return WIRE_IS_DAMAGED;
    *frame = (struct wire_frame){bytes[0], get_number(bytes + 6, 8),
                                 .bytes = bytes + checked - data_size, .size = data_size};
    for (size_t i = 0; i < count; i++)
        frame->fields[i] = get_number(bytes + HEAD_SIZE + 8 * i, 8);
    *used = checked + CRC_SIZE;
    return WIRE_DECODED;
}

void wire_pattern(uint8_t out[WIRE_PATTERN_SIZE]) {
    static const uint8_t pairs[] = {'\r', '\n', '\r', '\0', '\r', '~', '.', '\n'};
    for (size_t i = 0; i < WIRE_PATTERN_SIZE; i++)
        out[i] = i < 256 ? (uint8_t)i : pairs[i - 256];
}

bool wire_has_pattern(const struct wire_frame *frame) {
    uint8_t pattern[WIRE_PATTERN_SIZE];
    wire_pattern(pattern);
    return frame->size == sizeof pattern && memcmp(frame->bytes, pattern, sizeof pattern) == 0;
}

void wire_record_head(bool is_stderr, size_t size, uint8_t out[WIRE_RECORD_HEAD]) {
    put_number(put_number(out, is_stderr, 1), size, 2);
}

size_t wire_records_next(struct wire_records *records, const uint8_t **bytes, size_t *size,
                         bool *is_stderr) {
    while (records->left == 0 && *size > 0) {
        records->head[records->head_size++] = *(*bytes)++;
        --*size;
        if (records->head_size == WIRE_RECORD_HEAD) {
            records->head_size = 0;
            records->left = (size_t)get_number(records->head + 1, 2);
        }
    }
    size_t count = records->left < *size ? records->left : *size;
    records->left -= count;
    *is_stderr = records->head[0] != 0;
    return count;
}
