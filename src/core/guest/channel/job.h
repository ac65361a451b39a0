/* A job over the channel. job.c has what its owner does, and job_events.c what happens to it. */
#pragma once

#include "miosafs/core/guest/channel/stream.h"
#include "miosafs/core/guest/guest.h"

#define EXIT_CODE_MAX 255

enum job_role {
    ROLE_TERMINAL,
    ROLE_SOCKET,
    ROLE_COMMAND,
    ROLE_FILES,  /* a file server, which keeps the channel open only for calls and open files */
    ROLE_SCRIPT, /* the mount's own, which does not make the channel linger */
};

/*
 *   QUEUED <-> STARTING ----------------------+-> RUNNING     any state -> GONE
 *   RECALLED -> ATTACHING -> CATCHING_UP -----+               kept work -> ATTACHING
 */
enum job_state {
    JOB_QUEUED,      /* the guest has certainly not seen its START */
    JOB_STARTING,    /* its START has left */
    JOB_RECALLED,    /* it is known from a record only */
    JOB_ATTACHING,   /* the guest has yet to say how much output there is */
    JOB_CATCHING_UP, /* that output is arriving */
    JOB_RUNNING,     /* its owner has heard `started` */
    JOB_GONE,        /* the guest has it no more, or the channel's clean-up will end it */
};

enum job_keeping {
    KEEPING_NEVER,
    KEEPING_NOW,
    KEEPING_EARLIER, /* the guest may not have heard yet that it is no longer kept */
};

/*
 * Reference-counted: its owner holds it, and so does an event. While `is_joined`:
 * - It is in its channel's table, that channel is not closed, and it has an owner.
 * - It is JOB_QUEUED exactly if its stream is STREAM_UNKNOWN, and is neither recalled nor gone.
 * Only a joined job waits for a turn.
 */
struct channel_job {
    struct guest_job base;
    struct guest_start owner; /* `events` is NULL once that has let go */
    struct channel *channel;
    enum job_role role;
    enum job_state state;
    enum job_keeping keeping;
    bool is_joined;
    bool needs_channel; /* else it can take the plain path */
    uint64_t version;   /* the oldest holder that knows its start; from then on, its holder's */
    bool is_killed;     /* its owner has asked for that */
    bool is_pinned;     /* a file server with open files */
    GList turn;         /* `data` is set while it is in `ready` */
    GList waiting;      /* likewise */

    struct channel_stream stream;
    struct wire_records records;
    bool has_gap;
    int save_error;       /* as `errors` last had it */
    uint64_t epoch;       /* as of its start */
    uint64_t catch_up_to; /* the end of its output as it was attached */
    int64_t asked_us;     /* when its start left, until that is answered */
    int64_t joined_at, may_start_until, awake_until;
    struct gate_pass waking;
    struct timer deadline;
    struct fault *failure; /* for `deadline` to report */

    struct waiter changes_made; /* those before the first fence in its input */
    uint64_t awaited_count;
    struct waitlist delivered;
    struct timer delivery_deadline;
};

/* What to run. The frame has the fields that only the caller knows. */
struct job_plan {
    enum job_role role;
    bool needs_channel;
    struct wire_frame frame;
    const char *directory;
    const char *const *argv;
    const GString *script; /* or NULL */
    uint64_t version;
};

/* job.c. With a `refusal`, that is all that its owner will hear. */
struct guest_job *job_start_on_channel(const struct guest_start *start, const struct job_plan *plan,
                                       const struct fault *refusal);
struct channel_job *job_ref(struct channel_job *job);
void job_unref(struct channel_job *job);
void job_set_state(struct channel_job *job, enum job_state state);
void job_trace(const struct channel_job *job, const char *state, int code);
void job_check(const struct channel_job *job);
void job_offer_turn(struct channel_job *job);
void job_await_answer(struct channel_job *job);
void job_fail_soon(struct channel_job *job, const struct fault *fault);
void job_leave(struct channel_job *job);

bool job_may_exist(const struct channel_job *job); /* in the guest */
bool job_is_users(const struct channel_job *job);  /* a terminal, a socket or a command */
bool job_needs_channel_open(const struct channel_job *job);
bool job_waits_for_guest(const struct channel_job *job);
bool job_keeps_awake(const struct channel_job *job);
bool job_needs_no_terminal(const struct channel_job *job); /* if it takes the plain path */

/* job_events.c */
bool job_take_frame(struct channel_job *job, struct wire_frame *frame);
void job_queue_again(struct channel_job *job); /* the guest has certainly not read its start */
void job_end(struct channel_job *job, const struct guest_end *end);
bool job_describe(const struct wire_frame *frame, struct guest_description *description);

/* job_loss.c: it cannot reach the guest. */
void job_lose(struct channel_job *job, const struct fault *why);
void job_on_deadline(void *job);
void job_on_attempt_failed(struct channel_job *job, const struct fault *why);
void job_on_sandbox_asleep(struct channel_job *job, const struct fault *why);
void job_on_channel_closed(struct channel_job *job, bool is_unavailable, const struct fault *why);

/* job_outcome.c */
void job_end_as_guest_says(struct channel_job *job);
void job_note_save_error(struct channel_job *job, uint64_t code);
