/* Passes a streamed command's reply through the event parser as it arrives. */
#include "miosafs/api/sse.h"
#include "request.h"

#include <errno.h>

struct event_sink {
    struct sink sink;
    struct sse sse;
    api_output_fn *output;
    void *context;
    bool exited, broken;
    struct api_exit exit;
};

static void on_event(void *context, const char *name, const char *data, size_t size) {
    struct event_sink *events = context;
    if (events->broken || events->exited)
        return;
    struct stream_event event = decode_stream_event(name, data, size);
    events->broken = event.kind == EVENT_BROKEN;
    events->exited = event.kind == EVENT_EXIT;
    events->exit = event.exit;
    if (event.text) {
        size_t text_size;
        const char *text = g_bytes_get_data(event.text, &text_size);
        events->output(events->context, event.kind == EVENT_STDERR, text, text_size);
        g_bytes_unref(event.text);
    }
}

static bool write_events(struct sink *sink, int64_t offset, const char *bytes, size_t size,
                         struct fault *fault) {
    (void)offset;
    struct event_sink *events = CONTAINER_OF(sink, struct event_sink, sink);
    if (!sse_feed(&events->sse, bytes, size))
        return fault_set(fault, EIO, "run it again", "the service sent an event of over %d MiB",
                         SSE_EVENT_MAX >> 20);
    return !events->broken ||
           fault_set(fault, EIO, "run it again", "the service's stream of output broke");
}

static bool complete_events(struct sink *sink, int64_t size, struct api_result *result,
                            struct fault *fault) {
    (void)size;
    struct event_sink *events = CONTAINER_OF(sink, struct event_sink, sink);
    result->exit = events->exit;
    return events->exited || fault_set(fault, EIO, "run it again",
                                       "the service's stream of output ended without a status");
}

static void destroy_event_sink(struct sink *sink) {
    struct event_sink *events = CONTAINER_OF(sink, struct event_sink, sink);
    sse_finish(&events->sse);
    g_free(events);
}

struct sink *event_sink_create(api_output_fn *output, void *context) {
    struct event_sink *events = g_new(struct event_sink, 1);
    *events = (struct event_sink){
        .sink = {.write = write_events, .complete = complete_events, .destroy = destroy_event_sink},
        .sse = {.event = on_event, .context = events},
        .output = output,
        .context = context,
    };
    sse_init(&events->sse);
    return &events->sink;
}
