/* watch/: endless streams of lines. A search finds them empty, and starts nothing. */
#include "miosafs/core/account/events.h"
#include "miosafs/core/metrics/feed.h"
#include "miosafs/fs/handle.h"

/* A feed_reader and an event_reader both begin with a line_reader. NULL for a search. */
static struct line_reader *lines_of(const struct handle *handle) {
    return handle->source;
}

static bool has_output(const struct handle *handle) {
    return lines_of(handle) && lines_of(handle)->lines.length > 0;
}

static void peek(const struct handle *handle, size_t size, struct bytes_waiter *waiter) {
    waiter->bytes = line_reader_peek(lines_of(handle), size);
    waiter->waiter.wake(&waiter->waiter, NULL);
}

static void advance(struct handle *handle, size_t size) {
    line_reader_advance(lines_of(handle), size);
}

static struct waitlist *news(const struct handle *handle) {
    return lines_of(handle) && !lines_of(handle)->has_ended ? &lines_of(handle)->news : NULL;
}

static const struct fault *ending(const struct handle *handle) {
    return lines_of(handle) && lines_of(handle)->ending.code ? &lines_of(handle)->ending : NULL;
}

static bool open_feed(struct handle *handle, struct fault *fault) {
    if (handle_is_walking(handle))
        return true;
    handle->source = g_new(struct feed_reader, 1);
    return feed_open(handle->source, handle->place.sandbox, fault);
}

static void close_feed(struct handle *handle) {
    if (handle->source)
        feed_close(handle->source);
    g_free(handle->source);
}

static void begin_events(struct handle *handle, struct waiter *waiter) {
    if (handle_is_walking(handle)) {
        waiter->wake(waiter, NULL);
        return;
    }
    handle->source = g_new(struct event_reader, 1);
    events_open(handle->source, handle->place.fs->account, handle->place.sandbox, waiter);
}

static void close_events(struct handle *handle) {
    if (handle->source)
        events_close(handle->source);
    g_free(handle->source);
}

#define LINES                                                                                      \
    .has_output = has_output, .peek = peek, .advance = advance, .news = news, .ending = ending

static const struct stream feed_stream = {.open = open_feed, .close = close_feed, LINES};
static const struct stream event_stream = {.begin = begin_events, .close = close_events, LINES};

const struct directory watch_directory = {
    .entries =
        (const struct entry[]){
            {.name = "metrics", .parent = "watch", .stream = &feed_stream},
            {.name = "events", .parent = "watch", .stream = &event_stream},
            {0},
        },
};

const struct directory mount_watch_directory = {
    .entries =
        (const struct entry[]){
            {.name = "events", .parent = ".miosa/watch", .stream = &event_stream},
            {0},
        },
};
