#include "wire.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#define BUFFER_SIZE 65536
#define FINAL 0x80
#define MASKED 0x80
#define TWO_BYTE_SIZE 126

BIO *wire_open(int fd, SSL_CTX *tls) {
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    SSL_CTX_set_read_ahead(tls, 1);
    BIO *stream = BIO_push(BIO_new_ssl(tls, false), BIO_new_socket(fd, BIO_CLOSE));
    BIO *buffer = BIO_new(BIO_f_buffer());
    BIO_set_buffer_size(buffer, BUFFER_SIZE);
    return BIO_push(buffer, stream);
}

static bool read_all(BIO *wire, void *bytes, size_t size) {
    return size == 0 || BIO_read(wire, bytes, (int)size) == (int)size;
}

bool wire_read(BIO *wire, struct frame *frame) {
    unsigned char head[4];
    if (!read_all(wire, head, 2))
        return false;
    frame->opcode = head[0] & 0x0f;
    frame->size = head[1] & ~MASKED;
    if (frame->size >= TWO_BYTE_SIZE) {
        if (frame->size > TWO_BYTE_SIZE || !read_all(wire, head + 2, 2))
            return false;
        frame->size = head[2] << 8 | head[3];
    }
    unsigned char mask[4];
    if (frame->size > FRAME_SIZE || !read_all(wire, mask, sizeof mask) ||
        !read_all(wire, frame->payload, frame->size))
        return false;
    for (size_t i = 0; i < frame->size; i++)
        frame->payload[i] = (char)(frame->payload[i] ^ mask[i % sizeof mask]);
    frame->payload[frame->size] = '\0';
    return true;
}

bool wire_write(BIO *wire, enum opcode opcode, const void *payload, size_t size) {
    unsigned char head[4] = {FINAL | opcode, size};
    int head_size = 2;
    if (size >= TWO_BYTE_SIZE) {
        head[1] = TWO_BYTE_SIZE;
        head[head_size++] = size >> 8;
        head[head_size++] = size & 0xff;
    }
    return BIO_write(wire, head, head_size) == head_size &&
           BIO_write(wire, payload, (int)size) == (int)size;
}
