#include "miosafs/core/session/reading.h"

#include "miosafs/base/text.h"
#include "miosafs/core/vt/page.h"

#include <errno.h>
#include <string.h>

/* A page whose text is too long is halved, down to this. */
#define PAGE_MIN 64
#define SEARCH_STEP (1024 * 1024)

static void destroy(struct waitlist *done) {
    struct reading *reading = CONTAINER_OF(done, struct reading, done);
    waiter_leave(&reading->news);
    waiter_leave(&reading->rendered.waiter);
    timer_stop(&reading->timer);
    g_string_free(reading->header, TRUE);
    g_free(reading->terms.until);
    reading->kind->release(reading->session);
    g_free(reading);
}

static void fail(struct reading *reading, const struct fault *fault) {
    waitlist_wake(&reading->done, fault);
    destroy(&reading->done);
}

static bool has_header(const struct reading *reading) {
    return reading->request.view == VIEW_RESULT || reading->request.view == VIEW_SINCE;
}

static uint64_t first_wanted(const struct reading *reading) {
    if (reading->request.view == VIEW_SINCE)
        return reading->request.offset;
    return reading->kind->answer_start ? reading->kind->answer_start(reading->session) : 0;
}

bool reading_can_wait(const struct reading *reading) {
    return reading->request.waits && !session_has_ended(reading->session) &&
           clock_ms() < reading->deadline_at;
}

static bool has_text(const struct reading *reading, const GString *words) {
    const char *end = words->str + words->len;
    for (const char *at = words->str; (at = strstr(at, reading->terms.until));) {
        const char *before = memrchr(words->str, '\n', (size_t)(at - words->str));
        const char *line = before ? before + 1 : words->str;
        at = MIN(strchrnul(at, '\n') + 1, end);
        if (!reading->kind->is_echo || !reading->kind->is_echo(reading, line, (size_t)(at - line)))
            return true;
    }
    return false;
}

/* A line that has yet to end is searched again with its next part. */
static void search(struct reading *reading) {
    const struct scrollback *output = reading->output;
    reading->searched = MAX(reading->searched, MAX(first_wanted(reading), output->start));
    for (uint64_t to = 0; reading->terms.until && !reading->has_found && to < output->end;) {
        to = MIN(output->end, reading->searched + SEARCH_STEP);
        g_autoptr(GBytes) part = scrollback_copy_to(output, reading->searched, to);
        size_t size;
        const char *bytes = g_bytes_get_data(part, &size);
        g_autoptr(GString) words = page_words(bytes, size);
        reading->has_found = has_text(reading, words);
        const char *newline = size > 0 ? memrchr(bytes, '\n', size) : NULL;
        reading->searched +=
            MAX(newline ? (size_t)(newline - bytes) + 1 : 0, size - MIN(size, PAGE_LOOK_BACK));
    }
}

/* Leaves out what is no longer held, and what comes before `least`. */
static uint64_t choose_start(const struct reading *reading, uint64_t wanted, uint64_t least) {
    const struct scrollback *output = reading->output;
    if (wanted >= MAX(least, output->start))
        return wanted;
    /* Of the first byte that is held, nobody knows whether it begins a line. */
    uint64_t cut = MAX(least, output->start + 1);
    uint64_t seen = MAX(cut - MIN(cut, PAGE_LOOK_BACK), output->start);
    g_autoptr(GBytes) part = scrollback_copy_to(output, seen, cut + READING_PAGE_MAX);
    return seen + page_start(g_bytes_get_data(part, NULL), g_bytes_get_size(part), cut - seen);
}

/* Takes at most `size` bytes. A page that has more after it is never empty. */
static void choose_end(struct reading *reading, uint64_t size) {
    uint64_t end = reading->output->end;
    reading->to = reading->from + MIN(size, end - reading->from);
    reading->reaches_end = reading->to == end;
    if (reading->reaches_end && session_has_ended(reading->session))
        return;
    uint64_t seen = MAX(reading->from, reading->to - MIN(reading->to, READING_PAGE_MAX));
    g_autoptr(GBytes) part = scrollback_copy_to(reading->output, seen, reading->to);
    bool wants_line = reading->request.view == VIEW_SINCE &&
                      (!reading->reaches_end || reading->cause == CAUSE_LIMIT);
    uint64_t to = seen + page_end(g_bytes_get_data(part, NULL), g_bytes_get_size(part), wants_line);
    if (to > reading->from || reading->reaches_end)
        reading->to = to;
}

static void write_header(struct reading *reading) {
    g_string_truncate(reading->header, 0);
    session_append_outcome(reading->session, reading->header);
    if (reading->kind->append_keys)
        reading->kind->append_keys(reading->session, reading->header);
}

