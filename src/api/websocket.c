#include "miosafs/api/websocket.h"

#include <string.h>

enum {
    FINAL = 0x80,
    RESERVED = 0x70,
    OPCODE = 0x0f,
    MASKED = 0x80,
    SHORT_MAX = 125,
    LENGTH_16 = 126,
    LENGTH_64 = 127,
};

static bool has_head(const struct websocket_reader *reader) {
    uint8_t length = reader->head[1] & LENGTH_64;
    return reader->head_size == (length == LENGTH_64 ? 10U : length == LENGTH_16 ? 4U : 2U);
}

static GByteArray *emptied(GByteArray *array) {
    return array ? g_byte_array_set_size(array, 0) : g_byte_array_new();
}

static bool begin_frame(struct websocket_reader *reader) {
    const uint8_t *head = reader->head, opcode = head[0] & OPCODE;
    reader->left = reader->head_size == 2 ? head[1] : 0;
    for (size_t i = 2; i < reader->head_size; i++)
        reader->left = reader->left << 8 | head[i];
    if (head[0] & RESERVED || head[1] & MASKED || reader->left > INT64_MAX)
        return false;
    if (opcode >= WEBSOCKET_CLOSE) {
        reader->control = emptied(reader->control);
        return opcode <= WEBSOCKET_PONG && head[0] & FINAL && reader->left <= SHORT_MAX;
    }
    if (opcode > WEBSOCKET_BINARY || (opcode == WEBSOCKET_CONTINUATION) != (reader->message != 0))
        return false;
    if (opcode == WEBSOCKET_TEXT)
        reader->text = emptied(reader->text);
    reader->message |= opcode;
    return true;
}

/* GLib's check refuses NUL, and needs the whole text. The ranges are RFC 3629's. */
static bool continues_utf8(struct websocket_character *at, const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = bytes[i];
        if (at->missing > 0) {
            if (byte < at->low || byte > at->high)
                return false;
            *at = (struct websocket_character){at->missing - 1, 0x80, 0xbf};
        } else if (byte >= 0x80) {
            if (byte < 0xc2 || byte > 0xf4)
                return false;
            at->missing = (uint8_t)(1 + (byte >= 0xe0) + (byte >= 0xf0));
            at->low = byte == 0xe0 ? 0xa0 : byte == 0xf0 ? 0x90 : 0x80;
            at->high = byte == 0xed ? 0x9f : byte == 0xf4 ? 0x8f : 0xbf;
        }
    }
    return true;
}

/* RFC 6455, 7.4, and the three that were registered later. */
static bool may_be_sent(int code) {
    return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) ||
           (code >= 3000 && code <= 4999);
}

static struct websocket_piece refuse(struct websocket_reader *reader, int code) {
    reader->violation = code;
    return (struct websocket_piece){WEBSOCKET_MALFORMED, .close_code = code};
}

static struct websocket_piece end_message(struct websocket_reader *reader, uint8_t kind,
                                          const GByteArray *whole) {
    struct websocket_piece piece = {kind, whole->data, whole->len, 0};
    if (kind == WEBSOCKET_TEXT && reader->character.missing > 0)
        return refuse(reader, WEBSOCKET_INVALID_TEXT);
    if (kind != WEBSOCKET_CLOSE)
        return piece;
    piece.close_code = piece.size < 2 ? WEBSOCKET_NO_CODE : piece.bytes[0] << 8 | piece.bytes[1];
    if (piece.size == 0)
        return piece;
    if (!may_be_sent(piece.close_code))
        return refuse(reader, WEBSOCKET_PROTOCOL_ERROR);
    struct websocket_character reason = {0};
    if (!continues_utf8(&reason, piece.bytes + 2, piece.size - 2) || reason.missing > 0)
        return refuse(reader, WEBSOCKET_INVALID_TEXT);
    return piece;
}

struct websocket_piece websocket_read(struct websocket_reader *reader, uint8_t **input,
                                      size_t *size) {
    uint8_t *output = *input;
    size_t gathered = 0;
    while (*size > 0 && !reader->violation) {
        if (!has_head(reader)) {
            bool is_more = (**input & ~FINAL) == (reader->message ? 0 : WEBSOCKET_BINARY);
            if (gathered > 0 && reader->head_size == 0 && !is_more)
                break;
            reader->head[reader->head_size++] = *(*input)++;
            --*size;
            if (!has_head(reader))
                continue;
            if (!begin_frame(reader)) {
                reader->violation = WEBSOCKET_PROTOCOL_ERROR;
                break;
            }
        }
        uint8_t kind = (reader->head[0] & OPCODE) >= WEBSOCKET_CLOSE ? reader->head[0] & OPCODE
                                                                     : reader->message;
        GByteArray *whole = kind == WEBSOCKET_TEXT ? reader->text : reader->control;
        size_t count = (size_t)MIN(reader->left, *size);
        if (kind == WEBSOCKET_TEXT && !continues_utf8(&reader->character, *input, count))
            return refuse(reader, WEBSOCKET_INVALID_TEXT);
        if (kind != WEBSOCKET_BINARY)
            g_byte_array_append(whole, *input, (guint)MIN(count, WEBSOCKET_TEXT_MAX - whole->len));
        else if (gathered == 0)
            output = *input;
        else
            memmove(output + gathered, *input, count);
        gathered += kind == WEBSOCKET_BINARY ? count : 0;
        *input += count;
        *size -= count;
        if ((reader->left -= count) > 0)
            break;
        reader->head_size = 0;
        if (reader->head[0] & FINAL && kind < WEBSOCKET_CLOSE)
            reader->message = 0;
        if (reader->head[0] & FINAL && kind != WEBSOCKET_BINARY)
            return end_message(reader, kind, whole);
    }
    if (gathered > 0)
        return (struct websocket_piece){WEBSOCKET_BINARY, output, gathered, 0};
    return (struct websocket_piece){reader->violation ? WEBSOCKET_MALFORMED : WEBSOCKET_NOTHING,
                                    .close_code = reader->violation};
}

void websocket_reader_finish(struct websocket_reader *reader) {
    g_clear_pointer(&reader->text, g_byte_array_unref);
    g_clear_pointer(&reader->control, g_byte_array_unref);
}

void websocket_append_frame(GByteArray *out, enum websocket_opcode opcode, const void *bytes,
                            size_t size, uint32_t mask) {
    uint8_t head[] = {(uint8_t)(FINAL | opcode), (uint8_t)(MASKED | MIN(size, LENGTH_16)),
                      (uint8_t)(size >> 8), (uint8_t)size};
    g_byte_array_append(out, head, size > SHORT_MAX ? 4 : 2);
    g_byte_array_append(out, (const uint8_t *)&mask, sizeof mask);
    g_byte_array_append(out, bytes, (guint)size);
    uint8_t *payload = out->data + out->len - size;
    uint64_t word, masks = (uint64_t)mask << 32 | mask;
    size_t at = 0;
    for (; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, payload + at, sizeof word);
        word ^= masks;
        memcpy(payload + at, &word, sizeof word);
    }
    for (; at < size; at++)
        payload[at] ^= ((const uint8_t *)&mask)[at % sizeof mask];
}

void websocket_append_close(GByteArray *out, int code, uint32_t mask) {
    const uint8_t body[] = {(uint8_t)(code >> 8), (uint8_t)code};
    websocket_append_frame(out, WEBSOCKET_CLOSE, body, code == WEBSOCKET_NO_CODE ? 0 : sizeof body,
                           mask);
}
