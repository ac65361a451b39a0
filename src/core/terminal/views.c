#include "miosafs/core/views.h"

#include <errno.h>
#include <string.h>
#include <uv.h>

#define DEFAULT_QUIET_MS 500
#define DEFAULT_DEADLINE_MS 10000
#define ECHO_MAX 4096
/* Fewer than the pool has threads, so that env and DNS always find one. */
#define RENDERINGS_MAX 3

/* One read of `screen` or `reply`. It lives until it is answered or deserted, and off the pool. */
struct view {
    struct terminal *terminal;
    struct waitlist done;
    bool is_reply, waits, on_pool;

    struct waiter step; /* for the terminal's start, its output, or a turn to be rendered */
    struct timer timer;
    int64_t deadline_at;
    uint64_t inputs, end; /* as of the rendering */

    uv_work_t work;
    GBytes *output, *text;
    GArray *sizes;
    struct fault fault;
};

static struct waitlist render_queue;
static int renderings;

void dialogue_init(struct dialogue *dialogue) {
    dialogue->quiet_ms = DEFAULT_QUIET_MS;
    dialogue->deadline_ms = DEFAULT_DEADLINE_MS;
    dialogue->typed = g_string_new(NULL);
}

void dialogue_finish(struct dialogue *dialogue) {
    g_string_free(dialogue->typed, TRUE);
}

static bool is_visible(char byte) {
    return (unsigned char)byte > ' ' && byte != '\x7f';
}

void dialogue_note_input(struct dialogue *dialogue, const char *bytes, size_t size) {
    GString *typed = dialogue->typed;
    if (dialogue->answered == dialogue->inputs) {
        dialogue->start = dialogue->shown;
        g_string_truncate(typed, 0);
    }
    dialogue->inputs++;
    dialogue->active_at = clock_ms();
    for (size_t i = size - MIN(size, ECHO_MAX); i < size; i++) {
        if (is_visible(bytes[i]))
            g_string_append_c(typed, bytes[i]);
        else if (bytes[i] == '\n' || bytes[i] == '\r')
            g_string_append_c(typed, '\n');
    }
    if (typed->len > 2 * ECHO_MAX)
        g_string_erase(typed, 0, (gssize)typed->len - ECHO_MAX);
}

/* Twice in a row, it is an answer. */
static bool ends_once_with(const GString *text, const char *line) {
    size_t length = strlen(line);
    const char *end = text->str + text->len;
    return length > 0 && length <= text->len && memcmp(end - length, line, length) == 0 &&
           (2 * length > text->len || memcmp(end - 2 * length, line, length) != 0);
}

/* Whether nothing follows the echo of a line. A shell echoes each only when its turn comes. */
static bool is_only_echo(const struct dialogue *dialogue, GBytes *text) {
    size_t size;
    const char *bytes = g_bytes_get_data(text, &size);
    g_autoptr(GString) visible = g_string_new(NULL);
    for (size_t i = size - MIN(size, 8 * ECHO_MAX); i < size; i++) {
        if (is_visible(bytes[i]))
            g_string_append_c(visible, bytes[i]);
    }
    g_auto(GStrv) lines = g_strsplit(dialogue->typed->str, "\n", -1);
    for (char **line = lines; *line; line++) {
        if (ends_once_with(visible, *line))
            return true;
    }
    return visible->len == 0;
}

static void destroy(struct view *view) {
    waiter_leave(&view->step);
    timer_stop(&view->timer);
    g_bytes_unref(view->text);
    terminal_unref(view->terminal);
    g_free(view);
}

static void on_deserted(struct waitlist *done) {
    struct view *view = CONTAINER_OF(done, struct view, done);
    if (!view->on_pool)
        destroy(view);
}

static void answer(struct view *view, const struct fault *fault) {
    struct waiter *waiter = g_queue_peek_head(&view->done.waiters);
    if (waiter && !fault)
        CONTAINER_OF(waiter, struct text_waiter, waiter)->text = g_steal_pointer(&view->text);
    waitlist_wake(&view->done, fault);
    destroy(view);
}

static void render_on_pool(uv_work_t *work) {
    struct view *view = CONTAINER_OF(work, struct view, work);
    const struct size_change *sizes = (const void *)view->sizes->data;
    view->text =
        view->is_reply
            ? transcript_render(view->output, sizes[view->sizes->len - 1].size.cols, &view->fault)
            : screen_render(&view->terminal->screen, view->output, sizes, view->sizes->len,
                            &view->fault);
}

/* The sizes that apply to the output from `start` on, with offsets into that. */
static GArray *sizes_since(const struct terminal *terminal, uint64_t start) {
    GArray *sizes = g_array_new(FALSE, FALSE, sizeof(struct size_change));
    for (guint i = 0; i < terminal->size_history->len; i++) {
        struct size_change change = g_array_index(terminal->size_history, struct size_change, i);
        change.offset = i == 0 ? 0 : change.offset - MIN(change.offset, start);
        if (i > 0 &&
            g_array_index(sizes, struct size_change, sizes->len - 1).offset == change.offset)
            g_array_set_size(sizes, sizes->len - 1);
        g_array_append_val(sizes, change);
    }
    return sizes;
}

static void on_rendered(uv_work_t *work, int status);

