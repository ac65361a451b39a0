#include "miosafs/core/browser/views.h"

#include "miosafs/base/text.h"
#include "miosafs/core/browser/in_page.h"

#include <errno.h>
#include <string.h>

#define URL_MAX 8192
#define VALUE_MAX 1024
#define TABS_MAX 100

/* The rows of `page`. */
enum {
    ROW_SNAPSHOT = 2,
    ROW_DESCRIPTION,
    ROW_TABS,
    ROW_ERRORS,
};

/* Valid UTF-8 of at most `limit` bytes, in which only the characters of `kept` are controls. */
static void append_text(GString *out, const json_t *string, size_t limit, const char *kept) {
    const char *at = json_string_value(string), *end = at ? at + json_string_length(string) : at;
    for (size_t start = out->len; at != end; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (out->len - start + (size_t)g_unichar_to_utf8(character, NULL) > limit)
            break;
        bool is_safe = text_is_plain(character) || (*at && strchr(kept, *at));
        g_string_append_unichar(out, is_safe ? character : ' ');
    }
}

static void append_field(GString *out, const char *key, const json_t *string, size_t limit) {
    if (json_string_length(string) == 0)
        return;
    append_text(g_string_append_c(g_string_append(out, key), ' '), string, limit, "");
    g_string_append_c(out, '\n');
}

static void end_line(GString *out) {
    if (out->len > 0 && out->str[out->len - 1] != '\n')
        g_string_append_c(out, '\n');
}

static void append_last_error(const struct browser_reading *reading) {
    if (reading->last_error)
        text_append_field(reading->text, "last_error", "%s", reading->last_error);
}

static bool render_status(struct browser_reading *reading, const struct browser_reply *reply,
                          struct fault *fault G_GNUC_UNUSED) {
    text_append_field(reading->text, "state", "%s", browser_state_names[reply->state]);
    if (reply->version && *reply->version)
        text_append_field(reading->text, "version", "%s", reply->version);
    if (reply->session)
        text_append_field(reading->text, "session", "%s", reply->session);
    append_last_error(reading);
    return true;
}

void browser_render_asleep(struct browser_reading *reading) {
    text_append_field(reading->text, "state", "asleep");
    append_last_error(reading);
}

static const json_t *url_of_active_tab(const json_t *tabs) {
    for (size_t i = 0; i < json_array_size(tabs); i++) {
        if (json_is_true(json_object_get(json_array_get(tabs, i), "active")))
            return json_object_get(json_array_get(tabs, i), "url");
    }
    return NULL;
}

static void add_url_rows(struct browser_batch *batch, uint64_t mark G_GNUC_UNUSED) {
    in_page_await_ready(batch);
    browser_batch_add(batch, "get", "url", NULL);
}

static bool render_url(struct browser_reading *reading, const struct browser_reply *reply,
                       struct fault *fault G_GNUC_UNUSED) {
    append_text(reading->text,
                reply->dialog ? url_of_active_tab(browser_reply_member(reply, 0, "tabs"))
                              : browser_reply_member(reply, 1, "url"),
                SIZE_MAX, "");
    end_line(reading->text);
    return true;
}

static void add_page_rows(struct browser_batch *batch, uint64_t mark) {
    in_page_await_ready(batch);
    in_page_leave_mark(batch, mark);
    browser_batch_add(batch, "snapshot", NULL);
    in_page_describe(batch, mark);
    browser_batch_add(batch, "tab", "list", NULL);
    browser_batch_add(batch, "errors", NULL);
}

static void append_tabs(GString *out, const json_t *tabs) {
    if (json_array_size(tabs) == 0)
        return;
    g_string_append(out, "tabs");
    for (size_t i = 0; i < MIN(json_array_size(tabs), TABS_MAX); i++) {
        const json_t *tab = json_array_get(tabs, i);
        g_string_append(out, json_is_true(json_object_get(tab, "active")) ? " *" : " ");
        append_text(out, json_object_get(tab, "tabId"), 10, "");
    }
    g_string_append_c(out, '\n');
}

static void render_page_behind_dialog(const struct browser_reading *reading,
                                      const struct browser_reply *reply) {
    GString *out = reading->text;
    const json_t *tabs = browser_reply_member(reply, 0, "tabs");
    append_field(out, "url", url_of_active_tab(tabs), URL_MAX);
    append_text(g_string_append(out, "dialog "), json_object_get(reply->dialog, "type"), 20, "");
    append_text(g_string_append_c(out, ' '), json_object_get(reply->dialog, "message"), VALUE_MAX,
                "");
    append_tabs(g_string_append_c(out, '\n'), tabs);
    append_last_error(reading);
    g_string_append_c(out, '\n');
}

