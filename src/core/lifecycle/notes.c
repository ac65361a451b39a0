/* Notes in `errors` on what a verb may cost or expose. */
#include "verb.h"

enum snapshots_seen {
    SNAPSHOTS_UNKNOWN,
    SNAPSHOTS_NONE,
    SNAPSHOTS_SOME,
};

void note_what_is_copied(struct sandbox *source, const char *kind, const char *name) {
    struct fault note;
    if (sandbox_is_local(source))
        fault_set(
            &note, 0, "",
            "the %s %.60s holds the files and no process, and is used with the values in `env`",
            kind, name);
    else
        fault_set(
            &note, 0, "share it only as you would those; `miosafs check` shows what it holds",
            "the %s %.60s holds the whole disk and perhaps the memory, with any secrets there "
            "and the values in `env`. With the memory, a command may run in both sandboxes "
            "for a moment, and background daemons go on in both",
            kind, name);
    sandbox_report(source, "ctl", &note);
}

void note_public_preview(struct sandbox *sandbox, int port) {
    g_autofree char *cure = g_strdup_printf("write `unpublish %d` to end that", port);
    struct fault note;
    fault_set(&note, 0, cure,
              "anyone who visits the URL of port %d wakes the sandbox and keeps it running, which "
              "is billed, also after an unmount",
              port);
    sandbox_report(sandbox, "ctl", &note);
}

static enum snapshots_seen *seen_of(struct sandbox *sandbox) {
    return part_get_zeroed(&sandbox->parts, "snapshots_seen", sizeof(enum snapshots_seen));
}

void remember_snapshots(struct sandbox *sandbox, bool has_some) {
    *seen_of(sandbox) = has_some ? SNAPSHOTS_SOME : SNAPSHOTS_NONE;
}

void note_snapshots_left(struct sandbox *destroyed) {
    enum snapshots_seen seen = *seen_of(destroyed);
    bool may_have_some =
        seen == SNAPSHOTS_UNKNOWN ? !destroyed->was_made_here : seen == SNAPSHOTS_SOME;
    struct fault note;
    fault_set(&note, 0, "until then, only the service's own tools can restore one",
              "%s deleted 24 hours after the destroy",
              seen == SNAPSHOTS_SOME ? "its snapshots are" : "any snapshots of it are");
    if (may_have_some && !sandbox_runs_soma(destroyed) && !sandbox_is_local(destroyed))
        sandbox_report(destroyed, "ctl", &note);
}
