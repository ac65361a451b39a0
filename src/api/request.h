/* One call of the service, as routes.c describes it and call.c carries it out. */
#pragma once

#include "api_private.h"
#include "miosafs/api/decode.h"

/* What may be sent again, besides a request that the service says did not run. */
enum replay {
    REPLAY_ALWAYS,     /* idempotent, or sent with an idempotency key */
    REPLAY_IF_INVITED, /* only if the service calls its own error retryable */
    REPLAY_NEVER,
};

/* Takes a successful reply's body as it arrives, in place of a buffer in memory. */
struct sink {
    /* `offset` is 0 again when a retry starts over. */
    bool (*write)(struct sink *sink, int64_t offset, const char *bytes, size_t size,
                  struct fault *fault);
    bool (*complete)(struct sink *sink, int64_t size, struct api_result *result,
                     struct fault *fault);
    void (*destroy)(struct sink *sink);

    size_t backlog;          /* taken, but not dealt with yet; `complete` waits for it */
    struct waitlist drained; /* woken when that is none again */
};

struct upload {
    char *path; /* NULL: this is no upload */
    int fd;
    int64_t offset, size;
};

/* The call owns everything here but `method`. */
struct request {
    const char *method;
    char *path; /* after the base URL, already escaped */
    char *json;
    char *idempotency_key;
    GPtrArray *secrets; /* or NULL */
    enum replay replay;
    decode_fn *decode; /* or NULL */
    struct sink *sink;
    struct upload upload;
    bool is_transfer;      /* times out only for lack of progress */
    bool is_link_check;    /* sent even during an outage, and only once */
    bool is_about_account; /* its failure cannot be one sandbox's */
};

struct api_call *call_start(struct api *api, const struct request *request,
                            const struct api_terms *terms);

struct sink *file_sink_create(int fd);
struct sink *event_sink_create(api_output_fn *output, void *context);
