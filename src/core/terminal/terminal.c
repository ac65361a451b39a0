#include "miosafs/base/text.h"
#include "miosafs/core/guest/channel/channel.h"
#include "terminal_private.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

#define START_SIZE ((struct terminal_size){120, 30})
#define INPUT_ROOM (256 * 1024)
#define INPUT_MAX (8 * 1024 * 1024)
#define SIZE_HISTORY_MAX 256
#define MISSED_MODES_MAX 4096
#define LINGER_MS 60000
#define DEFAULT_QUIET_MS 500
/* Frames of this size are gathered, up to so many bytes, before readers are woken. */
#define LARGE_FRAME 1024
#define GATHER_BYTES (96 * 1024)

static const struct session_kind kind;

struct terminal *terminal_create(struct sandbox *sandbox, const char *name) {
    struct terminal *terminal = g_rc_box_new0(struct terminal);
    terminal->sandbox = sandbox_ref(sandbox);
    terminal->name = g_strdup(name);
    session_init(&terminal->session, &kind, sandbox, name);
    terminal->numbered = g_ascii_isdigit(*name);
    terminal->stays = !terminal->numbered;
    terminal->size = START_SIZE;
    terminal->size_history = g_array_new(FALSE, FALSE, sizeof(struct size_change));
    g_array_append_vals(terminal->size_history, &(struct size_change){0, START_SIZE}, 1);
    terminal->scrollback.limit = sandbox->account->settings.scrollback;
    terminal->scrollback.dropping = terminal_follow_dropped;
    terminal->dialogue =
        (struct dialogue){.typed = g_string_new(NULL), .quiet_ms = DEFAULT_QUIET_MS};
    terminal->terms.deadline_ms = READING_DEADLINE_MS;
    terminal->foreground.last_exit_code = -1;
    return terminal;
}

struct terminal *terminal_ref(struct terminal *terminal) {
    return g_rc_box_acquire(terminal);
}

static void clear(void *memory) {
    struct terminal *terminal = memory;
    assert(!session_is_under_way(&terminal->session) && !terminal->listed && terminal->opens == 0);
    terminals_forget(terminal);
    session_finish(&terminal->session);
    scrollback_finish(&terminal->scrollback);
    g_string_free(terminal->dialogue.typed, TRUE);
    g_free(terminal->terms.until);
    answers_finish(&terminal->answers);
    screen_reset(&terminal->screen, 0);
    g_array_unref(terminal->size_history);
    g_bytes_unref(terminal->missed_modes);
    g_free(terminal->name);
    sandbox_unref(terminal->sandbox);
}

void terminal_unref(struct terminal *terminal) {
    if (terminal)
        g_rc_box_release_full(terminal, clear);
}

void terminal_report(struct terminal *terminal, const char *file, const struct fault *fault) {
    g_autofree char *path = g_build_filename("pty", terminal->name, file, NULL);
    sandbox_report(terminal->sandbox, path, fault);
}

static size_t backlog(const struct terminal *terminal) {
    const struct guest_job *job =
        terminal->session.state == SESSION_RUNNING ? terminal->session.job : NULL;
    return (terminal->early_input ? terminal->early_input->len : 0) +
           (job ? job->ops->backlog(job) : 0);
}

static bool takes_input(const struct terminal *terminal, struct fault *fault) {
    const struct session *session = &terminal->session;
    if (session->state == SESSION_UNSTARTED && session_is_detached(session))
        return fault_set(fault, EAGAIN, "read its status first, which attaches it",
                         "the terminal is kept, and not attached");
    if (session->state == SESSION_UNSTARTED)
        return fault_set(fault, ENXIO, "open pty/new for reading and writing",
                         "the terminal has not been started");
    if (session_has_ended(session))
        return session_ended_cleanly(session, fault) &&
               fault_set(fault, EPIPE, "start a new terminal", "the terminal has ended");
    return backlog(terminal) < INPUT_MAX ||
           fault_set(fault, ENOBUFS, "wait until the terminal reads it",
                     "%d MiB of input are waiting", INPUT_MAX >> 20);
}

static void on_lingered(void *context) {
    terminal_remove(context);
}

/* A numbered one's directory goes a while after it has both ended and been closed. */
static void linger(struct terminal *terminal) {
    if (terminal->numbered && terminal->listed && terminal->opens == 0 &&
        session_has_ended(&terminal->session) && !timer_is_running(&terminal->linger_timer))
        timer_start(&terminal->linger_timer, LINGER_MS, on_lingered, terminal);
}

