/* A terminal as plain text: `screen` and `reply`. */
#include "terminal_private.h"

#include <errno.h>
#include <string.h>
#include <uv.h>

#define ECHO_MAX 4096
/* Fewer than the pool has threads, so that env and DNS always find one. */
#define RENDERINGS_MAX 3

/*
 * One read of `screen` or `reply`, or a rendering that only answers questions. It is freed once it
 * is answered or its reader has left, but never while it is on the pool.
 */
struct rendering {
    struct terminal *terminal;
    struct waitlist done;
    bool is_reply, waits, on_pool;

    struct waiter step; /* for the terminal's start, its output, or a turn to be rendered */
    struct timer timer;
    int64_t deadline_at;
    uint64_t inputs, end; /* as of the rendering */

    uv_work_t work;
    GBytes *output, *text;
    size_t lead; /* the part of `output` that precedes a reply */
    GArray *sizes, *questions;
    GString *answers;
    struct fault fault;
};

static struct waitlist render_queue;
static int renderings;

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

/* A line that shows twice in a row is an echo and then the program's answer. */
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

static void destroy(struct rendering *rendering) {
    if (rendering->terminal->answering == rendering)
        rendering->terminal->answering = NULL;
    waiter_leave(&rendering->step);
    timer_stop(&rendering->timer);
    g_bytes_unref(rendering->text);
    terminal_unref(rendering->terminal);
    g_free(rendering);
}

static void on_deserted(struct waitlist *done) {
    struct rendering *rendering = CONTAINER_OF(done, struct rendering, done);
    if (!rendering->on_pool)
        destroy(rendering);
}

static void answer(struct rendering *rendering, const struct fault *fault) {
    if (fault)
        waitlist_wake(&rendering->done, fault);
    else
        waitlist_give(&rendering->done, rendering->text);
    destroy(rendering);
}

