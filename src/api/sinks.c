/* Where a long reply goes as it arrives: through the event parser, or into a spool. */
#include "miosafs/api/sse.h"
#include "miosafs/base/disk.h"
#include "miosafs/base/spool.h"
#include "request.h"

#include <errno.h>

/* Server-sent events: a command's, for `output`, or the account's, for `changed`. */
struct event_sink {
    struct body_sink sink;
    struct sse sse;
    api_output_fn *output;
    api_change_fn *changed;
    void *context;
    bool exited, broken;
    struct api_exit exit;
};

static void on_event(void *context, const char *name, const char *data, size_t size) {
    struct event_sink *events = context;
    if (events->broken || events->exited || events->sink.refusal)
        return;
    struct stream_event event = decode_stream_event(name, data, size);
    events->broken = event.kind == EVENT_BROKEN;
    events->exited = event.kind == EVENT_EXIT;
    events->exit = event.exit;
    if (event.kind == EVENT_ERROR)
        events->sink.refusal = g_bytes_new(data, size);
    if (event.text) {
        events->sink.has_output = true;
        size_t text_size;
        const char *text = g_bytes_get_data(event.text, &text_size);
        events->output(events->context, event.kind == EVENT_STDERR, text, text_size);
        g_bytes_unref(event.text);
    }
}

static bool write_events(struct body_sink *sink, int64_t offset, const char *bytes, size_t size,
                         struct fault *fault) {
    struct event_sink *events = CONTAINER_OF(sink, struct event_sink, sink);
    if (offset == 0) {
        sse_finish(&events->sse);
        sse_init(&events->sse);
    }
    if (!sse_feed(&events->sse, bytes, size))
        return fault_set(fault, EIO, events->changed ? "try again" : "run it again",
                         "the service sent an event of over %d MiB", SSE_EVENT_MAX >> 20);
    return !events->broken || fault_set(fault, EIO, "run it again, or run `miosafs check`",
                                        "the service's stream of output broke");
}

static bool complete_events(struct body_sink *sink, int64_t size G_GNUC_UNUSED,
                            struct api_result *result, struct fault *fault) {
    struct event_sink *events = CONTAINER_OF(sink, struct event_sink, sink);
    result->exit = events->exit;
    return events->changed || events->exited ||
           fault_set(fault, EIO, "run it again",
                     "the service's stream of output ended without a status");
}

static void destroy_event_sink(struct body_sink *sink) {
    struct event_sink *events = CONTAINER_OF(sink, struct event_sink, sink);
    sse_finish(&events->sse);
    g_bytes_unref(sink->refusal);
    g_free(events);
}

static void on_change(void *context, const char *name G_GNUC_UNUSED, const char *data,
                      size_t size) {
    const struct event_sink *events = context;
    g_autofree char *id = decode_account_event(data, size);
    events->changed(events->context, id);
}

struct body_sink *event_sink_create(api_output_fn *output, api_change_fn *changed, void *context) {
    struct event_sink *events = g_new(struct event_sink, 1);
    *events = (struct event_sink){{write_events, complete_events, .destroy = destroy_event_sink},
                                  {.event = changed ? on_change : on_event, .context = events},
                                  output,
                                  changed,
                                  .context = context};
    sse_init(&events->sse);
    return &events->sink;
}

static bool check_spool(const struct body_sink *sink, struct fault *fault) {
    const struct fault *failure = spool_failure(sink->spool);
    if (failure)
        *fault = *failure;
    return !failure;
}

static bool write_file(struct body_sink *sink, int64_t offset, const char *bytes, size_t size,
                       struct fault *fault) {
    if (offset + (int64_t)size > API_FILE_MAX)
        return fault_set(fault, EFBIG, "split it with a command in exec/",
                         "the file is over the service's limit of 500 MB");
    if (!check_spool(sink, fault))
        return false;
    if (offset == 0) /* an earlier attempt may have left a part */
        disk_close(spool_take_file(sink->spool));
    spool_append(sink->spool, bytes, size);
    return true;
}

static bool complete_file(struct body_sink *sink, int64_t size,
                          struct api_result *result G_GNUC_UNUSED, struct fault *fault) {
    if (size == 0)
        disk_close(spool_take_file(sink->spool));
    return check_spool(sink, fault);
}

struct body_sink *file_sink_create(struct spool *spool) {
    struct body_sink sink = {write_file, complete_file, (void (*)(struct body_sink *))g_free,
                             .spool = spool};
    return g_memdup2(&sink, sizeof sink);
}
