#include "miosafs/core/session/session.h"

#include "miosafs/base/text.h"
#include "miosafs/base/trace.h"
#include "miosafs/core/account/events.h"
#include "miosafs/core/env/env.h"
#include "miosafs/core/guest/changes.h"
#include "miosafs/core/guest/channel/channel.h"
#include "miosafs/core/metrics/metrics.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

/* For a start that queued until what was known of the sandbox was too old, or was rerouted. */
#define RELAUNCHES_MAX 4
#define GATHER_MS 1

void session_init(struct session *session, const struct session_kind *kind, struct sandbox *sandbox,
                  const char *name) {
    *session = (struct session){kind, sandbox,
                                g_build_filename(kind->is_terminal ? "pty" : "exec", name, NULL),
                                .id = text_random_id()};
}

void session_finish(struct session *session) {
    keeping_finish(session);
    preparation_finish(&session->preparation);
    timer_stop(&session->gathering);
    g_free(session->reason);
    g_free(session->warning);
    g_free(session->path);
}

const char *session_name(const struct session *session) {
    return strchr(session->path, '/') + 1;
}

bool session_is_under_way(const struct session *session) {
    return session->state == SESSION_STARTING || session->state == SESSION_RUNNING;
}

bool session_has_ended(const struct session *session) {
    return session->state >= SESSION_EXITED;
}

bool session_has_finished(const struct session *session) {
    return session->state == SESSION_EXITED || session->state == SESSION_CLOSED;
}

static const char *state_name(const struct session *session) {
    static const char *const names[] = {
        [SESSION_UNSTARTED] = "idle",  [SESSION_STARTING] = "starting",
        [SESSION_RUNNING] = "running", [SESSION_EXITED] = "exited",
        [SESSION_CLOSED] = "closed",   [SESSION_LOST] = "lost",
        [SESSION_FAILED] = "failed",
    };
    return names[session->state];
}

void session_trace(const struct session *session, const char *format, ...) {
    if (!trace_is_on)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *fields = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    trace("session sandbox=%s job=%s kind=%s state=%s %s", session->sandbox->facts->id,
          text_of_id(session->id).text, session->kind->is_terminal ? "terminal" : "command",
          state_name(session), fields);
}

static struct figure_text exit_text(const struct session *session) {
    return session->exit.known ? text_of_figure(session->exit.code, 0)
                               : (struct figure_text){"unknown"};
}

void session_set_state(struct session *session, enum session_state state,
                       const struct fault *reason) {
    bool was_unstarted = session->state == SESSION_UNSTARTED;
    session->state = state;
    g_free(session->reason);
    session->reason = g_memdup2(reason, sizeof *reason);
    assert(reason ? session_has_ended(session) : state != SESSION_LOST && state != SESSION_FAILED);
    if (!session_has_ended(session))
        session_trace(session, "kept=%d", session->keeping.is_kept);
    else if (!was_unstarted) /* as is every command's next run when its directory goes */
        session_trace(session,
                      "exit_code=%s bytes_in=%" G_GUINT64_FORMAT " bytes_out=%" G_GUINT64_FORMAT
                      " error=%s",
                      exit_text(session).text, session->bytes_in, session->bytes_out,
                      trace_errno(reason ? reason->code : 0));
}

static void announce_end(const struct session *session) {
    events_announce(
        session->sandbox, session->kind->is_terminal ? "terminal_ended" : "command_ended",
        (struct event_key[]){TEXT_KEY("name", session_name(session)),
                             TEXT_KEY("state", state_name(session)),
                             {"exit_code", NULL, session->exit.known ? session->exit.code : -1},
                             TEXT_KEY("reason", session->reason ? session->reason->cause : NULL),
                             {0}});
}

