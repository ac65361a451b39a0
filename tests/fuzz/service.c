/* What the service sends: replies, error bodies, terminal frames and event streams. */
#include "fuzz.h"
#include "miosafs/api/decode.h"
#include "miosafs/api/sse.h"
#include "miosafs/api/websocket.h"

#include <errno.h>
#include <jansson.h>

static json_t *load(const char *bytes, size_t size) {
    return json_loadb(bytes, size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
}

static void assert_status_was_sent(struct api_exit exit, const json_t *object) {
    const json_t *code = json_object_get(object, "exit_code");
    g_assert_true(!exit.known ||
                  (exit.code >= 0 && json_is_number(code) && json_number_value(code) == exit.code));
    g_assert_true(exit.timed_out == json_is_true(json_object_get(object, "timed_out")));
}

static void assert_text_was_sent(GBytes *text, const json_t *string) {
    g_assert_cmpmem(g_bytes_get_data(text, NULL), g_bytes_get_size(text), json_string_value(string),
                    json_string_length(string));
}

/* Its id is fit for a path, its sizes fit in bytes, and its `status.json` says the same. */
static void assert_sound(const struct api_sandbox *sandbox) {
    g_assert_true(*sandbox->id && strlen(sandbox->id) <= API_ID_MAX);
    g_autofree char *escaped = g_uri_escape_string(sandbox->id, NULL, FALSE);
    g_assert_true(g_str_equal(escaped, sandbox->id) && !strpbrk(sandbox->id, ".~"));
    g_assert_cmpint(MAX(sandbox->memory_mb, sandbox->disk_size_mb), <=, G_MAXINT64 >> 20);
    g_assert_null(strchr(sandbox->json, '\n'));

    g_autofree char *wrapped = g_strdup_printf("{\"data\":%s}", sandbox->json);
    struct api_result again = {0};
    g_assert_true(decode_sandbox(wrapped, strlen(wrapped), &again) == (sandbox->state != NULL));
    g_assert_cmpstr(again.sandbox->json, ==, sandbox->json);
    g_assert_cmpstr(again.sandbox->name, ==, sandbox->name);
    g_assert_cmpint(again.sandbox->timeout_sec, ==, sandbox->timeout_sec);
    api_result_finish(&again);
}

static void check_reply(const char *bytes, size_t size) {
    json_auto_t *reply = load(bytes, size);
    const json_t *data = json_object_get(reply, "data");
    const json_t *object = json_is_object(data) ? data : reply;
    struct api_result result = {0};
    g_assert_true(decode_object(bytes, size, &result) == json_is_object(reply));
    if (decode_sandbox(bytes, size, &result))
        assert_sound(result.sandbox);
    if (decode_page(bytes, size, &result)) {
        const GPtrArray *sandboxes = result.page.sandboxes;
        size_t rows = json_array_size(data ? data : reply);
        g_assert_true(sandboxes->len <= rows && (sandboxes->len > 0 || rows == 0));
        for (guint i = 0; i < sandboxes->len; i++)
            assert_sound(sandboxes->pdata[i]);
    }
    if (decode_session(bytes, size, &result)) {
        const char *id = result.session.id;
        g_assert_true(result.session.url && strspn(id, ".") < strlen(id));
        g_assert_cmpuint(strlen(id), ==, json_string_length(json_object_get(object, "session_id")));
    }
    if (decode_exec(bytes, size, &result)) {
        g_assert_true(result.exit.known || result.exit.timed_out);
        assert_status_was_sent(result.exit, object);
        assert_text_was_sent(result.output, json_object_get(object, "stdout"));
    }
    api_result_finish(&result);
}

static void check_refusal(const char *bytes, size_t size) {
    static const long statuses[] = {302, 400, 401, 402, 403, 404, 409,
                                    413, 422, 429, 500, 503, 504};
    long status = statuses[pick(G_N_ELEMENTS(statuses) - 1)];
    char *secrets[] = {"msk_u_key", "u_key_2", "zqzq", NULL};
    struct refusal refusal = decode_refusal(status, size % 2, bytes, size, secrets);
    int code = refusal.fault.code;
    assert_explained(&refusal.fault, status >= 500 ? EIO : code);
    g_assert_true(code > 0 && (code == EACCES) == (status == 401 || status == 403));
    g_assert_true(refusal.kind != REFUSAL_RATE_LIMITED || status == 429);
    g_assert_true(refusal.kind != REFUSAL_NOT_NOW || status == 409 || status < 300);
    g_assert_true(code != EDQUOT || !(refusal.retryable || refusal.kind != REFUSAL_PLAIN));
    g_assert_cmpint(refusal.retry_after_ms, <, G_MAXINT64 / 2);
    for (char **secret = secrets; *secret; secret++)
        g_assert_null(strstr(refusal.fault.cause, *secret));
}

/* A terminal's text frame, and the data of an event. */
static void check_frame(const char *bytes, size_t size) {
    json_auto_t *frame = load(bytes, size);
    json_auto_t *exit_type = json_string("exit");
    struct api_exit exit;
    bool is_exit = decode_exit_frame(bytes, size, &exit);
    g_assert_true(is_exit == json_equal(json_object_get(frame, "type"), exit_type));
    if (is_exit)
        assert_status_was_sent(exit, frame);

    struct stream_event event = decode_stream_event("exit", bytes, size);
    g_assert_cmpint(event.kind, ==,
                    event.exit.known || event.exit.timed_out ? EVENT_EXIT
                    : json_object_get(frame, "error")        ? EVENT_ERROR
                                                             : EVENT_BROKEN);
    assert_status_was_sent(event.exit, frame);

    event = decode_stream_event("stderr", bytes, size);
    g_autoptr(GBytes) text = event.text;
    const json_t *chunk = json_object_get(frame, "data");
    chunk = json_is_string(chunk) ? chunk : json_object_get(frame, "text");
    const json_t *sent = json_is_string(chunk) ? chunk : json_object_get(frame, "line");
    g_assert_cmpint(event.kind, ==, json_is_string(sent) ? EVENT_STDERR : EVENT_BROKEN);
    if (text)
        assert_text_was_sent(text, sent);
}

static void check_figures(const char *bytes, size_t size) {
    decode_fn *const decoders[] = {decode_usage, decode_credit, decode_spending};
    for (size_t i = 0; i < G_N_ELEMENTS(decoders); i++) {
        struct api_result result = {0};
        decoders[i](bytes, size, &result);
        g_assert_false(result.usage.cost_cents < 0 || result.usage.rate_cents_per_hour < 0);
        g_assert_false(isinf(result.usage.cost_cents) || isinf(result.usage.credit_cents));
    }
    g_autofree char *id = decode_account_event(bytes, size);
    g_assert_true(!id || is_plain_id(id));
}

static GArray *rows_by(decode_fn *decode, const char *bytes, size_t size) {
    struct api_result result = {0};
    if (!decode(bytes, size, &result))
        g_array_set_size(result.rows, 0);
    g_assert_cmpuint(result.rows->len, <=, API_ROWS_MAX);
    return result.rows;
}

static void check_rows(const char *bytes, size_t size) {
    g_autoptr(GArray) processes = rows_by(decode_processes, bytes, size);
    g_autoptr(GArray) listeners = rows_by(decode_listeners, bytes, size);
    g_autoptr(GArray) previews = rows_by(decode_previews, bytes, size);
    g_autoptr(GArray) snapshots = rows_by(decode_snapshots, bytes, size);
    for (guint i = 0; i < processes->len; i++)
        g_assert_cmpint(g_array_index(processes, struct api_process, i).pid, >, 0);
    for (guint i = 0; i < listeners->len; i++)
        g_assert_cmpint(g_array_index(listeners, struct api_listener, i).port, >, 0);
    for (guint i = 0; i < previews->len; i++)
        g_assert_true(is_plain_id(g_array_index(previews, struct api_preview, i).id));
    for (guint i = 0; i < snapshots->len; i++)
        g_assert_true(is_plain_id(g_array_index(snapshots, struct api_snapshot, i).id));
}

void fuzz_reply(const char *bytes, size_t size) {
    check_reply(bytes, size);
    check_refusal(bytes, size);
    check_frame(bytes, size);
    check_figures(bytes, size);
    check_rows(bytes, size);
}

static void write_event(void *stream, const char *name, const char *data, size_t size) {
    g_assert_true(!strpbrk(name, "\r\n") && !memchr(data, '\r', size));
    g_string_append_printf(stream, "event: %s\ndata: ", name);
    for (size_t i = 0; i < size; i++) {
        g_string_append_c(stream, data[i]);
        if (data[i] == '\n')
            g_string_append(stream, "data: ");
    }
    g_string_append(stream, "\n\n");
}

/* The stream's events, written out again in one spelling. */
static GString *respell(const char *bytes, size_t size, bool in_pieces) {
    struct sse sse = {.event = write_event, .context = g_string_new(NULL)};
    sse_init(&sse);
    for (size_t at = 0, piece; at < size; at += piece) {
        piece = in_pieces ? pick_piece(size - at) : size;
        g_assert_true(sse_feed(&sse, bytes + at, piece));
    }
    sse_finish(&sse);
    return sse.context;
}

void fuzz_sse(const char *bytes, size_t size) {
    g_autoptr(GString) whole = respell(bytes, size, false);
    g_autoptr(GString) in_pieces = respell(bytes, size, true);
    g_autoptr(GString) read_back = respell(whole->str, whole->len, true);
    g_assert_true(g_string_equal(in_pieces, whole) && g_string_equal(read_back, whole));
}

static bool is_utf8(const uint8_t *bytes, size_t size) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < size; i++) /* GLib refuses NUL */
        g_string_append_c(text, (char)(bytes[i] ? bytes[i] : ' '));
    return g_utf8_validate_len(text->str, text->len, NULL);
}