static void end(struct terminal *terminal, enum session_state state, const struct fault *reason) {
    if (session_has_ended(&terminal->session))
        return;
    terminal_ref(terminal);
    g_clear_pointer(&terminal->early_input, g_byte_array_unref);
    terminal->held_back = false;
    sandbox_expire_files(terminal->sandbox);
    session_enter(&terminal->session, state, reason);
    struct fault refusal;
    takes_input(terminal, &refusal);
    waitlist_wake(&terminal->drained, &refusal);
    linger(terminal);
    terminal_unref(terminal);
}

static void fail(struct session *session, const struct fault *fault) {
    struct terminal *terminal = terminal_of(session);
    /* A numbered one has an open waiting, which reports the failure itself. */
    if (!terminal->numbered)
        terminal_report(terminal, "", fault);
    end(terminal, SESSION_FAILED, fault);
}

void terminal_hang_up(struct terminal *terminal) {
    struct fault reason;
    fault_set(&reason, EPIPE, "start a new terminal", "the terminal was hung up");
    if (session_is_under_way(&terminal->session))
        session_trace(&terminal->session, "event=hangup");
    session_discard(&terminal->session);
    end(terminal, SESSION_CLOSED, &reason);
}

static void remove_directory(struct terminal *terminal, bool offer_again) {
    terminal_ref(terminal);
    terminal_hang_up(terminal);
    terminals_remove(terminal, offer_again);
    terminal_unref(terminal);
}

void terminal_remove(struct terminal *terminal) {
    remove_directory(terminal, false);
}

static void update_flow(struct terminal *terminal) {
    if (terminal->session.state != SESSION_RUNNING)
        return;
    size_t lag = scrollback_lag(&terminal->scrollback);
    size_t limit = terminal->scrollback.limit;
    terminal->held_back = terminal->held_back ? lag > limit / 2 : lag >= limit;
    terminal->session.job->ops->hold(terminal->session.job, terminal->held_back);
    if (terminal->held_back) /* an earlier reader must not hold up an open */
        session_end_attaching(&terminal->session, NULL);
}

/* Only once it runs: if a pause comes before that, a new launch wakes the sandbox. */
static void update_outlasts_pause(struct terminal *terminal) {
    if (terminal->session.state == SESSION_RUNNING && terminal->session.job)
        terminal->session.job->outlasts_pause = terminal->stays;
}

static void on_started(void *context) {
    struct terminal *terminal = terminal_of(context);
    answers_renew(&terminal->answers, false, clock_ms());
    if (terminal->session.state != SESSION_STARTING) { /* it has been attached */
        if (terminal->dialogue.inputs == 0)            /* what it printed before is no reply */
            terminal->dialogue.start = terminal->dialogue.shown = terminal->scrollback.end;
        g_clear_pointer(&terminal->missed_modes, g_bytes_unref);
        update_outlasts_pause(terminal);
        session_end_attaching(&terminal->session, NULL);
        return;
    }
    if (terminal->size_history->len > 1)
        terminal->session.job->ops->resize(terminal->session.job, terminal->size.cols,
                                           terminal->size.rows);
    g_autoptr(GByteArray) early = g_steal_pointer(&terminal->early_input);
    session_write(&terminal->session, early->data, early->len);
    sandbox_expire_files(terminal->sandbox);
    terminal->dialogue.active_at = clock_ms();
    if (terminal->dialogue.asked_at)
        dialogue_note_change(terminal);
    session_enter(&terminal->session, SESSION_RUNNING, NULL);
    update_outlasts_pause(terminal);
}

static void follow_questions(struct terminal *terminal, const char *bytes, size_t size) {
    bool has_reader = terminal->scrollback.readers.length > 0;
    if (!answers_follow(&terminal->answers, bytes, size, has_reader,
                        terminal->dialogue.active_at)) {
        struct fault note;
        fault_set(&note, 0, "type, or read result, screen or reply",
                  "a program's questions to the terminal go unanswered after %d answers or %d "
                  "minutes, so that the sandbox can sleep",
                  ANSWERS_MAX, ANSWERS_MINUTES);
        terminal_report(terminal, "", &note);
    }
    terminal_answer_questions(terminal);
}

static void on_output(void *context, bool is_stderr G_GNUC_UNUSED, const void *bytes, size_t size) {
    struct terminal *terminal = terminal_of(context);
    session_note_output(context, size);
    scrollback_append(&terminal->scrollback, bytes, size);
    terminal->dialogue.active_at = clock_ms();
    if (!session_needs_attaching(&terminal->session)) /* nobody waits for those answers now */
        follow_questions(terminal, bytes, size);
    update_flow(terminal);
    session_wake_readers(context, size >= LARGE_FRAME && !terminal->held_back &&
                                      scrollback_lag(&terminal->scrollback) < GATHER_BYTES);
}

static void on_sent(void *context) {
    struct terminal *terminal = terminal_of(context);
    session_note_sent(&terminal->session);
    if (terminal_has_room(terminal))
        waitlist_wake(&terminal->drained, NULL);
}

