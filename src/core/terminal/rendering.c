/* A terminal's output as plain text, drawn on the pool: its screen, or a transcript of a part. */
#include "terminal_private.h"

#include <errno.h>
#include <uv.h>

/* Fewer than the pool has threads, so that env and DNS always find one. */
#define RENDERINGS_MAX 3

/*
 * It is for one read, or only answers questions. It is freed once it is answered or its reader has
 * left, but never while it is on the pool.
 */
struct rendering {
    struct terminal *terminal;
    struct waitlist done;
    bool is_transcript, on_pool;
    struct waiter turn;
    struct timer timer;

    uv_work_t work;
    GBytes *output, *text;
    size_t lead; /* the part of `output` that precedes a transcript */
    GArray *sizes, *questions;
    GString *answers;
    struct fault fault;
};

static struct waitlist render_queue;
static int renderings;

static void destroy(struct rendering *rendering) {
    if (rendering->terminal->answering == rendering)
        rendering->terminal->answering = NULL;
    waiter_leave(&rendering->turn);
    timer_stop(&rendering->timer);
    g_bytes_unref(rendering->output);
    g_bytes_unref(rendering->text);
    g_clear_pointer(&rendering->sizes, g_array_unref);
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
    if (rendering->is_transcript)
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

/* Any rendering of the screen answers the questions that it passes. */
static void prepare_screen(struct rendering *rendering) {
    struct terminal *terminal = rendering->terminal;
    if (terminal->screen.position < terminal->scrollback.start) {
        screen_reset(&terminal->screen, terminal->scrollback.start);
        terminal->screen.modes = terminal_old_modes(terminal);
    }
    if (terminal->answering == rendering)
        terminal->answering = NULL;
    rendering->questions = answers_take(&terminal->answers);
    rendering->answers = rendering->questions ? g_string_new(NULL) : NULL;
    terminal->is_answering = rendering->questions != NULL;
    rendering->output = scrollback_copy(&terminal->scrollback, terminal->screen.position);
    rendering->sizes = sizes_since(terminal, terminal->screen.position);
}

static void on_rendered(uv_work_t *work, int status);

/* A terminal has one rendering at a time, so that a hostile one cannot starve the others. */
static void start_renderings(void) {
    for (GList *link = render_queue.waiters.head, *next; link && renderings < RENDERINGS_MAX;
         link = next) {
        next = link->next;
        struct rendering *rendering = CONTAINER_OF(link->data, struct rendering, turn);
        struct terminal *terminal = rendering->terminal;
        if (terminal->rendering)
            continue;
        waiter_leave(&rendering->turn);
        timer_stop(&rendering->timer);
        renderings++;
        terminal->rendering = rendering->on_pool = true;
        if (!rendering->is_transcript)
            prepare_screen(rendering);
        uv_queue_work(uv_default_loop(), &rendering->work, render_on_pool, on_rendered);
    }
}

static void on_queue_timeout(void *context) {
    struct fault fault;
    fault_set(&fault, ETIMEDOUT, "try again, or read log", "too many screens wait to be drawn");
    answer(context, &fault);
}

static void on_rendered(uv_work_t *work, int status G_GNUC_UNUSED) {
    struct rendering *rendering = CONTAINER_OF(work, struct rendering, work);
    struct terminal *terminal = rendering->terminal;
    renderings--;
    if (rendering->questions) {
        terminal_answer(terminal, rendering->answers);
        g_array_unref(rendering->questions);
        g_string_free(rendering->answers, TRUE);
        terminal->is_answering = false;
        waitlist_wake(&terminal->session.news, NULL);
    }
    terminal->rendering = false;
    answer(rendering, rendering->text ? NULL : &rendering->fault);
    start_renderings();
}

static struct rendering *create(struct terminal *terminal, struct bytes_waiter *waiter) {
    struct rendering *rendering = g_new(struct rendering, 1);
    *rendering = (struct rendering){terminal_ref(terminal), .done.deserted = on_deserted};
    if (waiter)
        waitlist_add(&rendering->done, &waiter->waiter);
    return rendering;
}

static void render(struct rendering *rendering) {
    waitlist_add(&render_queue, &rendering->turn);
    timer_start(&rendering->timer, rendering->terminal->sandbox->account->settings.timeout_ms,
                on_queue_timeout, rendering);
    start_renderings();
}

void terminal_answer_questions(struct terminal *terminal) {
    if (terminal->answering || !answers_are_due(&terminal->answers))
        return;
    terminal->answering = create(terminal, NULL);
    render(terminal->answering);
}

void terminal_render_screen(struct terminal *terminal, struct bytes_waiter *waiter) {
    render(create(terminal, waiter));
}

void terminal_render_transcript(struct terminal *terminal, uint64_t from, uint64_t to,
                                struct bytes_waiter *waiter) {
    struct rendering *rendering = create(terminal, waiter);
    rendering->is_transcript = true;
    rendering->lead = MIN(from - terminal->scrollback.start, TRANSCRIPT_LEAD_MAX);
    rendering->output = scrollback_copy_to(&terminal->scrollback, from - rendering->lead, to);
    rendering->sizes = sizes_since(terminal, from - rendering->lead);
    render(rendering);
}
