/* One request past its first line, and the reply or WebSocket that follows, on libwebsockets. */
#pragma once

#include <glib.h>
#include <libwebsockets.h>
#include <stdbool.h>

struct service {
    struct lws_vhost *vhost;
    char *key;
    void (*on_reply)(void);
};

enum exchange_event {
    EXCHANGE_TRUSTED,  /* the client has shown the key */
    EXCHANGE_UPGRADED, /* it is a terminal's WebSocket, and needs the socket no longer */
    /* Exactly one of these comes last. */
    EXCHANGE_REUSABLE, /* the reply is out, and another request may follow */
    EXCHANGE_FINAL,    /* the reply is out, and nothing may follow */
    EXCHANGE_LOST,
};

/* Borrows the socket, whose next bytes are the headers. If it fails, no event follows. */
bool exchange_start(const struct service *service, int socket, const GString *line,
                    void (*tell)(void *context, enum exchange_event event), void *context);

/* For every event of libwebsockets. False if it is to close the connection. */
bool exchange_dispatch(struct lws *wsi, enum lws_callback_reasons reason, void *in, size_t length);