void session_enter(struct session *session, enum session_state state, const struct fault *reason) {
    assert(!session_has_ended(session) && state > session->state);
    bool was_under_way = session_is_under_way(session);
    session_set_state(session, state, reason);
    if (was_under_way && session_has_ended(session) && !session->is_own) {
        session_note_warning(session);
        announce_end(session);
    }
    if (session_has_ended(session))
        waiter_leave(&session->pass.waiter);
    if (state == SESSION_RUNNING)
        session->started_at = g_get_real_time() / G_USEC_PER_SEC;
    keeping_note_state(session);
    waitlist_wake(&session->changed, NULL);
    if (session_has_ended(session))
        session_wake_readers(session, false);
    else
        waitlist_wake(&session->news, NULL);
    if (state != SESSION_STARTING)
        waitlist_wake(&session->begun, NULL);
}

void session_note_output(struct session *session, size_t size) {
    if (session->bytes_out == 0 && size > 0)
        session_trace(session, "event=first_output");
    session->bytes_out += size;
    sandbox_note_output(session->sandbox);
}

static void wake_readers(void *context) {
    struct session *session = context;
    timer_stop(&session->gathering);
    waitlist_wake(&session->output, NULL);
    waitlist_wake(&session->news, NULL);
}

void session_wake_readers(struct session *session, bool may_gather) {
    if (!may_gather)
        wake_readers(session);
    else if (!timer_is_running(&session->gathering))
        timer_start(&session->gathering, GATHER_MS, wake_readers, session);
}

struct guest_start session_guest_start(struct session *session) {
    return (struct guest_start){
        .sandbox = session->sandbox,
        .events = &session->kind->events,
        .context = session,
        .pass = &session->pass,
        .id = session->id,
        .name = session_name(session),
        .is_kept = session->keeping.is_kept,
        .directory = session->preparation.directory,
    };
}

static void fail(struct session *session, const struct fault *fault) {
    session_discard(session);
    session->kind->fail(session, fault);
}

static void on_env_loaded(struct waiter *waiter, const struct fault *fault) {
    struct session *session = CONTAINER_OF(waiter, struct session, pass.waiter);
    session_trace(session, "event=env error=%s", trace_errno(fault ? fault->code : 0));
    if (session->was_launched && !session->keeping.is_kept) { /* its close may be on its way */
        uint64_t id = text_random_id();
        session_trace(session, "event=relaunch next_job=%s", text_of_id(id).text);
        session->id = id;
    }
    session->was_launched = true;
    g_auto(GStrv) variables =
        preparation_override(&session->preparation, env_assignments(sandbox_env(session->sandbox)));
    struct guest_start start = session_guest_start(session);
    start.variables = variables;
    if (fault)
        fail(session, fault);
    else
        session->kind->launch(session, &start);
}

static void on_changes_made(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    struct session *session = CONTAINER_OF(waiter, struct session, pass.waiter);
    struct fault fault;
    waiter->wake = on_env_loaded;
    if (session->kind->is_terminal || session->is_own ||
        changes_went_well(session->sandbox, &fault))
        env_load(sandbox_env(session->sandbox), waiter);
    else
        fail(session, &fault);
}

static void on_gate_passed(struct gate_pass *pass, const struct fault *fault) {
    struct session *session = CONTAINER_OF(pass, struct session, pass);
    session_trace(session, "event=gate error=%s", trace_errno(fault ? fault->code : 0));
    pass->waiter.wake = on_changes_made;
    if (fault)
        fail(session, fault);
    else
        changes_await(pass->sandbox, &pass->waiter);
}

void session_start(struct session *session, enum intent intent) {
    session->pass = (struct gate_pass){session->sandbox, intent, .reserved = true,
                                       .done = on_gate_passed, .takes_channel = true};
    session_enter(session, SESSION_STARTING, NULL);
    gate_enter(&session->pass);
}

void session_set_job(struct session *session, struct guest_job *job) {
    assert(!session->job && session->state == SESSION_STARTING);
    session->job = job;
    session_trace(session, "event=launched backend=%s",
                  channel_job_status(job).is_on_channel ? "channel" : "plain");
}

