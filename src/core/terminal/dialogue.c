/* What a terminal was asked, and when it has answered: `result`, `since/`, `reply` and `screen`. */
#include "miosafs/base/text.h"
#include "terminal_private.h"

#include <string.h>

#define TYPED_MAX (64 * 1024)
#define ECHO_MAX (32 * 1024)
/* How long after input `screen` may wait for its answer. */
#define SCREEN_WAIT_MS 1000

struct terminal_reading {
    struct reading base;
    uint64_t inputs;   /* as of its rendering */
    uint64_t echo_end; /* the output up to here is no answer yet */
};

static bool is_visible(char byte) {
    return (unsigned char)byte > ' ' && byte != '\x7f';
}

static GString *visible_part(const char *bytes, size_t size) {
    GString *visible = g_string_new(NULL);
    for (size_t i = size - MIN(size, ECHO_MAX); i < size; i++) {
        if (is_visible(bytes[i]))
            g_string_append_c(visible, bytes[i]);
    }
    return visible;
}

void dialogue_note_change(struct terminal *terminal) {
    terminal->dialogue.asked_at = clock_ms();
    terminal->dialogue.asked_end = terminal->scrollback.end;
}

void dialogue_note_input(struct terminal *terminal, const char *bytes, size_t size) {
    struct dialogue *dialogue = &terminal->dialogue;
    GString *typed = dialogue->typed;
    if (dialogue->answered == dialogue->inputs) {
        dialogue->start = dialogue->shown;
        dialogue->begins_with_echo =
            dialogue->start == terminal->scrollback.end && terminal_waiting(terminal) != WAITING_NO;
        g_string_truncate(typed, 0);
    }
    dialogue->inputs++;
    dialogue_note_change(terminal);
    dialogue->active_at = dialogue->asked_at;
    for (size_t i = size - MIN(size, TYPED_MAX); i < size; i++) {
        if (is_visible(bytes[i]))
            g_string_append_c(typed, bytes[i]);
        else if (bytes[i] == '\n' || bytes[i] == '\r')
            g_string_append_c(typed, '\n');
    }
    if (typed->len > 2 * TYPED_MAX)
        g_string_erase(typed, 0, (gssize)typed->len - TYPED_MAX);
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
    g_autoptr(GString) visible = visible_part(g_bytes_get_data(text, NULL), g_bytes_get_size(text));
    g_auto(GStrv) lines = g_strsplit(dialogue->typed->str, "\n", -1);
    for (char **line = lines; *line; line++) {
        if (ends_once_with(visible, *line))
            return true;
    }
    return visible->len == 0;
}

/* Whether it ends with the typed line, or with a first part of that which has the wanted text. */
static bool ends_with_typed(const char *visible, bool is_whole, const char *typed,
                            const char *wanted) {
    const char *found = strstr(typed, wanted);
    if (!found || is_whole)
        return found && g_str_has_suffix(visible, typed);
    g_autofree char *head = g_strndup(typed, (size_t)(found - typed) + strlen(wanted));
    for (const char *at = visible; *at && (at = strstr(at, head)); at++) {
        if (g_str_has_prefix(typed, at))
            return true;
    }
    return false;
}

/* The line at the prompt is an echo whatever was typed, as for one that comes from the history. */
static bool is_echo(const struct reading *reading, const char *line, size_t size, bool is_first) {
    const struct dialogue *dialogue = &terminal_of(reading->session)->dialogue;
    if (is_first && dialogue->begins_with_echo && reading->searched == dialogue->start)
        return true;
    g_autoptr(GString) wanted = visible_part(reading->terms.until, strlen(reading->terms.until));
    g_autoptr(GString) visible = visible_part(line, size);
    g_auto(GStrv) lines = g_strsplit(dialogue->typed->str, "\n", -1);
    for (char **typed = lines; *typed; typed++) {
        if (ends_with_typed(visible->str, line[size - 1] == '\n', *typed, wanted->str))
            return true;
    }
    return false;
}

static uint64_t answer_start(const struct session *session) {
    return terminal_of(session)->dialogue.start;
}

/* The guess, where the guest cannot tell: some output, and then a silence. */
static int64_t quiet_at(const struct terminal_reading *reading) {
    const struct terminal *terminal = terminal_of(reading->base.session);
    const struct dialogue *dialogue = &terminal->dialogue;
    const struct reading_request *request = &reading->base.request;
    uint64_t end = terminal->scrollback.end;
    bool awaits_output = request->view == VIEW_SCREEN
                             ? end == dialogue->asked_end
                             : dialogue->answered < dialogue->inputs && end == reading->echo_end;
    if (awaits_output || reading->base.terms.until ||
        (request->view == VIEW_SINCE && end == request->offset))
        return ANSWERED_LATER;
    int64_t changed_at = request->view == VIEW_REPLY ? 0 : terminal->foreground_changed_at;
    return MAX(dialogue->active_at, changed_at) + dialogue->quiet_ms;
}

