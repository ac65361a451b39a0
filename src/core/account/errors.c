#include "miosafs/core/account/errors.h"

#include "miosafs/base/text.h"

GBytes *error_line(const char *path, const struct fault *fault) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s %s: %s%s", text_of_time(g_get_real_time() / G_USEC_PER_SEC).text,
                    path, fault->code ? "" : "note: ", fault->cause);
    if (*fault->cure)
        g_string_append_printf(text, "; %s", fault->cure);
    if (*fault->request_id)
        g_string_append_printf(text, " (request %s)", fault->request_id);
    GString *line = g_string_new(NULL);
    text_append_plain(line, text->str);
    return g_string_free_to_bytes(g_string_append_c(line, '\n'));
}

void error_log_add(struct error_log *log, GBytes *line) {
    g_queue_push_tail(&log->lines, g_bytes_ref(line));
    if (log->lines.length > ERROR_LINES_MAX)
        g_bytes_unref(g_queue_pop_head(&log->lines));
}

GBytes *error_log_text(const struct error_log *log) {
    GString *text = g_string_new(NULL);
    for (const GList *link = log->lines.head; link; link = link->next)
        g_string_append_len(text, g_bytes_get_data(link->data, NULL),
                            (gssize)g_bytes_get_size(link->data));
    return g_string_free_to_bytes(text);
}

void error_log_finish(struct error_log *log) {
    g_queue_clear_full(&log->lines, (GDestroyNotify)g_bytes_unref);
    error_log_clear_late(log);
}

void error_log_mark_late(struct error_log *log) {
    error_log_clear_late(log);
    log->late = g_bytes_ref(g_queue_peek_tail(&log->lines));
}

void error_log_clear_late(struct error_log *log) {
    g_clear_pointer(&log->late, g_bytes_unref);
}

void error_log_append_late(const struct error_log *log, GString *status) {
    if (log->late)
        g_string_append_len(g_string_append(status, "last_error "),
                            g_bytes_get_data(log->late, NULL), (gssize)g_bytes_get_size(log->late));
}
