#include "miosafs/core/session.h"

#include "miosafs/base/text.h"
#include "miosafs/core/account.h"

#include <errno.h>

bool session_has_ended(const struct session *session) {
    return session->state >= SESSION_EXITED;
}

bool session_has_finished(const struct session *session) {
    return session->state == SESSION_EXITED || session->state == SESSION_CLOSED;
}

void session_enter(struct session *session, enum session_state state, const struct fault *reason) {
    session->state = state;
    if (reason)
        session->reason = g_memdup2(reason, sizeof *reason);
    if (state == SESSION_RUNNING)
        session->started_at = g_get_real_time() / G_USEC_PER_SEC;
    waitlist_wake(&session->changed, NULL);
    if (session_has_ended(session))
        waitlist_wake(&session->output, NULL);
}

void session_finish(struct session *session) {
    g_free(session->reason);
}

bool session_ended_cleanly(const struct session *session, struct fault *fault) {
    if (session->state != SESSION_LOST && session->state != SESSION_FAILED)
        return true;
    *fault = *session->reason;
    if (session->state == SESSION_LOST)
        fault->code = ECONNRESET;
    return false;
}

static char *exit_text(const struct session *session) {
    return session->exit.known ? g_strdup_printf("%d", session->exit.code) : g_strdup("unknown");
}

void session_append_status(const struct session *session, GString *out) {
    static const char *const names[] = {
        [SESSION_UNSTARTED] = "idle",  [SESSION_STARTING] = "starting",
        [SESSION_RUNNING] = "running", [SESSION_EXITED] = "exited",
        [SESSION_CLOSED] = "closed",   [SESSION_LOST] = "lost",
        [SESSION_FAILED] = "failed",
    };
    text_append_field(out, "state", "%s", names[session->state]);
    if (session_has_ended(session)) {
        g_autofree char *code = exit_text(session);
        text_append_field(out, "exit_code", "%s", code);
    }
    if (session->reason)
        text_append_field(out, "reason", "%s", session->reason->cause);
    if (session->started_at)
        text_append_field(out, "started_at", "%s", text_of_time(session->started_at).text);
}

GBytes *session_wait_text(const struct session *session) {
    g_autofree char *code = exit_text(session);
    return g_string_free_to_bytes(g_string_append_c(g_string_new(code), '\n'));
}

bool session_name_is_valid(const char *name, struct fault *fault) {
    return name_fits_directory(name) ||
           fault_set(fault, EINVAL, "choose another name",
                     "a name has 1 to 200 bytes of text, no slash, and no leading dot or dash");
}