static void note_size(struct terminal *terminal, struct terminal_size size) {
    GArray *history = terminal->size_history;
    struct size_change change = {terminal->scrollback.end, size};
    if (history->len >= SIZE_HISTORY_MAX)
        g_array_remove_index(history, 0);
    g_array_append_val(history, change);
    terminal->size = size;
}

static void on_described(void *context, const struct guest_description *description) {
    struct terminal *terminal = terminal_of(context);
    struct fault gap;
    fault_set(&gap, ECONNRESET, "look at its screen before you type more",
              "a part of its input may have been lost while it was detached");
    if (session_drop_input(context))
        terminal_report(terminal, "", &gap);
    note_size(terminal, (struct terminal_size){description->cols, description->rows});
    g_bytes_unref(terminal->missed_modes);
    terminal->missed_modes =
        g_bytes_new(description->script, MIN(description->script_size, MISSED_MODES_MAX));
    session_take_description(context, description);
}

static void on_skipped(void *context, uint64_t size) {
    struct terminal *terminal = terminal_of(context);
    session_trace(context, "event=output_lost bytes=%" G_GUINT64_FORMAT, size);
    scrollback_skip(&terminal->scrollback, size);
    terminal_follow_skipped(terminal, size);
    update_flow(terminal);
    session_wake_readers(context, false);
}

static void on_foreground(void *context, const struct guest_foreground *foreground) {
    terminal_take_foreground(terminal_of(context), foreground);
}

/* The reason is given for as long as the directory lasts, so it must hold after a resume too. */
static void lose_for_good(struct terminal *terminal, const struct fault *fault) {
    struct fault reason = *fault;
    if (fault->code == EHOSTDOWN)
        g_strlcpy(reason.cause,
                  "the terminal ended when the sandbox stopped running: it was told to, its "
                  "timeout passed, or it failed",
                  sizeof reason.cause);
    if (fault->code != ENOENT) /* its sandbox is gone */
        g_strlcpy(reason.cure, "remove it and make a new one", sizeof reason.cure);
    terminal_report(terminal, "", &reason);
    end(terminal, SESSION_LOST, &reason);
}

static void on_ended(void *context, const struct guest_end *how) {
    struct terminal *terminal = terminal_of(context);
    struct fault reason;
    if (!session_take_end(&terminal->session, how, true))
        return;
    if (how->never_started) {
        fail(&terminal->session, how->fault);
    } else if (how->fault && how->fate == FATE_ENDED) {
        lose_for_good(terminal, how->fault);
    } else if (how->fault) {
        terminal_report(terminal, "", how->fault);
        end(terminal, SESSION_LOST, how->fault);
    } else if (how->exit.known) {
        terminal->session.exit = how->exit;
        end(terminal, SESSION_EXITED, NULL);
    } else {
        fault_set(&reason, EPIPE, "start a new terminal",
                  "the service closed the terminal without an exit status");
        end(terminal, SESSION_CLOSED, &reason);
    }
}

static void launch(struct session *session, const struct guest_start *start) {
    struct terminal *terminal = terminal_of(session);
    struct guest_terminal wanted = {terminal->size.cols, terminal->size.rows,
                                    session->preparation.script};
    struct fault fault;
    if ((wanted.script || start->directory) &&
        sandbox_runtime(session->sandbox)->ignores_terminal_command &&
        !channel_is_usable(session->sandbox, &fault)) {
        session_discard(session);
        fail(session, &fault);
        return;
    }
    terminal->launched_at = clock_ms();
    session_set_job(session, guest_open_terminal(start, &wanted));
}

static const struct session_kind kind = {
    true,
    {on_started, on_output, on_sent, on_ended, on_described, on_skipped, on_foreground},
    launch,
    fail};

bool terminal_prepare(struct terminal *terminal, struct fault *fault) {
    if (!terminal->numbered || terminal->session.state != SESSION_UNSTARTED)
        return fault_set(fault, EBUSY, "prepare the one that `readlink pty/new` names, and open it",
                         "the terminal has already started");
    if (!terminal->listed && !terminals_insert(terminal, fault))
        return false;
    terminal->is_prepared = true;
    timer_start(&terminal->linger_timer, LINGER_MS, on_lingered, terminal);
    return true;
}

bool terminal_start(struct terminal *terminal, enum intent intent, struct fault *fault) {
    if (!terminal->listed && !terminals_insert(terminal, fault))
        return false;
    timer_stop(&terminal->linger_timer);
    terminal->early_input = g_byte_array_new();
    session_start(&terminal->session, intent);
    return true;
}

void terminal_attach(struct terminal *terminal, struct scrollback_reader *reader) {
    terminal->opens++;
    if (reader)
        scrollback_attach(&terminal->scrollback, reader);
}

