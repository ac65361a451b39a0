/* Blocking WebSocket frames over TLS, for the server. */
#pragma once

#include <openssl/ssl.h>
#include <stdbool.h>

/* What one read of a pty yields, and so the size of a busy terminal's frames. */
#define FRAME_SIZE 4096
#define LINE_SIZE 1024
#define SUBPROTOCOL "miosa-terminal-v1"
#define SOCKET_PATH "/api/v1/sandboxes/id-0/terminal/stream"

enum opcode {
    OPCODE_BINARY = 2,
    OPCODE_CLOSE = 8,
    OPCODE_PING = 9,
    OPCODE_PONG = 10,
};

struct frame {
    enum opcode opcode;
    size_t size;
    char payload[FRAME_SIZE + 1];
};

/* A buffered stream that owns `fd`. Free it with BIO_free_all. */
BIO *wire_open(int fd, SSL_CTX *tls);

/* False at the end of the stream, or for a frame over FRAME_SIZE. */
bool wire_read(BIO *wire, struct frame *frame);

/* Needs a BIO_flush. */
bool wire_write(BIO *wire, enum opcode opcode, const void *payload, size_t size);
