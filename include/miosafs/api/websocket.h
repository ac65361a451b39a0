/* A client's WebSocket frames, as pure functions. socket_stream.c says why they are ours. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* More of a text message is checked, and dropped. */
#define WEBSOCKET_TEXT_MAX 4096

enum websocket_opcode {
    WEBSOCKET_CONTINUATION,
    WEBSOCKET_TEXT,
    WEBSOCKET_BINARY,
    WEBSOCKET_CLOSE = 8,
    WEBSOCKET_PING,
    WEBSOCKET_PONG,
    WEBSOCKET_NOTHING = 16,
    WEBSOCKET_MALFORMED,
};

enum websocket_close_code {
    WEBSOCKET_NORMAL = 1000,
    WEBSOCKET_PROTOCOL_ERROR = 1002,
    WEBSOCKET_NO_CODE = 1005, /* stands for a close with no body */
    WEBSOCKET_INVALID_TEXT = 1007,
};

/* Within a character of UTF-8: how many bytes are to come, and the range of the next. */
struct websocket_character {
    uint8_t missing, low, high;
};

/* Zero it. */
struct websocket_reader {
    uint8_t head[10];
    size_t head_size;
    uint64_t left;   /* of the frame's payload, once its head is whole */
    uint8_t message; /* the opcode of one that is unfinished, or 0 */
    int violation;   /* the code to close with, once the peer has broken the protocol; or 0 */
    struct websocket_character character;
    GByteArray *text, *control;
};

/* Any part of binary messages, or another one whole. The bytes last until the next call. */
struct websocket_piece {
    enum websocket_opcode kind;
    const uint8_t *bytes;
    size_t size;
    int close_code; /* to answer WEBSOCKET_CLOSE or WEBSOCKET_MALFORMED with */
};

/* Uses up input, and moves binary payloads together in it. WEBSOCKET_NOTHING: all is used up. */
struct websocket_piece websocket_read(struct websocket_reader *reader, uint8_t **input,
                                      size_t *size);
void websocket_reader_finish(struct websocket_reader *reader);

/* `size` is under 65,536. */
void websocket_append_frame(GByteArray *out, enum websocket_opcode opcode, const void *bytes,
                            size_t size, uint32_t mask);
void websocket_append_close(GByteArray *out, int code, uint32_t mask);