bool terminal_stay(struct terminal *terminal, struct fault *fault) {
    if (!terminal->numbered)
        return true;
    if (!session_is_under_way(&terminal->session))
        return takes_input(terminal, fault);
    terminal->stays = true;
    update_outlasts_pause(terminal);
    return true;
}

void terminal_detach(struct terminal *terminal, struct scrollback_reader *reader) {
    assert(terminal->opens > 0 && terminal->scrollback.readers.length <= (guint)terminal->opens);
    if (reader) {
        scrollback_detach(&terminal->scrollback, reader);
        update_flow(terminal);
    }
    if (--terminal->opens > 0 || !terminal->numbered || !terminal->listed)
        return;
    if (terminal->session.state == SESSION_STARTING && !terminal->stays) {
        /*
         * The open was interrupted, and shells then try the same path again. That must not give a
         * plain shell in place of a prepared terminal.
         */
        remove_directory(terminal, !terminal->is_prepared);
        return;
    }
    if (!terminal->stays)
        terminal_hang_up(terminal);
    linger(terminal);
}

void terminal_advance(struct terminal *terminal, struct scrollback_reader *reader, size_t size) {
    scrollback_advance(&terminal->scrollback, reader, size);
    assert(!terminal->held_back || terminal->session.state == SESSION_RUNNING);
    if (terminal->held_back)
        update_flow(terminal);
}

bool terminal_has_room(const struct terminal *terminal) {
    return backlog(terminal) < INPUT_ROOM;
}

bool terminal_write(struct terminal *terminal, const void *bytes, size_t size,
                    struct fault *fault) {
    if (!takes_input(terminal, fault))
        return false;
    assert(!terminal->early_input == (terminal->session.state == SESSION_RUNNING));
    bool ends_line = memchr(bytes, '\n', size) || memchr(bytes, '\r', size);
    if (terminal->early_input)
        g_byte_array_append(terminal->early_input, bytes, (guint)size);
    else
        session_write(&terminal->session, bytes, size);
    terminal->session.bytes_in += size;
    if (ends_line)
        sandbox_expire_files(terminal->sandbox);
    dialogue_note_input(terminal, bytes, size);
    answers_renew(&terminal->answers, true, terminal->dialogue.active_at);
    return true;
}

void terminal_answer(struct terminal *terminal, const GString *answers) {
    if (answers->len == 0 || !takes_input(terminal, &(struct fault){0}))
        return;
    terminal->session.job->ops->write(terminal->session.job, answers->str, answers->len);
    terminal->session.bytes_in += answers->len;
    terminal->dialogue.active_at = clock_ms();
}

bool terminal_resize(struct terminal *terminal, struct terminal_size size, struct fault *fault) {
    bool awaits_open = terminal->is_prepared && terminal->session.state == SESSION_UNSTARTED;
    if (!awaits_open && !takes_input(terminal, fault))
        return false;
    note_size(terminal, size);
    dialogue_note_change(terminal);
    if (terminal->session.state == SESSION_RUNNING)
        terminal->session.job->ops->resize(terminal->session.job, size.cols, size.rows);
    return true;
}

void terminal_signal(struct terminal *terminal, int number, struct waiter *waiter) {
    struct guest_job *job = terminal->session.job;
    struct fault fault;
    session_trace(&terminal->session, "event=signal number=%d", number);
    if (terminal->session.state != SESSION_RUNNING) {
        waiter->wake(waiter, takes_input(terminal, &fault) ? NULL : &fault);
    } else if (job->ops->signal) {
        job->ops->signal(job, number, waiter);
    } else {
        fault_set(&fault, ENOTSUP, "write `keys C-c`, or `hangup`",
                  "this needs the channel, but the terminal is on the plain path");
        waiter->wake(waiter, &fault);
    }
}

GBytes *terminal_status_text(const struct terminal *terminal) {
    GString *out = g_string_new(NULL);
    session_append_status(&terminal->session, out);
    if (terminal->session.state == SESSION_UNSTARTED && session_is_detached(&terminal->session))
        return g_string_free_to_bytes(out);
    text_append_field(out, "cols", "%d", terminal->size.cols);
    text_append_field(out, "rows", "%d", terminal->size.rows);
    text_append_field(out, "bytes_in", "%" G_GUINT64_FORMAT, terminal->session.bytes_in);
    text_append_field(out, "bytes_out", "%" G_GUINT64_FORMAT, terminal->scrollback.end);
    text_append_field(out, "bytes_dropped", "%" G_GUINT64_FORMAT, terminal->scrollback.dropped);
    text_append_field(out, "held_back", "%d", terminal->held_back);
    terminal_append_foreground(terminal, false, out);
    return g_string_free_to_bytes(out);
}
