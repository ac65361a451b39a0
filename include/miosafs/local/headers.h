/* A request's headers, as libwebsockets has parsed them. */
#pragma once

#include "miosafs/local/call.h"

/*
 * What libwebsockets is given in place of the request line. It knows no chunked bodies, so it is
 * told of one without end, and passes on every byte for a `struct framing` to read.
 */
#define HEADERS_PREAMBLE "GET / HTTP/1.1\r\nContent-Length: 999999999999\r\n"

struct lws;

struct headers {
    struct framing body; /* FRAMING_BROKEN if its length is unclear */
    bool keep_alive;
    bool awaits_continue;
};

/* Also fills in the call's headers. */
struct headers headers_read(struct lws *wsi, struct call *call);

bool headers_offer_websocket(struct lws *wsi, const char *protocol);
