/* What terminals and commands have in common: a start, a job, a state, an ending, and a name. */
#pragma once

#include "miosafs/core/session/keeping.h"
#include "miosafs/core/session/preparation.h"

enum session_state {
    SESSION_UNSTARTED,
    SESSION_STARTING,
    SESSION_RUNNING,
    /* The endings. Kept work that is lost runs again once it is attached. */
    SESSION_EXITED,
    SESSION_CLOSED, /* ended on purpose, with no status from the shell */
    SESSION_LOST,
    SESSION_FAILED, /* it could not start */
};

struct session_kind {
    bool is_terminal;
    struct guest_events events; /* their context is the session */
    void (*launch)(struct session *session,
                   const struct guest_start *start);                  /* see session_set_job */
    void (*fail)(struct session *session, const struct fault *fault); /* before a launch */
};

/*
 * Invariants:
 * - `state` only moves down its list, and reaches one ending. Only attaching takes it back.
 * - Only an ended one has a `reason`, and a lost or failed one always has.
 * - It has at most one job at a time.
 */
struct session {
    const struct session_kind *kind;
    struct sandbox *sandbox; /* borrowed */
    char *path;              /* of its directory, in the sandbox's */
    uint64_t id;             /* its job's; a relaunch changes it, unless it is kept */
    bool is_own; /* the mount's: no event tells of it, and its owner reports its failure */
    struct preparation preparation;

    enum session_state state;
    struct api_exit exit;
    bool output_left_open;
    struct fault *reason; /* why it ended, or NULL */
    char *warning;        /* the guest's, as it ended or last answered; or NULL */
    int64_t started_at;   /* Unix seconds; 0 before it runs */
    uint64_t bytes_in, bytes_out;
    struct waitlist changed; /* the state */
    struct waitlist output;  /* more output, or the end */
    struct waitlist news;    /* either of those, or a terminal's foreground */
    struct waitlist begun;   /* it is starting no more */
    struct timer gathering;  /* delays the wake of `output` */

    struct gate_pass pass; /* its waiter also waits for `env` */
    bool was_launched;
    int relaunches;
    struct guest_job *job; /* from its launch to its end; if it is kept, until it is discarded */
    struct keeping keeping;
};

void session_init(struct session *session, const struct session_kind *kind, struct sandbox *sandbox,
                  const char *name);
void session_finish(struct session *session);
const char *session_name(const struct session *session);

/* Wakes the sandbox if it may, loads `env`, and launches; perhaps at once. */
void session_start(struct session *session, enum intent intent);

/* What `launch` gets, but for the variables. */
struct guest_start session_guest_start(struct session *session);

/* For `launch`, unless that fails. */
void session_set_job(struct session *session, struct guest_job *job);

/* For one that is starting: wakes `waiter` once that is over, whatever the outcome. */
void session_await_start(struct session *session, struct waiter *waiter);

/*
 * The first thing to call on `ended`; it closes the job unless that is kept. False if the session
 * does not end: an attach has failed, or, with `may_retry`, another launch follows.
 */
bool session_take_end(struct session *session, const struct guest_end *end, bool may_retry);

/* Ends its job for good, kept or not, unless another mount has that. */
void session_discard(struct session *session);

bool session_is_under_way(const struct session *session);
bool session_has_ended(const struct session *session);

/* It has ended, and neither failed to start nor was lost: its output is whole. */
bool session_has_finished(const struct session *session);

/* Sets the state, and wakes those who wait. `reason` may be NULL. */
void session_enter(struct session *session, enum session_state state, const struct fault *reason);

/* For keeping.c: the same, with no wake. */
void session_set_state(struct session *session, enum session_state state,
                       const struct fault *reason);

/* Adds a line to the trace: the session's ids and state, and then these fields. */
void session_trace(const struct session *session, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The first thing to call on `output`. */
void session_note_output(struct session *session, size_t size);

/* A wake costs as much as several frames, so bulk output may be gathered for a moment first. */
void session_wake_readers(struct session *session, bool may_gather);

/* What a reader gets after the last byte: true for end of file, else `fault`. */
bool session_ended_cleanly(const struct session *session, struct fault *fault);

/* The lines of `status` that both kinds have, and the first three of them alone. */
void session_append_status(const struct session *session, GString *out);
void session_append_outcome(const struct session *session, GString *out);

/*
 * The key `warning`: as the guest fares now, or else as at the session's end or last answer. That
 * of an answer is not given again once it `is_shown`.
 */
void session_note_warning(struct session *session);
void session_append_warning(struct session *session, bool is_shown, GString *out);

/* The content of `wait`, once it has ended. */
GBytes *session_wait_text(const struct session *session);

/* Checks the name of a directory in pty/ or exec/. */
bool session_name_is_valid(const char *name, struct fault *fault);
