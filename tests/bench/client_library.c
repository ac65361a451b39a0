/* The floor: libwebsockets on its own loop, which writes at once and copies no output. */
#include "client.h"
#include "wire.h"

#include <err.h>
#include <glib.h>
#include <libwebsockets.h>

static struct lws_context *context;
static struct lws *connection;
static size_t received;
static bool is_writable;

static int on_event(struct lws *wsi, enum lws_callback_reasons reason, void *user G_GNUC_UNUSED,
                    void *in, size_t size) {
    if (reason == LWS_CALLBACK_CLIENT_RECEIVE) {
        received += size;
    } else if (reason == LWS_CALLBACK_CLIENT_WRITEABLE) {
        is_writable = true;
    } else if (reason == LWS_CALLBACK_CLIENT_APPEND_HANDSHAKE_HEADER) {
        g_autofree char *bearer = g_strconcat("Bearer ", getenv("MIOSA_API_KEY"), NULL);
        unsigned char **at = in;
        return lws_add_http_header_by_name(
            wsi, (const unsigned char *)"Authorization:", (const unsigned char *)bearer,
            (int)strlen(bearer), at, *at + size);
    } else if (connection && (reason == LWS_CALLBACK_CLIENT_CONNECTION_ERROR ||
                              reason == LWS_CALLBACK_CLIENT_CLOSED)) {
        errx(EXIT_FAILURE, "the connection ended: %s", in ? (char *)in : "closed");
    }
    return 0;
}

static void open_connection(const char *url) {
    static const struct lws_protocols protocols[2] = {
        {.name = SUBPROTOCOL, .callback = on_event, .rx_buffer_size = WRITE_MAX},
    };
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
    lws_set_log_level(LLL_ERR, NULL);
    context = lws_create_context(&(struct lws_context_creation_info){
        .port = CONTEXT_PORT_NO_LISTEN,
        .protocols = protocols,
        .options = LWS_SERVER_OPTION_DO_SSL_GLOBAL_INIT,
        .pt_serv_buf_size = WRITE_MAX,
    });
    connection = lws_client_connect_via_info(&(struct lws_client_connect_info){
        .context = context,
        .address = "127.0.0.1",
        .host = g_uri_get_host(uri),
        .port = g_uri_get_port(uri),
        .path = SOCKET_PATH,
        .protocol = SUBPROTOCOL,
        .alpn = "http/1.1",
        .ssl_connection = g_str_has_prefix(url, "https") ? LCCSCF_USE_SSL : 0,
    });
    if (!connection)
        errx(EXIT_FAILURE, "cannot connect to %s", url);
}

static void send_frames(const char *bytes, size_t size) {
    for (size_t sent = 0; sent < size; sent += FRAME_SIZE) {
        unsigned char frame[LWS_PRE + FRAME_SIZE];
        size_t part = MIN(size - sent, FRAME_SIZE);
        memcpy(frame + LWS_PRE, bytes + sent, part);
        if (lws_write(connection, frame + LWS_PRE, part, LWS_WRITE_BINARY) < 0)
            errx(EXIT_FAILURE, "cannot send");
        is_writable = !lws_partial_buffered(connection);
        if (!is_writable)
            lws_callback_on_writable(connection);
        while (!is_writable)
            lws_service(context, 0);
    }
}

static size_t receive_frames(void) {
    while (received == 0)
        lws_service(context, 0);
    size_t size = received;
    received = 0;
    return size;
}

static void close_connection(void) {
    connection = NULL;
    lws_context_destroy(context);
}

const struct way through_library = {"floor", open_connection, send_frames, receive_frames,
                                    close_connection};
