/* A request's first line and its headers. Pure; any bytes are safe. */
#pragma once

#include "miosafs/local/error.h"
#include "miosafs/local/http/framing.h"

struct http_head {
    char *method;
    char *path;
    GHashTable *arguments; /* of the query: names to GString, which may hold any bytes */
    GHashTable *headers;   /* lower-case names to values; those of a repeated one are joined */
    bool is_http_1_1;
};

/* These two take a line without its end. Clear the head whether or not they succeeded. */
bool http_parse_request_line(const char *text, size_t length, struct http_head *head,
                             struct local_error *error);
bool http_parse_header(const char *text, struct http_head *head, struct local_error *error);
void http_head_clear(struct http_head *head);

/* These two return NULL if it is absent. */
const char *http_argument(const struct http_head *head, const char *name);
const char *http_header(const struct http_head *head, const char *name);

/* Whether `word` is among the header's values, in any case. */
bool http_header_lists(const struct http_head *head, const char *name, const char *word);

/* Whether it has `Authorization: Bearer SECRET`; takes the same time for any wrong secret. */
bool http_has_bearer(const struct http_head *head, const char *secret);

/* FRAMING_BROKEN if the body's length is unclear. */
struct http_framing http_body_framing(const struct http_head *head);
