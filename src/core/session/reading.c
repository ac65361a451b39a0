#include "miosafs/core/session/reading.h"

#include "miosafs/base/text.h"
#include "miosafs/core/vt/page.h"

#include <errno.h>
#include <string.h>

/* A page whose text is too long is halved, down to this. */
#define PAGE_MIN 64
#define SEARCH_STEP (64 * 1024)
#define SEARCH_TURN_MS 4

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

static GString *words_between(const struct scrollback *output, uint64_t from, uint64_t to) {
    g_autoptr(GBytes) part = scrollback_copy_to(output, from, to);
    return page_words(g_bytes_get_data(part, NULL), g_bytes_get_size(part));
}

/* The text may have begun before the part that is wanted, as in an earlier page. */
static bool has_text(const struct reading *reading, uint64_t to) {
    const char *until = reading->terms.until;
    bool is_at_start = reading->searched == first_wanted(reading);
    uint64_t from = reading->searched - (is_at_start ? MIN(reading->searched, PAGE_LOOK_BACK) : 0);
    g_autoptr(GString) earlier = words_between(reading->output, from, reading->searched);
    g_autoptr(GString) words = words_between(reading->output, from, to);
    size_t seen = MIN(earlier->len, words->len);
    for (const char *at = words->str + seen - MIN(seen, strlen(until) - 1);
         (at = strstr(at, until));) {
        const char *before = memrchr(words->str, '\n', (size_t)(at - words->str));
        const char *line = before ? before + 1 : words->str;
        at = MIN(strchrnul(at, '\n') + 1, words->str + words->len);
        if (!reading->kind->is_echo ||
            !reading->kind->is_echo(reading, line, (size_t)(at - line),
                                    is_at_start && line <= words->str + seen))
            return true;
    }
    return false;
}

/* A line that has yet to end is searched again with its next part. False if there is more to do. */
static bool search(struct reading *reading) {
    const struct scrollback *output = reading->output;
    int64_t turn_ends_at = clock_ms() + SEARCH_TURN_MS;
    reading->searched = MAX(reading->searched, MAX(first_wanted(reading), output->start));
    for (uint64_t to = 0; reading->terms.until && !reading->has_found && to < output->end;) {
        if (clock_ms() > turn_ends_at)
            return false;
        to = MIN(output->end, reading->searched + SEARCH_STEP);
        reading->has_found = has_text(reading, to);
        uint64_t from = MAX(reading->searched, to - MIN(to, PAGE_LOOK_BACK));
        g_autoptr(GBytes) last = scrollback_copy_to(output, from, to);
        const char *bytes = g_bytes_get_data(last, NULL);
        const char *newline = to > from ? memrchr(bytes, '\n', to - from) : NULL;
        reading->searched = from + (newline ? (size_t)(newline - bytes) + 1 : 0);
    }
    return true;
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
    reading->to = reading->from + MIN(size, reading->end - reading->from);
    bool reaches_end = reading->to == reading->end;
    if (reaches_end && session_has_ended(reading->session))
        return;
    uint64_t seen = MAX(reading->from, reading->to - MIN(reading->to, READING_PAGE_MAX));
    g_autoptr(GBytes) part = scrollback_copy_to(reading->output, seen, reading->to);
    bool wants_line =
        reading->request.view == VIEW_SINCE && (!reaches_end || reading->cause == CAUSE_LIMIT);
    uint64_t to = seen + page_end(g_bytes_get_data(part, NULL), g_bytes_get_size(part), wants_line);
    if (to > reading->from || reaches_end)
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
    reading->to = reading->end = end;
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
    bool has_searched = search(reading);
    int64_t answered_at = session_has_ended(session) || reading->has_found ? ANSWERED_NOW
                          : reading->kind->answered_at ? reading->kind->answered_at(reading)
                                                       : ANSWERED_LATER;
    bool is_full =
        is_since && output->end - MAX(reading->request.offset, output->start) >= READING_PAGE_MAX;
    if (now < answered_at && !is_full && reading_can_wait(reading)) {
        waitlist_add(&session->news, &reading->news);
        timer_start(&reading->timer,
                    has_searched ? MIN(answered_at, reading->deadline_at) - now : 1, review,
                    reading);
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
    if (reading->request.view == VIEW_SINCE && reading->to < reading->end)
        text_append_field(out, "bytes_left", "%" G_GUINT64_FORMAT, reading->end - reading->to);
    session_append_warning(reading->session, reading->request.waits, out);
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
