/*
 * A connection turned into a WebSocket, on wslay, which also answers pings and closes. Past the
 * handshake nothing here blocks: the owner polls the socket.
 */
#pragma once

#include "miosafs/local/http/connection.h"

#include <wslay/wslay.h>

/* Fill in the first three. */
struct http_websocket {
    struct http_connection *connection;
    void (*on_message)(void *context, bool is_text, const char *bytes, size_t length);
    void *context;
    wslay_event_context_ptr wslay; /* queue messages here, and free it at the end */
    bool is_readable;
};

bool http_offers_websocket(const struct http_head *head, const char *protocol);
void http_websocket_accept(struct http_websocket *websocket, const char *protocol);

/* What to poll the socket for. */
short http_websocket_events(const struct http_websocket *websocket, bool wants_messages);

/* Receives and sends what it can, given what poll found. False once it is closed or lost. */
bool http_websocket_advance(struct http_websocket *websocket, short events);
