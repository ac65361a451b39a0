#include "miosafs/api/sse.h"

#include <criterion/criterion.h>

static void record(void *events, const char *name, const char *data, size_t size) {
    g_string_append_printf(events, "[%s|%.*s]", name, (int)size, data);
}

/* NULL if the stream is refused. */
static char *events_of(const char *stream, size_t piece) {
    GString *events = g_string_new(NULL);
    struct sse sse = {.event = record, .context = events};
    sse_init(&sse);
    bool accepted = true;
    for (size_t at = 0, size = strlen(stream); accepted && at < size; at += piece)
        accepted = sse_feed(&sse, stream + at, MIN(piece, size - at));
    sse_finish(&sse);
    return g_string_free(events, !accepted);
}

Test(sse, any_line_end_and_any_split_give_the_same_events) {
    static const char *const line_ends[] = {"\n", "\r\n", "\r"};
    for (size_t i = 0; i < G_N_ELEMENTS(line_ends); i++) {
        g_autoptr(GString) stream = g_string_new("\uFEFFevent: stdout\ndata: a\n\n"
                                                 ": heartbeat\n\n\n"
                                                 "id: 7\ndata:b\ndata:  c: d\nevent:stderr\n\n"
                                                 "event: empty\n\n"
                                                 "data:\n\n"
                                                 "event: exit\ndata: unfinished\n");
        g_string_replace(stream, "\n", line_ends[i], 0);
        for (size_t piece = 1; piece <= stream->len; piece++) {
            g_autofree char *events = events_of(stream->str, piece);
            cr_assert_str_eq(events, "[stdout|a][stderr|b\n c: d][|]");
        }
    }
}

Test(sse, an_event_is_limited_but_a_stream_is_not) {
    g_autofree char *half = g_strnfill(SSE_EVENT_MAX / 2, 'x');
    g_autofree char *two_events = g_strconcat("data:", half, "\n\ndata:", half, "\n\n", NULL);
    g_autofree char *events = events_of(two_events, 16384);
    cr_assert_eq(strlen(events), SSE_EVENT_MAX + 2 * strlen("[|]"));

    g_autofree char *two_lines = g_strconcat("data:", half, "\ndata:", half, "\n\n", NULL);
    g_autofree char *endless_comment = g_strconcat(":", half, half, NULL);
    cr_assert_null(events_of(two_lines, 16384));
    cr_assert_null(events_of(endless_comment, 16384));
}
