/* What the local server reads: heads, routes, paths, bodies, frames, and its guests' output. */
#include "fuzz.h"
#include "miosafs/local/http/head.h"
#include "miosafs/local/jail/output.h"
#include "miosafs/local/limits.h"
#include "miosafs/local/service/record.h"

static void assert_refused(const struct local_error *error) {
    g_assert_true(error->status >= 400 && error->status < 500);
    g_assert_true(*error->code && *error->message);
}

/* However a body is split, its content and its end are the same. */
static void check_framing(struct http_framing whole, const char *bytes, size_t size) {
    struct http_framing split = whole;
    g_autoptr(GString) content = g_string_new(NULL);
    g_autoptr(GString) in_pieces = g_string_new(NULL);
    size_t end = framing_feed(&whole, bytes, size, content);
    size_t taken = 0;
    while (taken < size && split.state < FRAMING_COMPLETE)
        taken += framing_feed(&split, bytes + taken, pick_piece(size - taken), in_pieces);
    g_assert_true(taken == end && split.state == whole.state && g_string_equal(content, in_pieces));
}

/* The input is a request line, headers, an empty line and a body. */
static void check_head(const char *bytes, size_t size) {
    g_autofree char *text = g_strndup(bytes, size);
    char *rest = text;
    const char *line = strsep(&rest, "\n");
    struct http_head head;
    struct local_error error;
    if (!http_parse_request_line(line, strlen(line), &head, &error))
        assert_refused(&error);
    while ((line = strsep(&rest, "\n")) && *line)
        if (!http_parse_header(line, &head, &error))
            assert_refused(&error);
    struct http_framing body = http_body_framing(&head);
    g_assert_false(body.chunked && http_header(&head, "content-length"));
    if (rest)
        check_framing(body, bytes + (rest - text), size - (size_t)(rest - text));
    http_head_clear(&head);
}

/* The input is `METHOD PATH`; the path also serves as a file's. */
static void check_route(const char *bytes, size_t size) {
    const char *space = memchr(bytes, ' ', size);
    size_t start = space ? (size_t)(space - bytes) + 1 : 0;
    g_autofree char *method = g_strndup(bytes, space ? start - 1 : 0);
    g_autofree char *path = g_strndup(bytes + start, size - start);
    struct local_error error;
    struct local_route route;
    if (request_parse_route(method, path, &route, &error)) {
        g_assert_cmpuint(strspn(route.sandbox_id, "0123456789abcdefABCDEF-"), ==,
                         route.name <= ROUTE_CREATE ? 0 : 36);
        g_assert_true(strstr(path, route.sandbox_id) && g_str_has_suffix(path, route.session_id));
        bool has_second_id = route.name == ROUTE_TERMINAL_DELETE ||
                             route.name == ROUTE_SNAPSHOT_DELETE || route.name == ROUTE_RESTORE;
        g_assert_true(!*route.session_id == !has_second_id);
    } else {
        assert_refused(&error);
    }

    if (request_check_path(bytes + start, size - start, &error)) {
        g_autofree char *resolved = g_canonicalize_filename(path, "/elsewhere");
        g_assert_cmpuint(strlen(path), ==, size - start);
        g_assert_true(g_str_has_prefix(resolved, "/workspace/") ||
                      g_str_has_prefix(resolved, "/tmp/"));
    } else {
        assert_refused(&error);
    }
}

/* An accepted request reaches the guest's init unchanged. */
static void check_request(bool accepted, struct jail_request *request,
                          const struct local_error *error) {
    if (accepted) {
        g_autoptr(GBytes) message = jail_request_encode(request);
        struct jail_request got;
        g_assert_true(jail_request_decode(message, &got) && got.kind == request->kind);
        g_assert_true(got.path[0] == '/' && g_str_equal(got.path, request->path));
        g_assert_true(g_strv_equal((void *)got.arguments, (void *)request->arguments));
        g_assert_true(g_strv_equal((void *)got.environment, (void *)request->environment));
        g_assert_true(got.size.ws_col == request->size.ws_col &&
                      got.size.ws_row == request->size.ws_row);
        g_assert_true(got.kind == JAIL_EXEC ? got.timeout_seconds > 0
                                            : got.size.ws_col > 0 && got.size.ws_row > 0);
        g_assert_cmpuint(got.timeout_seconds, <=, MAX_TIMEOUT_SECONDS);
        for (char **variable = got.environment; *variable; variable++)
            g_assert_true(**variable != '=' && strchr(*variable, '='));
        jail_request_clear(&got);
    } else {
        assert_refused(error);
    }
    jail_request_clear(request);
}

/* An accepted sandbox can be described, stored and loaded. */
static void assert_storable(const struct local_sandbox_spec *spec) {
    struct local_record record = {.id = "7c1e90ab-52d4-4f0b-9a33-0d6be41c77f2",
                                  .name = spec->name,
                                  .size = (char *)(spec->size ? spec->size : "small"),
                                  .persistent = spec->persistent,
                                  .timeout_seconds = spec->timeout_seconds};
    json_auto_t *stored = record_to_stored(&record);
    struct local_record loaded;
    g_assert_true(record_from_stored(record.id, stored, &loaded));
    json_auto_t *before = record_describe(&record, 0), *after = record_describe(&loaded, 0);
    g_assert_true(json_equal(before, after));
    record_clear(&loaded);
}

static void check_body(const char *bytes, size_t size) {
    struct local_error error;
    struct jail_request request;
    check_request(request_parse_exec(bytes, size, &request, &error), &request, &error);
    check_request(request_parse_terminal(bytes, size, &request, &error), &request, &error);

    struct local_sandbox_spec spec;
    if (request_parse_sandbox(bytes, size, &spec, &error))
        assert_storable(&spec);
    else
        assert_refused(&error);
    sandbox_spec_clear(&spec);

    struct winsize window;
    if (request_parse_resize(bytes, size, &window)) {
        json_auto_t *frame = json_loadb(bytes, size, 0, NULL);
        g_assert_cmpint(window.ws_col, ==, json_integer_value(json_object_get(frame, "cols")));
        g_assert_cmpint(window.ws_row, ==, json_integer_value(json_object_get(frame, "rows")));
    }
}

static void check_guest_text(const char *bytes, size_t size) {
    g_autoptr(GString) whole = g_string_new(NULL);
    g_assert_cmpuint(output_append_text(whole, bytes, size, true), ==, 0);
    json_auto_t *sent = json_stringn(whole->str, whole->len);
    json_auto_t *valid_input = json_stringn(bytes, size);
    g_assert_true(sent && (!valid_input || json_equal(sent, valid_input)));

    g_autoptr(GString) in_pieces = g_string_new(NULL);
    for (size_t taken = 0, arrived = 0; arrived < size;) {
        arrived += pick_piece(size - arrived);
        taken = arrived -
                output_append_text(in_pieces, bytes + taken, arrived - taken, arrived == size);
        g_assert_cmpuint(arrived - taken, <, 4);
    }
    g_assert_true(g_string_equal(whole, in_pieces));
}

void fuzz_request(const char *bytes, size_t size) {
    check_head(bytes, size);
    check_route(bytes, size);
    check_body(bytes, size);
    check_guest_text(bytes, size);
}
