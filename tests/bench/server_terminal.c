#include "server_terminal.h"

#include <glib.h>
#include <openssl/sha.h>

#define ACCEPT_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
#define FLOOD "flood "
#define OUTPUT_LINE "\033[32mcompiling\033[0m src/one/of/very/many/files.c ... done in 3 ms\r\n"

static void flood(BIO *wire, size_t left) {
    char text[FRAME_SIZE];
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = OUTPUT_LINE[i % strlen(OUTPUT_LINE)];
    while (left > 0 && wire_write(wire, OPCODE_BINARY, text, MIN(left, sizeof text)))
        left -= MIN(left, sizeof text);
}

void terminal_serve(BIO *wire, const char *websocket_key) {
    g_autofree char *challenge = g_strconcat(websocket_key, ACCEPT_SUFFIX, NULL);
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA1((unsigned char *)challenge, strlen(challenge), digest);
    g_autofree char *proof = g_base64_encode(digest, sizeof digest);
    BIO_printf(wire,
               "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
               "Sec-WebSocket-Protocol: " SUBPROTOCOL "\r\nSec-WebSocket-Accept: %s\r\n\r\n",
               proof);
    wire_write(wire, OPCODE_BINARY, "$", 1);

    struct frame frame = {0};
    while (BIO_flush(wire) > 0 && frame.opcode != OPCODE_CLOSE && wire_read(wire, &frame)) {
        if (frame.opcode == OPCODE_BINARY && g_str_has_prefix(frame.payload, FLOOD))
            flood(wire, strtoull(frame.payload + strlen(FLOOD), NULL, 10));
        else if (frame.opcode == OPCODE_PING)
            wire_write(wire, OPCODE_PONG, frame.payload, frame.size);
        else if (frame.opcode == OPCODE_BINARY || frame.opcode == OPCODE_CLOSE)
            wire_write(wire, frame.opcode, frame.payload, frame.size);
    }
}
