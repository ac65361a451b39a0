/* What a batch's script has printed: lines that begin with a word, and agent-browser's JSON. */
#include "miosafs/core/browser/batch.h"

#include <errno.h>
#include <string.h>

#define NAME_MAX_BYTES 100
#define COMPLAINT_MAX 4096
/* Each takes up to 200 bytes of memory. */
#define VALUES_MAX 1000000

const char *const browser_state_names[] = {
    [BROWSER_MISSING] = "missing", [BROWSER_CLOSED] = "closed", [BROWSER_OPEN] = "open"};

static json_t *load(const char *text, size_t size) {
    size_t values = 0;
    for (size_t i = 0; i < size; i++)
        values += text[i] == ',' || text[i] == '[' || text[i] == '{';
    /* Some of its integers have 64 bits. */
    return values > VALUES_MAX
               ? NULL
               : json_loadb(text, size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
}

static void set_text(char **field, const char *text, size_t size) {
    g_free(*field);
    *field = g_strndup(text, size);
}

static void set_json(json_t **field, json_t *value) {
    json_decref(*field);
    *field = json_incref(value);
}

static void take_dialog(struct browser_reply *reply, const char *text, size_t size) {
    json_auto_t *answer = load(text, size);
    json_t *data = json_object_get(answer, "data");
    set_json(&reply->dialog, json_is_true(json_object_get(data, "hasDialog")) ? data : NULL);
}

static void take_json(struct browser_reply *reply, const char *text, size_t size) {
    json_auto_t *answer = load(text, size);
    const char *error = json_string_value(json_object_get(answer, "error"));
    if (json_is_array(answer))
        set_json(&reply->results, answer);
    else /* The text itself may hold what was filled in. */
        set_text(&reply->complaint, error ? error : "its reply is no JSON, or has too many values",
                 COMPLAINT_MAX);
}

static void take_line(struct browser_reply *reply, const char *line, size_t size) {
    g_autofree char *start = g_strndup(line, MIN(size, NAME_MAX_BYTES));
    const char *last_word = strrchr(start, ' ');
    for (enum browser_state state = BROWSER_MISSING; state <= BROWSER_OPEN; state++) {
        if (g_str_has_prefix(start, "state ") &&
            g_str_equal(start + strlen("state "), browser_state_names[state]))
            reply->state = state;
    }
    if (g_str_has_prefix(start, "version "))
        set_text(&reply->version, last_word + 1, NAME_MAX_BYTES);
    else if (g_str_has_prefix(start, "session "))
        set_text(&reply->session, start + strlen("session "), NAME_MAX_BYTES);
    else if (g_str_has_prefix(start, "dialog "))
        take_dialog(reply, line + strlen("dialog "), size - strlen("dialog "));
    else if (g_str_equal(start, "timed out"))
        reply->timed_out = true;
    else if (*start == '[' || *start == '{')
        take_json(reply, line, size);
}

void browser_reply_parse(struct browser_reply *reply, GBytes *output, const char *error_output) {
    static const char screenshot[] = "screenshot\n";
    size_t size;
    const char *text = g_bytes_get_data(output, &size);
    for (size_t at = 0; at < size && !reply->screenshot;) {
        const char *line = text + at, *end = memchr(line, '\n', size - at);
        size_t length = end ? (size_t)(end - line) + 1 : size - at;
        at += length;
        if (length == strlen(screenshot) && memcmp(line, screenshot, length) == 0)
            reply->screenshot = g_bytes_new_from_bytes(output, at, size - at);
        else
            take_line(reply, line, length - (end != NULL));
    }
    if (!reply->complaint)
        reply->complaint = g_strstrip(g_strdup(*error_output ? error_output : "it gave no reply"));
}

void browser_reply_finish(struct browser_reply *reply) {
    g_free(reply->version);
    g_free(reply->session);
    json_decref(reply->dialog);
    json_decref(reply->results);
    g_bytes_unref(reply->screenshot);
    g_free(reply->complaint);
}

bool browser_fault_dialog(struct fault *fault, int code) {
    return fault_set(fault, code, "read page, and write `accept` or `dismiss` to ctl",
                     "a dialog is open");
}

bool browser_reply_check(const struct browser_reply *reply, const struct browser_batch *batch,
                         struct fault *fault) {
    if (reply->state == BROWSER_MISSING)
        return fault_set(fault, ENOTSUP,
                         "run `npm install -g agent-browser && agent-browser install` there, or "
                         "add its folder to PATH in env",
                         "the sandbox has no agent-browser");
    if (reply->state == BROWSER_CLOSED && !batch->starts_browser)
        return fault_set(fault, ENXIO, "write an address to browser/url", "no browser is open");
    if (reply->timed_out)
        return fault_set(fault, ETIMEDOUT,
                         "a command may be using it; if the page is stuck, open another or `close`",
                         "the browser did not finish in %d s", BROWSER_BATCH_SEC);
    if (reply->state == BROWSER_UNKNOWN || (!reply->results && json_array_size(batch->rows) > 0))
        return fault_set(fault, EIO, "check its variables in env", "agent-browser failed: %s",
                         reply->complaint);
    return true;
}

json_t *browser_reply_member(const struct browser_reply *reply, size_t row, const char *key) {
    return json_object_get(json_object_get(json_array_get(reply->results, row), "result"), key);
}

const char *browser_reply_failure(const struct browser_reply *reply, size_t count, size_t *row) {
    for (*row = 0; *row < count; ++*row) {
        const json_t *result = json_array_get(reply->results, *row);
        const char *error = json_string_value(json_object_get(result, "error"));
        if (json_is_true(browser_reply_member(reply, *row, "confirmation_required")))
            return "it awaits a confirmation, because of AGENT_BROWSER_CONFIRM_ACTIONS";
        if (!json_is_true(json_object_get(result, "success")))
            return error ? error : "it gave no result";
    }
    return NULL;
}
