/* An incremental parser of server-sent events. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define SSE_EVENT_MAX (4 * 1024 * 1024)

struct sse {
    GString *line, *name, *data;
    bool past_first_line, after_return;
    void (*event)(void *context, const char *name, const char *data, size_t size);
    void *context;
};

/* Set `event` and `context` first. */
void sse_init(struct sse *sse);
void sse_finish(struct sse *sse);

/* False if an event is larger than SSE_EVENT_MAX. */
bool sse_feed(struct sse *sse, const char *bytes, size_t size);
