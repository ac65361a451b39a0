/* A blocking socket that neither masks nor checks anything. It shows what the server can do. */
#include "client.h"
#include "wire.h"

#include <err.h>
#include <glib.h>
#include <netinet/in.h>

static BIO *wire;

BIO *bare_connect(const char *url) {
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
    struct sockaddr_in address = {AF_INET, htons(g_uri_get_port(uri)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, (void *)&address, sizeof address) != 0)
        err(EXIT_FAILURE, "%s", url);
    SSL_CTX *tls = g_str_has_prefix(url, "https") ? SSL_CTX_new(TLS_client_method()) : NULL;
    wire = wire_open(fd, tls, true);
    SSL_CTX_free(tls);
    BIO_printf(wire, "GET " SOCKET_PATH " HTTP/1.1\r\nAuthorization: Bearer %s\r\n\r\n",
               getenv("MIOSA_API_KEY"));
    char line[LINE_SIZE];
    while (BIO_flush(wire) > 0 && BIO_gets(wire, line, sizeof line) > (int)strlen("\r\n"))
        ;
    return wire;
}

static void open_socket(const char *url) {
    bare_connect(url);
}

static void send_unmasked(const char *bytes, size_t size) {
    for (size_t sent = 0; sent < size; sent += FRAME_SIZE)
        wire_write(wire, OPCODE_BINARY, bytes + sent, MIN(size - sent, FRAME_SIZE), true);
    if (BIO_flush(wire) <= 0)
        errx(EXIT_FAILURE, "cannot send");
}

static size_t receive_frame(void) {
    struct frame frame;
    if (!wire_read(wire, &frame))
        errx(EXIT_FAILURE, "the connection ended");
    return frame.size;
}

static void close_socket(void) {
    BIO_free_all(wire);
}

const struct way through_bare_socket = {"bare", open_socket, send_unmasked, receive_frame,
                                        close_socket};
