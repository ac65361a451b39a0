/* One HTTP request and its reply: a single attempt at a call. */
#pragma once

#include "request.h"
#include "transport.h"

/* Above the 10 MB that an exec may print, once escaped as JSON. */
#define REPLY_MAX (32 * 1024 * 1024)

struct exchange {
    struct api *api;
    const struct request *request;
    void (*finished)(void *context);
    void *context;

    char *label; /* for the trace */
    char *key;   /* the one that was sent */
    bool sent;
    bool met_closed_connection; /* and so was not sent */
    bool is_untrusted;          /* the server's certificate */
    bool muted;                 /* once set, nothing more is sent or reaches the sink */
    int64_t started_at, progress_at;
    int64_t uploaded, moved;

    /* The outcome. `failure.code` is set if no whole reply came, or this side could not take it. */
    struct fault failure;
    bool failed_locally;
    long status;
    char request_id[80];
    int64_t retry_after_ms;
    GByteArray *body;
    int64_t sunk;

    struct transfer transfer;
    struct curl_slist *headers;
    curl_mime *form;
    bool settled, transferred, held;
    struct waiter spool_flushed;
    struct timer resume_timer;
    char curl_error[CURL_ERROR_SIZE];
};

/* Spends the budget's grant that the caller holds. */
struct exchange *exchange_start(struct api *api, const struct request *request,
                                void (*finished)(void *context), void *context);

/* While it is held, nothing reaches the sink. */
void exchange_hold(struct exchange *exchange, bool held);

/* Stops it if it still runs. Accepts NULL. Not from inside a sink. */
void exchange_destroy(struct exchange *exchange);