/* A terminal has one rendering at a time, so that a hostile one cannot starve the others. */
static void start_renderings(void) {
    for (GList *link = render_queue.waiters.head, *next; link && renderings < RENDERINGS_MAX;
         link = next) {
        next = link->next;
        struct view *view = CONTAINER_OF(link->data, struct view, step);
        struct terminal *terminal = view->terminal;
        if (terminal->rendering)
            continue;
        waiter_leave(&view->step);
        timer_stop(&view->timer);
        renderings++;
        terminal->rendering = view->on_pool = true;
        view->inputs = terminal->dialogue.inputs;
        view->end = terminal->scrollback.end;
        if (!view->is_reply && terminal->screen.position < terminal->scrollback.start)
            screen_reset(&terminal->screen, terminal->scrollback.start);
        uint64_t start = view->is_reply ? terminal->dialogue.start : terminal->screen.position;
        view->output = scrollback_copy(&terminal->scrollback, start);
        view->sizes = sizes_since(terminal, start);
        uv_queue_work(uv_default_loop(), &view->work, render_on_pool, on_rendered);
    }
}

static void on_queue_timeout(void *context) {
    struct fault fault;
    fault_set(&fault, ETIMEDOUT, "try again, or read log", "too many screens wait to be drawn");
    answer(context, &fault);
}

static void render(struct view *view) {
    waiter_leave(&view->step);
    waitlist_add(&render_queue, &view->step);
    timer_start(&view->timer, view->terminal->sandbox->account->settings.timeout_ms,
                on_queue_timeout, view);
    start_renderings();
}

static bool can_wait(const struct view *view) {
    return view->waits && view->is_reply && !session_has_ended(&view->terminal->session) &&
           clock_ms() < view->deadline_at;
}

static void wait_for_quiet(void *context) {
    struct view *view = context;
    struct terminal *terminal = view->terminal;
    const struct dialogue *dialogue = &terminal->dialogue;
    bool awaits_output =
        dialogue->answered < dialogue->inputs && terminal->scrollback.end == view->end;
    int64_t due_at = awaits_output
                         ? view->deadline_at
                         : MIN(dialogue->active_at + dialogue->quiet_ms, view->deadline_at);
    if (!can_wait(view) || clock_ms() >= due_at) {
        render(view);
        return;
    }
    waiter_leave(&view->step);
    waitlist_add(awaits_output ? &terminal->session.output : &terminal->session.changed,
                 &view->step);
    timer_start(&view->timer, due_at - clock_ms(), wait_for_quiet, view);
}

static void mark_shown(struct view *view) {
    struct terminal *terminal = view->terminal;
    struct dialogue *dialogue = &terminal->dialogue;
    if (dialogue->start < terminal->scrollback.start) {
        struct fault note;
        fault_set(&note, 0, "use exec/, or mount with a larger scrollback=",
                  "the start of the reply has left the scrollback");
        terminal_report(terminal, "reply", &note);
    }
    dialogue->shown = MAX(dialogue->shown, view->end);
    dialogue->answered = MAX(dialogue->answered, view->inputs);
}

static void on_rendered(uv_work_t *work, int status) {
    (void)status;
    struct view *view = CONTAINER_OF(work, struct view, work);
    const struct dialogue *dialogue = &view->terminal->dialogue;
    renderings--;
    view->terminal->rendering = view->on_pool = false;
    g_bytes_unref(view->output);
    g_array_unref(view->sizes);
    if (waitlist_is_empty(&view->done) || !view->text) {
        answer(view, &view->fault);
    } else if (can_wait(view) && dialogue->answered < dialogue->inputs &&
               is_only_echo(dialogue, view->text)) {
        g_clear_pointer(&view->text, g_bytes_unref);
        wait_for_quiet(view);
    } else {
        if (view->is_reply && view->waits)
            mark_shown(view);
        answer(view, NULL);
    }
    start_renderings();
}

static void on_terminal_event(struct waiter *step, const struct fault *unused) {
    (void)unused;
    struct view *view = CONTAINER_OF(step, struct view, step);
    struct terminal *terminal = view->terminal;
    struct session *session = &terminal->session;
    if (session->state == SESSION_STARTING && view->waits) {
        waitlist_add(&session->changed, step);
    } else if (session->state == SESSION_FAILED) {
        answer(view, session->reason);
    } else {
        if (!view->deadline_at)
            view->deadline_at = clock_ms() + terminal->dialogue.deadline_ms;
        wait_for_quiet(view);
    }
}

static void start_view(struct terminal *terminal, bool is_reply, bool waits,
                       struct text_waiter *waiter) {
    struct view *view = g_new(struct view, 1);
    *view = (struct view){
        .terminal = terminal_ref(terminal),
        .done.deserted = on_deserted,
        .is_reply = is_reply,
        .waits = waits,
        .step.wake = on_terminal_event,
        .end = terminal->dialogue.shown,
    };
    waitlist_add(&view->done, &waiter->waiter);
    on_terminal_event(&view->step, NULL);
}

void view_screen(struct terminal *terminal, bool wait, struct text_waiter *waiter) {
    start_view(terminal, false, wait, waiter);
}

void view_reply(struct terminal *terminal, bool wait, struct text_waiter *waiter) {
    start_view(terminal, true, wait, waiter);
}
