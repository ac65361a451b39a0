#include "miosafs/core/account/events.h"

#include "miosafs/base/text.h"

#include <jansson.h>
#include <string.h>

#define EVENTS_WAITING_MAX 4096

static json_t *plain_string(const char *text) {
    if (!text)
        return json_null();
    g_autoptr(GString) plain = g_string_new(NULL);
    text_append_plain(plain, text);
    return json_string(plain->str);
}

static GBytes *line_of(struct sandbox *sandbox, const char *event, const struct event_key *keys) {
    json_auto_t *object =
        json_pack("{ss so so ss}", "time", text_of_time(g_get_real_time() / G_USEC_PER_SEC).text,
                  "sandbox", plain_string(sandbox ? sandbox_directory(sandbox) : NULL), "id",
                  plain_string(sandbox ? sandbox->facts->id : NULL), "event", event);
    for (const struct event_key *key = keys; key && key->name; key++)
        json_object_set_new(object, key->name,
                            key->number >= 0 ? json_integer(key->number) : plain_string(key->text));
    g_autofree char *text = json_dumps(object, JSON_COMPACT);
    char *line = g_strconcat(text, "\n", NULL);
    return g_bytes_new_take(line, strlen(line));
}

static GBytes *overflow_line(void) {
    return line_of(NULL, "overflow", NULL);
}

void events_announce(struct sandbox *sandbox, const char *event, const struct event_key *keys) {
    const GQueue *readers = &sandbox->account->event_readers;
    g_autoptr(GBytes) line = readers->head ? line_of(sandbox, event, keys) : NULL;
    for (const GList *link = readers->head; link; link = link->next) {
        struct event_reader *reader = link->data;
        if (!reader->sandbox || reader->sandbox == sandbox)
            line_reader_add(&reader->lines, line);
        if (reader->sandbox == sandbox && g_str_equal(event, "destroyed")) {
            line_reader_end(&reader->lines, NULL);
            watch_end(&reader->watch);
        }
    }
}

static void on_refreshed(struct waiter *refreshed, const struct fault *fault) {
    struct event_reader *reader = CONTAINER_OF(refreshed, struct event_reader, refreshed);
    if (!fault && reader->sandbox && reader->sandbox->phase == SANDBOX_GONE) {
        line_reader_end(&reader->lines, NULL);
    } else if (!fault) {
        reader->link.data = reader;
        g_queue_push_tail_link(&reader->account->event_readers, &reader->link);
        watch_begin(&reader->watch, reader->account, reader->sandbox);
    }
    waitlist_wake(&reader->listening, fault);
}

void events_open(struct event_reader *reader, struct account *account, struct sandbox *sandbox,
                 struct waiter *listening) {
    *reader = (struct event_reader){{EVENTS_WAITING_MAX, .excuse = overflow_line},
                                    account,
                                    sandbox,
                                    .refreshed.wake = on_refreshed};
    waitlist_add(&reader->listening, listening);
    if (sandbox)
        sandbox_refresh(sandbox, 0, false, &reader->refreshed);
    else
        account_refresh(account, 0, false, &reader->refreshed);
}

void events_close(struct event_reader *reader) {
    waiter_leave(&reader->refreshed);
    watch_end(&reader->watch);
    if (reader->link.data)
        g_queue_unlink(&reader->account->event_readers, &reader->link);
    line_reader_finish(&reader->lines);
}
