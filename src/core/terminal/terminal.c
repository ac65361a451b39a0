#include "miosafs/base/text.h"
#include "miosafs/core/views.h"
#include "terminal_private.h"

#include <errno.h>
#include <string.h>

#define START_SIZE ((struct terminal_size){120, 30})
#define INPUT_ROOM (256 * 1024)
#define INPUT_MAX (8 * 1024 * 1024)
#define SIZE_HISTORY_MAX 256
#define LINGER_MS 60000
/* Waking a reader costs as much as several frames, so large ones are gathered for a moment. */
#define LARGE_FRAME 1024
#define GATHER_BYTES (96 * 1024)
#define GATHER_MS 1

struct terminal *terminal_create(struct sandbox *sandbox, const char *name) {
    struct terminal *terminal = g_rc_box_new0(struct terminal);
    terminal->sandbox = sandbox_ref(sandbox);
    terminal->name = g_strdup(name);
    terminal->numbered = g_ascii_isdigit(*name);
    terminal->size = START_SIZE;
    terminal->size_history = g_array_new(FALSE, FALSE, sizeof(struct size_change));
    g_array_append_vals(terminal->size_history, &(struct size_change){0, START_SIZE}, 1);
    terminal->scrollback.limit = sandbox->account->settings.scrollback;
    dialogue_init(&terminal->dialogue);
    return terminal;
}

struct terminal *terminal_ref(struct terminal *terminal) {
    return g_rc_box_acquire(terminal);
}