static void render_on_pool(uv_work_t *work) {
    struct rendering *rendering = CONTAINER_OF(work, struct rendering, work);
    const struct size_change *sizes = (const void *)rendering->sizes->data;
    if (rendering->is_reply)
        rendering->text =
            transcript_render_after(rendering->output, rendering->lead,
                                    sizes[rendering->sizes->len - 1].size, &rendering->fault);
    else
        rendering->text = screen_answer(&rendering->terminal->screen, rendering->output, sizes,
                                        rendering->sizes->len, rendering->questions,
                                        rendering->answers, &rendering->fault);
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

/* These two return where the output to render starts. */
static uint64_t prepare_reply(struct rendering *rendering) {
    const struct terminal *terminal = rendering->terminal;
    uint64_t start = MAX(terminal->dialogue.start, terminal->scrollback.start);
    rendering->lead = MIN(start - terminal->scrollback.start, TRANSCRIPT_LEAD_MAX);
    return start - rendering->lead;
}

/* Any rendering of the screen answers the questions that it passes. */
static uint64_t prepare_screen(struct rendering *rendering) {
    struct terminal *terminal = rendering->terminal;
    if (terminal->screen.position < terminal->scrollback.start) {
        screen_reset(&terminal->screen, terminal->scrollback.start);
        terminal->screen.modes = terminal_old_modes(terminal);
    }
    if (terminal->answering == rendering)
        terminal->answering = NULL;
    rendering->questions = answers_take(&terminal->answers);
    rendering->answers = rendering->questions ? g_string_new(NULL) : NULL;
    return terminal->screen.position;
}

static void on_rendered(uv_work_t *work, int status);

/* A terminal has one rendering at a time, so that a hostile one cannot starve the others. */
static void start_renderings(void) {
    for (GList *link = render_queue.waiters.head, *next; link && renderings < RENDERINGS_MAX;
         link = next) {
        next = link->next;
        struct rendering *rendering = CONTAINER_OF(link->data, struct rendering, step);
        struct terminal *terminal = rendering->terminal;
        if (terminal->rendering)
            continue;
        waiter_leave(&rendering->step);
        timer_stop(&rendering->timer);
        renderings++;
        terminal->rendering = rendering->on_pool = true;
        rendering->inputs = terminal->dialogue.inputs;
        rendering->end = terminal->scrollback.end;
        uint64_t start = rendering->is_reply ? prepare_reply(rendering) : prepare_screen(rendering);
        rendering->output = scrollback_copy(&terminal->scrollback, start);
        rendering->sizes = sizes_since(terminal, start);
        uv_queue_work(uv_default_loop(), &rendering->work, render_on_pool, on_rendered);
    }
}

static void on_queue_timeout(void *context) {
    struct fault fault;
    fault_set(&fault, ETIMEDOUT, "try again, or read log", "too many screens wait to be drawn");
    answer(context, &fault);
}

static void render(struct rendering *rendering) {
    waiter_leave(&rendering->step);
    waitlist_add(&render_queue, &rendering->step);
    timer_start(&rendering->timer, rendering->terminal->sandbox->account->settings.timeout_ms,
                on_queue_timeout, rendering);
    start_renderings();
}

static bool can_wait(const struct rendering *rendering) {
    return rendering->waits && rendering->is_reply &&
           !session_has_ended(&rendering->terminal->session) && clock_ms() < rendering->deadline_at;
}

static void wait_for_quiet(void *context) {
    struct rendering *rendering = context;
    struct terminal *terminal = rendering->terminal;
    const struct dialogue *dialogue = &terminal->dialogue;
    bool awaits_output =
        dialogue->answered < dialogue->inputs && terminal->scrollback.end == rendering->end;
    int64_t due_at = awaits_output
                         ? rendering->deadline_at
                         : MIN(dialogue->active_at + dialogue->quiet_ms, rendering->deadline_at);
    if (!can_wait(rendering) || clock_ms() >= due_at) {
        render(rendering);
        return;
    }
    waiter_leave(&rendering->step);
    waitlist_add(awaits_output ? &terminal->session.output : &terminal->session.changed,
                 &rendering->step);
    timer_start(&rendering->timer, due_at - clock_ms(), wait_for_quiet, rendering);
}

static void mark_shown(struct rendering *rendering) {
    struct terminal *terminal = rendering->terminal;
    struct dialogue *dialogue = &terminal->dialogue;
    if (dialogue->start < terminal->scrollback.start) {
        struct fault note;
        fault_set(&note, 0, "use exec/, or mount with a larger scrollback=",
                  "the start of the reply has left the scrollback");
        terminal_report(terminal, "reply", &note);
    }
    dialogue->shown = MAX(dialogue->shown, rendering->end);
    dialogue->answered = MAX(dialogue->answered, rendering->inputs);
}

static void on_rendered(uv_work_t *work, int status G_GNUC_UNUSED) {
    struct rendering *rendering = CONTAINER_OF(work, struct rendering, work);
    const struct dialogue *dialogue = &rendering->terminal->dialogue;
    renderings--;
    rendering->terminal->rendering = rendering->on_pool = false;
    g_bytes_unref(rendering->output);
    g_array_unref(rendering->sizes);
    if (rendering->questions) {
        terminal_answer(rendering->terminal, rendering->answers);
        g_array_unref(rendering->questions);
        g_string_free(rendering->answers, TRUE);
    }
    if (waitlist_is_empty(&rendering->done) || !rendering->text) {
        answer(rendering, &rendering->fault);
    } else if (can_wait(rendering) && dialogue->answered < dialogue->inputs &&
               is_only_echo(dialogue, rendering->text)) {
        g_clear_pointer(&rendering->text, g_bytes_unref);
        wait_for_quiet(rendering);
    } else {
        if (rendering->is_reply && rendering->waits)
            mark_shown(rendering);
        answer(rendering, NULL);
    }
    start_renderings();
}

static void on_terminal_event(struct waiter *step, const struct fault *unused G_GNUC_UNUSED) {
    struct rendering *rendering = CONTAINER_OF(step, struct rendering, step);
    struct terminal *terminal = rendering->terminal;
    struct session *session = &terminal->session;
    if (session->state == SESSION_STARTING && rendering->waits) {
        waitlist_add(&session->changed, step);
    } else if (session->state == SESSION_FAILED) {
        answer(rendering, session->reason);
    } else {
        if (!rendering->deadline_at)
            rendering->deadline_at = clock_ms() + terminal->dialogue.deadline_ms;
        wait_for_quiet(rendering);
    }
}

static struct rendering *create(struct terminal *terminal, bool is_reply, bool waits) {
    struct rendering *rendering = g_new(struct rendering, 1);
    *rendering = (struct rendering){
        .terminal = terminal_ref(terminal),
        .done.deserted = on_deserted,
        .is_reply = is_reply,
        .waits = waits,
        .step.wake = on_terminal_event,
        .end = terminal->dialogue.shown,
    };
    return rendering;
}

void terminal_answer_questions(struct terminal *terminal) {
    if (terminal->answering || !answers_are_due(&terminal->answers))
        return;
    terminal->answering = create(terminal, false, false);
    render(terminal->answering);
}

void terminal_render(struct terminal *terminal, bool is_reply, bool waits,
                     struct bytes_waiter *waiter) {
    /* A read that does not wait may be a search, such as grep -r, and is no sign of a user. */
    if (waits) {
        answers_renew(&terminal->answers, false, clock_ms());
        terminal_answer_questions(terminal);
    }
    struct rendering *rendering = create(terminal, is_reply, waits);
    waitlist_add(&rendering->done, &waiter->waiter);
    on_terminal_event(&rendering->step, NULL);
}
