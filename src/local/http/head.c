#include "miosafs/local/http/head.h"

#include "miosafs/base/text.h"
#include "miosafs/local/limits.h"

#include <string.h>

static void free_string(void *string) {
    g_string_free(string, TRUE);
}

/* Not g_uri_parse_params, which takes only UTF-8. */
static bool add_arguments(GHashTable *arguments, char *query) {
    for (char *value; (value = strsep(&query, "&"));) {
        g_strdelimit(value, "+", ' ');
        const char *name = strsep(&value, "=");
        g_autoptr(GBytes) bytes = g_uri_unescape_bytes(value ? value : "", -1, NULL, NULL);
        if (!bytes)
            return false;
        gsize length;
        const char *data = g_bytes_get_data(bytes, &length);
        g_hash_table_insert(arguments, g_strdup(name), g_string_new_len(data, (gssize)length));
    }
    return true;
}

bool http_parse_request_line(const char *text, size_t length, struct http_head *head,
                             struct local_error *error) {
    *head = (struct http_head){
        .arguments = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_string),
        .headers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    if (length > MAX_HEADER_BYTES)
        return refuse(error, 414, "URL_TOO_LONG", "a request line has at most %d bytes",
                      MAX_HEADER_BYTES);
    g_autofree char *copy = g_strndup(text, length);
    char *version = copy;
    head->method = g_strdup(strsep(&version, " "));
    char *query = strsep(&version, " ");
    head->path = g_uri_unescape_string(strsep(&query, "?"), NULL);
    head->is_http_1_1 = g_strcmp0(version, "HTTP/1.1") == 0;
    if ((!head->is_http_1_1 && g_strcmp0(version, "HTTP/1.0") != 0) || !head->path ||
        !add_arguments(head->arguments, query))
        return refuse(error, 400, "INVALID_REQUEST",
                      "the request must be HTTP/1.1, with a percent-encoded URL");
    return true;
}

bool http_parse_header(const char *text, struct http_head *head, struct local_error *error) {
    size_t name_length = strcspn(text, ": \t");
    if (name_length == 0 || text[name_length] != ':')
        return refuse(error, 400, "INVALID_REQUEST", "a header is a name, a colon and a value");
    char *name = g_ascii_strdown(text, (gssize)name_length);
    g_autofree char *value = g_strstrip(g_strdup(text + name_length + 1));
    const char *earlier = http_header(head, name);
    g_hash_table_insert(head->headers, name,
                        earlier ? g_strconcat(earlier, ",", value, NULL) : g_strdup(value));
    return true;
}

void http_head_clear(struct http_head *head) {
    g_free(head->method);
    g_free(head->path);
    g_hash_table_unref(head->arguments);
    g_hash_table_unref(head->headers);
}

const char *http_argument(const struct http_head *head, const char *name) {
    const GString *value = g_hash_table_lookup(head->arguments, name);
    return value ? value->str : NULL;
}

const char *http_header(const struct http_head *head, const char *name) {
    return g_hash_table_lookup(head->headers, name);
}

bool http_header_lists(const struct http_head *head, const char *name, const char *word) {
    g_autofree char *value = g_strdup(http_header(head, name));
    char *rest = value;
    for (const char *item; (item = strsep(&rest, ", "));)
        if (g_ascii_strcasecmp(item, word) == 0)
            return true;
    return false;
}

/* Comparing digests tells a client who times it nothing about the secret. */
bool http_has_bearer(const struct http_head *head, const char *secret) {
    static const char scheme[] = "Bearer ";
    const char *header = http_header(head, "authorization");
    if (!header || g_ascii_strncasecmp(header, scheme, strlen(scheme)) != 0)
        return false;
    g_autofree char *given =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, header + strlen(scheme), -1);
    g_autofree char *expected = g_compute_checksum_for_string(G_CHECKSUM_SHA256, secret, -1);
    return strcmp(given, expected) == 0;
}

struct http_framing http_body_framing(const struct http_head *head) {
    const char *coding = http_header(head, "transfer-encoding");
    const char *declared = http_header(head, "content-length");
    if (coding && !declared && g_ascii_strcasecmp(coding, "chunked") == 0)
        return FRAMING_OF_CHUNKS;
    int64_t length = 0;
    if (coding || (declared && !text_to_number(declared, 0, G_MAXINT64, &length)))
        return (struct http_framing){.state = FRAMING_BROKEN};
    return (struct http_framing){.state = length ? FRAMING_DATA : FRAMING_COMPLETE,
                                 .left = (uint64_t)length};
}