static void take_page(struct reading *reading, uint64_t size) {
    uint64_t wanted = first_wanted(reading), end = reading->output->end;
    reading->from = MAX(wanted, reading->output->start);
    reading->to = end;
    reading->reaches_end = true;
    if (has_header(reading)) {
        uint64_t most =
            reading->request.view == VIEW_RESULT ? reading->kind->result_output_max : end;
        reading->from = choose_start(reading, wanted, end - MIN(end, most));
        reading->omitted = reading->from - wanted;
        choose_end(reading, size);
        write_header(reading);
    }
    reading->kind->render(reading);
}

static void review(void *context) {
    struct reading *reading = context;
    struct session *session = reading->session;
    const struct scrollback *output = reading->output;
    bool is_since = reading->request.view == VIEW_SINCE;
    waiter_leave(&reading->news);
    timer_stop(&reading->timer);
    if (!has_header(reading) && session->state == SESSION_STARTING && reading->request.waits) {
        waitlist_add(&session->news, &reading->news);
        return;
    }
    if (!has_header(reading) && session->state == SESSION_FAILED) {
        fail(reading, session->reason);
        return;
    }
    int64_t now = clock_ms();
    if (!reading->deadline_at)
        reading->deadline_at = now + reading->terms.deadline_ms;
    search(reading);
    int64_t answered_at = session_has_ended(session) || reading->has_found ? ANSWERED_NOW
                          : reading->kind->answered_at ? reading->kind->answered_at(reading)
                                                       : ANSWERED_LATER;
    bool is_full =
        is_since && output->end - MAX(reading->request.offset, output->start) >= READING_PAGE_MAX;
    if (now < answered_at && !is_full && reading_can_wait(reading)) {
        waitlist_add(&session->news, &reading->news);
        timer_start(&reading->timer, MIN(answered_at, reading->deadline_at) - now, review, reading);
        return;
    }
    reading->cause = answered_at == ANSWERED_NOW    ? CAUSE_ANSWER
                     : now < answered_at || is_full ? CAUSE_LIMIT
                                                    : CAUSE_QUIET;
    take_page(reading, is_since ? READING_PAGE_MAX : UINT64_MAX);
}

static void on_news(struct waiter *news, const struct fault *unused G_GNUC_UNUSED) {
    review(CONTAINER_OF(news, struct reading, news));
}

/* The header ends at the first empty line, so nothing in the text can pass for a key. */
static GBytes *with_header(const struct reading *reading, GBytes *text) {
    size_t size;
    const char *bytes = g_bytes_get_data(text, &size);
    size_t most =
        reading->request.view == VIEW_SINCE ? READING_PAGE_MAX : reading->kind->result_text_max;
    size_t cut = page_start(bytes, size, size - MIN(size, most));
    GString *out = g_string_new(reading->header->str);
    text_append_field(out, "bytes_omitted", "%" G_GUINT64_FORMAT, reading->omitted + cut);
    text_append_field(out, "next", "%" G_GUINT64_FORMAT, reading->to);
    session_append_warning(reading->session, out);
    g_string_append_c(out, '\n');
    if (cut < size)
        g_string_append_len(out, bytes + cut, (gssize)(size - cut));
    return g_string_free_to_bytes(out);
}

static void on_rendered(struct waiter *waiter, const struct fault *fault) {
    struct reading *reading = CONTAINER_OF(waiter, struct reading, rendered.waiter);
    g_autoptr(GBytes) text = g_steal_pointer(&reading->rendered.bytes);
    uint64_t size = reading->to - reading->from;
    if (fault) {
        fail(reading, fault);
    } else if (reading->request.view == VIEW_SINCE && g_bytes_get_size(text) > READING_PAGE_MAX &&
               size > PAGE_MIN) {
        take_page(reading, size / 2);
    } else if (reading->kind->accept && !reading->kind->accept(reading, text)) {
        review(reading);
    } else {
        g_autoptr(GBytes) whole = has_header(reading) ? with_header(reading, text) : NULL;
        waitlist_give(&reading->done, whole ? whole : text);
        destroy(&reading->done);
    }
}

void *reading_create(const struct reading_kind *kind, struct session *session,
                     const struct scrollback *output, struct reading_request request,
                     const struct reading_terms *terms) {
    struct reading *reading = g_malloc0(kind->size);
    *reading = (struct reading){
        kind,
        session,
        output,
        request,
        {terms->deadline_ms, NULL},
        .news.wake = on_news,
        .header = g_string_new(NULL),
        .rendered.waiter.wake = on_rendered,
        .done.deserted = destroy,
    };
    if (has_header(reading) && request.waits)
        reading->terms.until = g_strdup(terms->until);
    return reading;
}

void reading_run(struct reading *reading, struct bytes_waiter *waiter) {
    struct fault fault;
    waitlist_add(&reading->done, &waiter->waiter);
    if (first_wanted(reading) <= reading->output->end) {
        review(reading);
        return;
    }
    fault_set(&fault, EINVAL, "read since/0, or the offset that `next` gave for this run",
              "there are only %" G_GUINT64_FORMAT " bytes of output", reading->output->end);
    fail(reading, &fault);
}
