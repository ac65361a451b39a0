/* The two parts of a request that libwebsockets cannot read. Pure; any bytes are safe. */
#pragma once

#include "miosafs/local/refusal.h"

#include <stdint.h>

struct request_line {
    char *method;
    char *path;
    GHashTable *arguments; /* of the query: names to GString, which may hold any bytes */
    bool keeps_alive;      /* HTTP/1.1 */
};

/* `text` has no line end. Clear the result whether or not it succeeded. */
bool request_line_parse(const char *text, size_t length, struct request_line *line,
                        struct refusal *refusal);
void request_line_clear(struct request_line *line);

enum framing_state {
    FRAMING_DATA,
    FRAMING_CHUNK_SIZE,
    FRAMING_CHUNK_END,
    FRAMING_TRAILER,
    FRAMING_COMPLETE,
    FRAMING_BROKEN,
};

/* Finds the content and the end of a body. */
struct framing {
    enum framing_state state;
    bool chunked;
    uint64_t left; /* of the body, or of its present chunk */
    char line[256];
    size_t line_length;
};
struct framing framing_of_length(uint64_t length);
struct framing framing_of_chunks(void);

/* Appends the content to `content`. Returns how many bytes it took: all, until the body ends. */
size_t framing_feed(struct framing *framing, const char *bytes, size_t length, GString *content);
