/* What terminals and commands have in common: a state, an ending, and a name. */
#pragma once

#include "miosafs/api/types.h"
#include "miosafs/base/waitlist.h"

enum session_state {
    SESSION_UNSTARTED,
    SESSION_STARTING,
    SESSION_RUNNING,
    /* The endings. */
    SESSION_EXITED,
    SESSION_CLOSED, /* ended on purpose, with no status from the shell */
    SESSION_LOST,
    SESSION_FAILED, /* it could not start */
};

/* Zero it. */
struct session {
    enum session_state state;
    struct api_exit exit;
    struct fault *reason;    /* why it ended, or NULL */
    int64_t started_at;      /* Unix seconds; 0 before it runs */
    struct waitlist changed; /* the state */
    struct waitlist output;  /* more output, or the end */
};

bool session_has_ended(const struct session *session);

/* It has ended, and neither failed to start nor was lost: its output is whole. */
bool session_has_finished(const struct session *session);

/* Sets the state, and wakes those who wait. `reason` may be NULL. */
void session_enter(struct session *session, enum session_state state, const struct fault *reason);
void session_finish(struct session *session);

/* What a reader gets after the last byte: true for end of file, else `fault`. */
bool session_ended_cleanly(const struct session *session, struct fault *fault);

/* The lines of `status` that both kinds have. */
void session_append_status(const struct session *session, GString *out);

/* The content of `wait`, once it has ended. */
GBytes *session_wait_text(const struct session *session);

/* Checks the name of a directory in pty/ or exec/. */
bool session_name_is_valid(const char *name, struct fault *fault);