static bool render_page(struct browser_reading *reading, const struct browser_reply *reply,
                        struct fault *fault) {
    GString *out = reading->text;
    if (reply->dialog) {
        render_page_behind_dialog(reading, reply);
        return true;
    }
    const json_t *description = browser_reply_member(reply, ROW_DESCRIPTION, "result");
    reading->was_disturbed = !json_is_true(json_object_get(description, "marked"));
    if (reading->was_disturbed)
        return fault_set(fault, EAGAIN, "read it again", "the page kept navigating");
    reading->shows_refs = true;

    g_autoptr(GString) body = g_string_new(NULL);
    append_text(body, browser_reply_member(reply, ROW_SNAPSHOT, "snapshot"), SIZE_MAX, "\n");
    end_line(body);
    const char *end = body->str + body->len;
    if (body->len > BROWSER_PAGE_TEXT_MAX) {
        const char *newline = memrchr(body->str, '\n', BROWSER_PAGE_TEXT_MAX);
        end = newline ? newline + 1 : g_utf8_prev_char(body->str + BROWSER_PAGE_TEXT_MAX);
    }

    append_field(out, "url", json_object_get(description, "url"), URL_MAX);
    append_field(out, "title", json_object_get(description, "title"), VALUE_MAX);
    if (json_is_true(json_object_get(description, "loading")))
        text_append_field(out, "loading", "1");
    append_tabs(out, browser_reply_member(reply, ROW_TABS, "tabs"));
    text_append_field(out, "errors", "%zu",
                      json_array_size(browser_reply_member(reply, ROW_ERRORS, "errors")));
    append_last_error(reading);
    text_append_field(out, "bytes_omitted", "%td", body->str + body->len - end);
    end_line(g_string_append_len(g_string_append_c(out, '\n'), body->str, end - body->str));
    return true;
}

static void add_text_rows(struct browser_batch *batch, uint64_t mark G_GNUC_UNUSED) {
    in_page_await_ready(batch);
    in_page_get_text(batch);
}

static bool render_text(struct browser_reading *reading, const struct browser_reply *reply,
                        struct fault *fault G_GNUC_UNUSED) {
    append_text(reading->text, browser_reply_member(reply, 1, "result"), SIZE_MAX, "\n\t");
    end_line(reading->text);
    return true;
}

static void add_screenshot_rows(struct browser_batch *batch, uint64_t mark G_GNUC_UNUSED) {
    in_page_await_ready(batch);
    browser_batch_add_screenshot(batch);
}

static bool render_screenshot(struct browser_reading *reading, const struct browser_reply *reply,
                              struct fault *fault) {
    static const char start[] = "\x89PNG", end[] = "IEND\xae\x42\x60\x82";
    size_t size = 0;
    const char *image = reply->screenshot ? g_bytes_get_data(reply->screenshot, &size) : NULL;
    if (size < strlen(end) || memcmp(image, start, strlen(start)) != 0 ||
        memcmp(image + size - strlen(end), end, strlen(end)) != 0)
        return fault_set(fault, EIO, "check that the sandbox's /tmp has room",
                         "agent-browser did not save a whole PNG");
    g_string_append_len(reading->text, image, (gssize)size);
    return true;
}

static void add_console_rows(struct browser_batch *batch, uint64_t mark G_GNUC_UNUSED) {
    browser_batch_add(batch, "console", NULL);
    browser_batch_add(batch, "errors", NULL);
}

static void append_messages(GString *out, const json_t *messages, const char *type) {
    for (size_t i = 0; i < json_array_size(messages); i++) {
        const json_t *message = json_array_get(messages, i);
        if (type)
            g_string_append(out, type);
        else
            append_text(out, json_object_get(message, "type"), 20, "");
        append_text(g_string_append_c(out, ' '), json_object_get(message, "text"), SIZE_MAX, "");
        g_string_append_c(out, '\n');
    }
}

static bool render_console(struct browser_reading *reading, const struct browser_reply *reply,
                           struct fault *fault G_GNUC_UNUSED) {
    append_messages(reading->text, browser_reply_member(reply, 0, "messages"), NULL);
    append_messages(reading->text, browser_reply_member(reply, 1, "errors"), "uncaught");
    return true;
}

/* JSON.stringify leaves some controls as they are, and a page can replace it. */
void browser_render_value(GString *out, const json_t *result) {
    const char *text = json_string_value(result);
    for (const char *at = text ? text : "null"; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (text_is_plain(character))
            g_string_append_unichar(out, character);
        else
            g_string_append_printf(out, "\\u%04x", character);
    }
    g_string_append_c(out, '\n');
}

const struct browser_view browser_views[] = {
    {"status", .render = render_status},
    {"url", DIALOG_LEAVES_TABS, add_url_rows, render_url},
    {"page", DIALOG_LEAVES_TABS, add_page_rows, render_page},
    {"text", DIALOG_STOPS_IT, add_text_rows, render_text},
    {"screenshot.png", DIALOG_STOPS_IT, add_screenshot_rows, render_screenshot},
    {"console", DIALOG_STOPS_IT, add_console_rows, render_console},
    {.name = "eval"}, /* while it has no value */
    {0},
};

bool browser_view_render(const struct browser_view *view, struct browser_reading *reading,
                         const struct browser_batch *batch, const struct browser_reply *reply,
                         struct fault *fault) {
    if (view->render == render_status && reply->state != BROWSER_UNKNOWN)
        return render_status(reading, reply, fault);
    if (!browser_reply_check(reply, batch, fault)) {
        reading->was_disturbed = reply->timed_out && reply->dialog;
        return false;
    }
    if (reply->dialog && view->dialog_plan == DIALOG_STOPS_IT)
        return browser_fault_dialog(fault, EBUSY);
    const char *error = browser_reply_failure(
        reply, reply->dialog ? 1 : json_array_size(batch->rows), &(size_t){0});
    reading->was_disturbed = error != NULL;
    if (error)
        return fault_set(fault, EIO, "read it again, or `reload`", "agent-browser failed: %s",
                         error);
    return !view->render || view->render(reading, reply, fault);
}