/* The answer to a close, or to a violation, is itself a close that the reader takes. */
static void check_answer(int code) {
    g_autoptr(GByteArray) frame = g_byte_array_new();
    websocket_append_close(frame, code, 0);
    frame->data[1] &= 0x7f; /* as a server's, with no mask */
    g_byte_array_remove_range(frame, 2, 4);
    struct websocket_reader reader = {0};
    struct websocket_piece piece =
        websocket_read(&reader, &(uint8_t *){frame->data}, &(size_t){frame->len});
    g_assert_true(piece.kind == WEBSOCKET_CLOSE && piece.close_code == code);
    websocket_reader_finish(&reader);
}

static void check_piece(struct websocket_piece piece) {
    g_assert_true(piece.kind == WEBSOCKET_BINARY ? piece.size > 0
                                                 : piece.size <= WEBSOCKET_TEXT_MAX);
    if (piece.kind == WEBSOCKET_TEXT && piece.size < WEBSOCKET_TEXT_MAX)
        g_assert_true(is_utf8(piece.bytes, piece.size));
    if (piece.kind != WEBSOCKET_CLOSE)
        return;
    g_assert_true(piece.size == 0 || (piece.size >= 2 && is_utf8(piece.bytes + 2, piece.size - 2)));
    check_answer(piece.close_code);
}

