/* What the guest says of the program that has a terminal, and how far that still holds. */
#include "miosafs/base/limits.h"
#include "miosafs/base/text.h"
#include "miosafs/core/guest/channel/channel.h"
#include "terminal_private.h"

/* As a command does, and for no longer; but not while it waits for a user who may have gone. */
static void keep_awake_while_busy(const struct terminal *terminal) {
    bool is_busy = terminal->foreground.waiting == WAITING_NO;
    if (terminal->session.preparation.script && terminal->session.job)
        channel_job_keep_awake(terminal->session.job,
                               is_busy ? terminal->launched_at + RUN_TIMEOUT_MAX_S * 1000 : 0);
}

void terminal_take_foreground(struct terminal *terminal, const struct guest_foreground *told) {
    enum wire_waiting before = terminal->foreground.waiting;
    terminal->foreground = *told;
    terminal->has_unseen_input = told->waiting == WAITING_UNSEEN;
    if (terminal->has_unseen_input)
        terminal->foreground.waiting = before;
    else if (told->waiting != before)
        terminal->foreground_changed_at = clock_ms();
    keep_awake_while_busy(terminal);
    if (wire_is_waiting(told->waiting))
        session_note_warning(&terminal->session);
    waitlist_wake(&terminal->session.news, NULL);
}

enum wire_waiting terminal_waiting(const struct terminal *terminal) {
    struct job_status job = channel_job_status(terminal->session.job);
    if (terminal->session.state == SESSION_STARTING)
        return WAITING_UNSEEN;
    if (!job.is_on_channel)
        return WAITING_UNKNOWN;
    /* A program that has asked the terminal a question waits for the mount, not for the user. */
    bool owes_answers = terminal->is_answering || answers_are_due(&terminal->answers);
    return terminal->has_unseen_input || !job.is_settled || !job.has_all_output || owes_answers
               ? WAITING_UNSEEN
               : terminal->foreground.waiting;
}

/* While the channel is broken, what was last heard may be long out of date. */
static bool is_current(const struct terminal *terminal) {
    const struct guest_job *job = terminal->session.job;
    return terminal->session.state == SESSION_RUNNING && job &&
           channel_job_status(job).is_connected;
}

void terminal_append_foreground(const struct terminal *terminal, bool is_for_result, GString *out) {
    static const char *const names[] = {[WAITING_UNSEEN] = "no",
                                        [WAITING_NO] = "no",
                                        [WAITING_INPUT] = "input",
                                        [WAITING_SECRET] = "secret"};
    const struct guest_foreground *foreground = &terminal->foreground;
    if (!is_current(terminal))
        return;
    enum wire_waiting waiting = terminal_waiting(terminal);
    if (*foreground->name)
        text_append_field(out, "foreground", "%s", foreground->name);
    if (*foreground->name && !is_for_result)
        text_append_field(out, "in_shell", "%d", foreground->is_shell);
    if (foreground->waiting != WAITING_UNKNOWN && waiting != WAITING_UNKNOWN)
        text_append_field(out, "waiting", "%s", names[waiting]);
    if (foreground->last_exit_code >= 0)
        text_append_field(out, "last_exit_code", "%d", foreground->last_exit_code);
    if (is_for_result && foreground->lacked_memory && wire_is_waiting(waiting))
        text_append_field(out, "reason", "%s", GUEST_LACKED_MEMORY);
}
