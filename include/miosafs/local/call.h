/* A request and its response, as a handler sees them. One thread uses them at a time. */
#pragma once

#include "miosafs/local/framing.h"
#include "miosafs/local/sandbox.h"

struct upload;

/* Its key has been checked and its sandbox found before any handler sees it. */
struct call {
    int socket; /* only to notice that the client has left */
    struct request_line line;
    char *authorization; /* these headers are NULL if absent */
    char *content_type;
    char *idempotency_key;
    int64_t content_length; /* 0 if it is not declared */
    struct route route;
    struct sandbox *sandbox; /* NULL if the route names none */
    GString *body;
    struct upload *upload;
    struct refusal refusal;
    unsigned status; /* of a successful reply; 200 unless the handler changes it */
};
void call_clear(struct call *call);

/* NULL if absent. */
const char *call_argument(const struct call *call, const char *name);

/* Whether it has `Authorization: Bearer SECRET`; takes the same time for any wrong secret. */
bool call_bears(const struct call *call, const char *secret);

/* Decides all that the headers can. Never blocks. */
bool call_admit(struct call *call, const char *key);

/* Runs the route's handler, which may block. NULL with `call->refusal` filled. */
struct response *call_handle(struct call *call);

enum piece {
    PIECE_LAST,
    PIECE_MORE,
    PIECE_FAILED, /* the body cannot be finished, so the connection must end */
};

enum {
    LENGTH_UNKNOWN = -1
};

struct response {
    const char *type;
    int64_t length;
    GString *piece; /* the whole body, or its start */
    /* NULL, or replaces the piece by the next, never empty, once it is sent. May block. */
    enum piece (*next)(void *source, GString *piece);
    void (*free_source)(void *source);
    void *source;
};

/* Takes the value over. */
struct response *response_of_json(json_t *value);
void response_free(struct response *response); /* accepts NULL */