/* Each binary byte, and each other message, in order. */
static GString *read_messages(const char *bytes, size_t size, bool broken_up) {
    GString *told = g_string_new(NULL);
    struct websocket_reader reader = {0};
    struct websocket_piece piece = {.kind = WEBSOCKET_NOTHING};
    for (size_t at = 0, count; at < size && piece.kind != WEBSOCKET_MALFORMED; at += count) {
        size_t left = count = broken_up ? pick_piece(size - at) : size;
        g_autofree uint8_t *copy = g_memdup2(bytes + at, count);
        uint8_t *input = copy;
        while ((piece = websocket_read(&reader, &input, &left)).kind < WEBSOCKET_NOTHING) {
            check_piece(piece);
            if (piece.kind != WEBSOCKET_BINARY)
                g_string_append_printf(told, "<%d:%zu>", piece.kind, piece.size);
            if (piece.size > 0)
                g_string_append_len(told, (const char *)piece.bytes, (gssize)piece.size);
        }
        g_assert_true(left == 0 || piece.kind == WEBSOCKET_MALFORMED);
    }
    websocket_reader_finish(&reader);
    if (piece.kind == WEBSOCKET_MALFORMED)
        check_answer(piece.close_code);
    g_string_append_printf(told, "<%d:%d>", piece.kind, piece.close_code);
    return told;
}

void fuzz_websocket(const char *bytes, size_t size) {
    g_autoptr(GString) whole = read_messages(bytes, size, false);
    g_autoptr(GString) in_pieces = read_messages(bytes, size, true);
    g_assert_true(g_string_equal(whole, in_pieces));
}