static bool ends_with_newline(const struct scrollback *output) {
    g_autoptr(GBytes) last = scrollback_copy(output, output->end - MIN(output->end, 1));
    return g_bytes_get_size(last) == 1 && *(const char *)g_bytes_get_data(last, NULL) == '\n';
}

static int64_t prompt_at(const struct terminal_reading *reading) {
    const struct terminal *terminal = terminal_of(reading->base.session);
    enum wire_waiting waiting = terminal_waiting(terminal);
    if (waiting == WAITING_UNSEEN || waiting == WAITING_NO)
        return ANSWERED_LATER;
    /* The shell behind ssh shows a prompt when it is done, so a silence at a new line is work. */
    if (waiting == WAITING_UNKNOWN || terminal->foreground.may_go_on)
        return terminal->foreground.is_relay && ends_with_newline(&terminal->scrollback)
                   ? ANSWERED_LATER
                   : quiet_at(reading);
    /* A server that was started with & prints its line after the prompt. */
    return reading->base.terms.until && terminal->foreground.has_background ? ANSWERED_LATER
                                                                            : ANSWERED_NOW;
}

static int64_t answered_at(const struct reading *base) {
    const struct terminal_reading *reading = (const void *)base;
    const struct dialogue *dialogue = &terminal_of(base->session)->dialogue;
    if (base->session->state == SESSION_UNSTARTED)
        return ANSWERED_NOW;
    if (base->request.view == VIEW_SCREEN)
        return dialogue->asked_at ? MIN(prompt_at(reading), dialogue->asked_at + SCREEN_WAIT_MS)
                                  : ANSWERED_NOW;
    return base->request.view == VIEW_REPLY ? quiet_at(reading) : prompt_at(reading);
}

static void render(struct reading *base) {
    struct terminal_reading *reading = (void *)base;
    struct terminal *terminal = terminal_of(base->session);
    reading->inputs = terminal->dialogue.inputs;
    if (base->request.view == VIEW_SCREEN)
        terminal_render_screen(terminal, &base->rendered);
    else
        terminal_render_transcript(terminal, base->from, base->to, &base->rendered);
}

static void append_keys(const struct session *session, GString *header) {
    terminal_append_foreground(terminal_of(session), true, header);
    text_append_field(header, "held_back", "%d", terminal_of(session)->held_back);
}

static bool accept_text(struct reading *base, GBytes *text) {
    struct terminal_reading *reading = (void *)base;
    struct terminal *terminal = terminal_of(base->session);
    struct dialogue *dialogue = &terminal->dialogue;
    bool leaves_more = base->request.view == VIEW_SINCE && base->to < base->end;
    if (!base->request.waits || base->request.view == VIEW_SCREEN || leaves_more)
        return true;
    if (base->cause == CAUSE_QUIET && reading_can_wait(base) &&
        dialogue->answered < dialogue->inputs && is_only_echo(dialogue, text)) {
        reading->echo_end = base->end;
        return false;
    }
    if (base->request.view == VIEW_REPLY && dialogue->start < base->from) {
        struct fault note;
        fault_set(&note, 0, "use exec/, or mount with a larger scrollback=",
                  "the start of the reply has left the scrollback");
        terminal_report(terminal, "reply", &note);
    }
    dialogue->shown = MAX(dialogue->shown, base->to);
    dialogue->answered = MAX(dialogue->answered, reading->inputs);
    return true;
}

static void release(struct session *session) {
    terminal_unref(terminal_of(session));
}

void terminal_read(struct terminal *terminal, struct reading_request request,
                   struct bytes_waiter *waiter) {
    static const struct reading_kind kind = {
        .size = sizeof(struct terminal_reading),
        .result_output_max = SIZE_MAX,
        .result_text_max = READING_PAGE_MAX,
        .render = render,
        .release = release,
        .answer_start = answer_start,
        .answered_at = answered_at,
        .is_echo = is_echo,
        .append_keys = append_keys,
        .accept = accept_text,
    };
    /* A read that does not wait may be a search, such as grep -r, and is no sign of a user. */
    if (request.waits) {
        answers_renew(&terminal->answers, false, clock_ms());
        terminal_answer_questions(terminal);
    }
    struct terminal_reading *reading = reading_create(
        &kind, &terminal_ref(terminal)->session, &terminal->scrollback, request, &terminal->terms);
    reading->echo_end = terminal->dialogue.shown;
    reading_run(&reading->base, waiter);
}