static void clear(void *memory) {
    struct terminal *terminal = memory;
    terminals_forget(terminal);
    session_finish(&terminal->session);
    scrollback_finish(&terminal->scrollback);
    dialogue_finish(&terminal->dialogue);
    screen_reset(&terminal->screen, 0);
    g_array_unref(terminal->size_history);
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

static bool takes_input(const struct terminal *terminal, struct fault *fault);

static void end(struct terminal *terminal, enum session_state state, const struct fault *reason) {
    if (session_has_ended(&terminal->session))
        return;
    terminal_ref(terminal);
    launch_end(g_steal_pointer(&terminal->launch));
    api_socket_close(g_steal_pointer(&terminal->socket));
    remote_reap(g_steal_pointer(&terminal->remote), NULL);
    g_clear_pointer(&terminal->early_input, g_byte_array_unref);
    terminal->held_back = false;
    timer_stop(&terminal->gather_timer);
    sandbox_stir(terminal->sandbox);
    session_enter(&terminal->session, state, reason);
    struct fault refusal;
    takes_input(terminal, &refusal);
    waitlist_wake(&terminal->drained, &refusal);
    terminal_unref(terminal);
}

void terminal_fail(struct terminal *terminal, const struct fault *fault) {
    /* A numbered one has an open waiting, which reports the failure itself. */
    if (!terminal->numbered)
        terminal_report(terminal, "", fault);
    struct fault reason = *fault;
    end(terminal, SESSION_FAILED, &reason);
}

void terminal_hang_up(struct terminal *terminal) {
    struct fault reason;
    fault_set(&reason, EPIPE, "start a new terminal", "the terminal was hung up");
    end(terminal, SESSION_CLOSED, &reason);
}

static void remove_directory(struct terminal *terminal, bool offer_again) {
    terminal_ref(terminal);
    terminal_hang_up(terminal);
    terminals_unlist(terminal, offer_again);
    terminal_unref(terminal);
}

void terminal_remove(struct terminal *terminal) {
    remove_directory(terminal, false);
}

bool terminal_start(struct terminal *terminal, bool may_wake, struct fault *fault) {
    if (!terminals_enlist(terminal, fault))
        return false;
    terminal->early_input = g_byte_array_new();
    session_enter(&terminal->session, SESSION_STARTING, NULL);
    launch_start(terminal, may_wake);
    return true;
}

static void update_flow(struct terminal *terminal) {
    if (!terminal->socket)
        return;
    size_t lag = scrollback_lag(&terminal->scrollback);
    size_t limit = terminal->scrollback.limit;
    terminal->held_back = terminal->held_back ? lag > limit / 2 : lag >= limit;
    api_socket_set_paused(terminal->socket, terminal->held_back);
}

static void on_opened(void *context) {
    struct terminal *terminal = context;
    g_autoptr(GByteArray) early_input = g_steal_pointer(&terminal->early_input);
    launch_end(g_steal_pointer(&terminal->launch));
    if (terminal->size_history->len > 1)
        api_socket_resize(terminal->socket, terminal->size.cols, terminal->size.rows);
    api_socket_write(terminal->socket, early_input->data, early_input->len);
    terminal->dialogue.active_at = clock_ms();
    session_enter(&terminal->session, SESSION_RUNNING, NULL);
}

static void wake_readers(void *context) {
    struct terminal *terminal = context;
    timer_stop(&terminal->gather_timer);
    waitlist_wake(&terminal->session.output, NULL);
}

static void on_received(void *context, const void *bytes, size_t size) {
    struct terminal *terminal = context;
    scrollback_append(&terminal->scrollback, bytes, size);
    cursor_mode_follow(&terminal->cursor_mode, bytes, size);
    terminal->dialogue.active_at = clock_ms();
    update_flow(terminal);
    if (size < LARGE_FRAME || terminal->held_back ||
        scrollback_lag(&terminal->scrollback) >= GATHER_BYTES)
        wake_readers(terminal);
    else if (!timer_is_running(&terminal->gather_timer))
        timer_start(&terminal->gather_timer, GATHER_MS, wake_readers, terminal);
}

static void on_sent(void *context) {
    struct terminal *terminal = context;
    if (terminal_has_room(terminal))
        waitlist_wake(&terminal->drained, NULL);
}

static void on_ended(void *context, const struct api_socket_end *how) {
    struct terminal *terminal = context;
    struct fault reason;
    if (terminal->launch) {
        launch_refused(terminal->launch, how);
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

const struct api_socket_events terminal_socket_events = {on_opened, on_received, on_sent, on_ended};

void terminal_attach(struct terminal *terminal, struct scrollback_reader *reader) {
    terminal->opens++;
    if (reader)
        scrollback_attach(&terminal->scrollback, reader);
}

static void on_lingered(void *context) {
    terminal_remove(context);
}

void terminal_detach(struct terminal *terminal, struct scrollback_reader *reader) {
    if (reader) {
        scrollback_detach(&terminal->scrollback, reader);
        update_flow(terminal);
    }
    if (--terminal->opens > 0 || !terminal->numbered || !terminal->listed)
        return;
    if (terminal->session.state == SESSION_STARTING) {
        /* The open was interrupted, and shells then try the same path again. */
        remove_directory(terminal, true);
        return;
    }
    terminal_hang_up(terminal);
    if (!timer_is_running(&terminal->linger_timer))
        timer_start(&terminal->linger_timer, LINGER_MS, on_lingered, terminal);
}

void terminal_advance(struct terminal *terminal, struct scrollback_reader *reader, size_t size) {
    scrollback_advance(&terminal->scrollback, reader, size);
    if (terminal->held_back)
        update_flow(terminal);
}

static size_t backlog(const struct terminal *terminal) {
    if (terminal->early_input)
        return terminal->early_input->len;
    return terminal->socket ? api_socket_backlog(terminal->socket) : 0;
}

bool terminal_has_room(const struct terminal *terminal) {
    return backlog(terminal) < INPUT_ROOM;
}

static bool takes_input(const struct terminal *terminal, struct fault *fault) {
    const struct session *session = &terminal->session;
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

bool terminal_write(struct terminal *terminal, const void *bytes, size_t size,
                    struct fault *fault) {
    if (!takes_input(terminal, fault))
        return false;
    if (terminal->early_input)
        g_byte_array_append(terminal->early_input, bytes, (guint)size);
    else
        api_socket_write(terminal->socket, bytes, size);
    terminal->bytes_in += size;
    if (memchr(bytes, '\n', size) || memchr(bytes, '\r', size))
        sandbox_stir(terminal->sandbox);
    dialogue_note_input(&terminal->dialogue, bytes, size);
    return true;
}

bool terminal_resize(struct terminal *terminal, struct terminal_size size, struct fault *fault) {
    if (!takes_input(terminal, fault))
        return false;
    GArray *history = terminal->size_history;
    struct size_change change = {terminal->scrollback.end, size};
    if (history->len >= SIZE_HISTORY_MAX)
        g_array_remove_index(history, 0);
    g_array_append_val(history, change);
    terminal->size = size;
    if (!terminal->early_input)
        api_socket_resize(terminal->socket, size.cols, size.rows);
    return true;
}

GBytes *terminal_status_text(const struct terminal *terminal) {
    GString *out = g_string_new(NULL);
    session_append_status(&terminal->session, out);
    text_append_field(out, "cols", "%d", terminal->size.cols);
    text_append_field(out, "rows", "%d", terminal->size.rows);
    text_append_field(out, "bytes_in", "%" G_GUINT64_FORMAT, terminal->bytes_in);
    text_append_field(out, "bytes_out", "%" G_GUINT64_FORMAT, terminal->scrollback.end);
    text_append_field(out, "bytes_dropped", "%" G_GUINT64_FORMAT, terminal->scrollback.dropped);
    text_append_field(out, "held_back", "%d", terminal->held_back);
    return g_string_free_to_bytes(out);
}
