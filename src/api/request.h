/* One call of the service, as routes.c describes it and call.c carries it out. */
#pragma once

#include "api_private.h"
#include "miosafs/api/decode.h"

/* Takes a successful reply's body as it arrives, in place of a buffer in memory. */
struct body_sink {
    /* `offset` is 0 again when a retry starts over. */
    bool (*write)(struct body_sink *sink, int64_t offset, const char *bytes, size_t size,
                  struct fault *fault);
    bool (*complete)(struct body_sink *sink, int64_t size, struct api_result *result,
                     struct fault *fault);
    void (*destroy)(struct body_sink *sink);

    /* Optional. The transfer pauses while that is full, and ends only once it is flushed. */
    struct spool *spool;

    /* Set if the body has turned out to hold an error reply. */
    GBytes *refusal;
    bool has_output; /* before that, so that the work had begun */
};

struct upload {
    char *path; /* NULL: this is no upload */
    int fd;
    int64_t offset, size;
};

/* The call owns everything here but `method`. */
struct request {
    unsigned serial;
    const char *method;
    char *path; /* after the base URL, already escaped */
    char *json;
    char *idempotency_key;
    GPtrArray *secrets; /* or NULL */
    enum replay_rule replay;
    decode_fn *decode; /* NULL: decode_acceptance */
    struct body_sink *sink;
    struct upload upload;
    bool is_exec;
    bool is_raw;           /* any reply is the result, as it came */
    bool takes_empty_404;  /* as the service's own, if it has a request id */
    bool is_transfer;      /* times out only for lack of progress */
    bool is_link_check;    /* sent even during an outage, and on a new connection */
    bool is_about_account; /* its failure cannot be one sandbox's */
};

struct api_call *api_call_start(struct api *api, const struct request *request,
                                const struct api_terms *terms);

struct body_sink *file_sink_create(struct spool *spool);
/* One of the two functions is NULL. */
struct body_sink *event_sink_create(api_output_fn *output, api_change_fn *changed, void *context);