void session_await_start(struct session *session, struct waiter *waiter) {
    assert(session->state == SESSION_STARTING);
    waitlist_add(&session->begun, waiter);
}

static void close_job(struct session *session) {
    struct guest_job *job = g_steal_pointer(&session->job);
    if (job)
        job->ops->close(job);
}

static bool starts_again(struct session *session, const struct guest_end *end) {
    session_trace(session, "event=not_started error=%s", trace_errno(end->fault->code));
    close_job(session);
    if (end->fate != FATE_REROUTED && end->fault->code != ESTALE)
        return gate_reenter(&session->pass, end->fault);
    if (++session->relaunches > RELAUNCHES_MAX)
        return false;
    gate_enter(&session->pass);
    return true;
}

bool session_take_end(struct session *session, const struct guest_end *end, bool may_retry) {
    if (may_retry && end->never_started && session->state == SESSION_STARTING &&
        starts_again(session, end))
        return false;
    session->output_left_open = end->output_left_open;
    return keeping_take_end(session, end);
}

void session_discard(struct session *session) {
    waiter_leave(&session->pass.waiter);
    keeping_discard(session);
    close_job(session);
}

bool session_ended_cleanly(const struct session *session, struct fault *fault) {
    if (session->state != SESSION_LOST && session->state != SESSION_FAILED)
        return true;
    *fault = *session->reason;
    if (session->state == SESSION_LOST)
        fault->code = ECONNRESET;
    return false;
}

void session_append_outcome(const struct session *session, GString *out) {
    text_append_field(out, "state", "%s", state_name(session));
    if (session_has_ended(session))
        text_append_field(out, "exit_code", "%s", exit_text(session).text);
    if (session->reason)
        text_append_field(out, "reason", "%s", session->reason->cause);
    if (session->output_left_open)
        text_append_field(out, "output_left_open", "1");
}

void session_append_status(const struct session *session, GString *out) {
    const struct fault *reason = session->reason;
    if (!session_is_detached(session))
        session_append_outcome(session, out);
    if (reason && (session->state == SESSION_FAILED || session->state == SESSION_LOST))
        text_append_field(out, "last_error", "%s; %s", reason->cause, reason->cure);
    if (session->started_at)
        text_append_field(out, "started_at", "%s", text_of_time(session->started_at).text);
    text_append_field(out, "kept", "%d", session->keeping.is_kept);
    if (session_is_detached(session))
        text_append_field(out, "link", "detached");
    else if (session->state == SESSION_RUNNING)
        text_append_field(out, "link", "%s",
                          channel_job_status(session->job).is_connected ? "up" : "reconnecting");
    if (session->state == SESSION_RUNNING && channel_job_status(session->job).save_error)
        text_append_field(out, "save_error", "%s",
                          g_strerror(channel_job_status(session->job).save_error));
}

void session_note_warning(struct session *session) {
    struct report report;
    if (!metrics_of_moment(session->sandbox, &report))
        return;
    g_free(session->warning);
    session->warning = report.health == HEALTH_WARNING ? g_strdup(report.reason) : NULL;
}

void session_append_warning(struct session *session, bool is_shown, GString *out) {
    if (!session_has_ended(session))
        session_note_warning(session);
    if (session->warning)
        text_append_field(out, "warning", "%s", session->warning);
    if (is_shown && !session_has_ended(session))
        g_clear_pointer(&session->warning, g_free);
}

GBytes *session_wait_text(const struct session *session) {
    return g_string_free_to_bytes(g_string_append_c(g_string_new(exit_text(session).text), '\n'));
}

bool session_name_is_valid(const char *name, struct fault *fault) {
    return name_fits_directory(name) ||
           fault_set(fault, EINVAL, "choose another name",
                     "a name has 1 to 200 bytes of text, no slash, and no leading dot or dash");
}
