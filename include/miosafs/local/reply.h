/* A response on its way out through libwebsockets, one piece at a time. */
#pragma once

#include "miosafs/local/call.h"

enum {
    REPLY_WRITE_BYTES = 256 * 1024 /* the most that is given to libwebsockets at once */
};

struct lws;

struct reply {
    struct response *response;
    enum piece piece; /* what the response's present piece is */
    size_t sent;      /* of that piece */
    bool chunked;
};

/* Puts the headers before the first piece. Without a response, it makes one of the refusal. */
void reply_begin(struct reply *reply, struct lws *wsi, const struct call *call, bool keep_alive);

/* Writes some of the piece; all, if it is small. False if the connection has failed. */
bool reply_write(struct reply *reply, struct lws *wsi);
bool reply_piece_is_sent(const struct reply *reply);

/* Blocks for the next piece. */
void reply_fetch(struct reply *reply);
