/* Finds the content and the end of a request's body. Pure; any bytes are safe. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum http_framing_state {
    FRAMING_DATA,
    FRAMING_CHUNK_SIZE,
    FRAMING_CHUNK_END,
    FRAMING_TRAILER,
    FRAMING_COMPLETE,
    FRAMING_BROKEN,
};

struct http_framing {
    enum http_framing_state state;
    bool chunked;
    uint64_t left; /* of the body, or of its present chunk */
    char line[256];
    size_t line_length;
};
#define FRAMING_OF_CHUNKS ((struct http_framing){.state = FRAMING_CHUNK_SIZE, .chunked = true})

/* Appends the content to `content`. Returns how many bytes it took: all, until the body ends. */
size_t framing_feed(struct http_framing *framing, const char *bytes, size_t length,
                    GString *content);
