/*
 * A sandbox's channel. channel.c connects it, traffic.c carries its frames, and its users are jobs
 * (job.c) and queries (query.c). way.c chooses between it and the plain path.
 */
#pragma once

#include "bridge.h"
#include "miosafs/core/guest/channel/stream.h"
#include "miosafs/core/guest/guest.h"
#include "verdict.h"
#include "window.h"

enum channel_state {
    CHANNEL_CLOSED,
    CHANNEL_OPENING,
    CHANNEL_OPEN,
    CHANNEL_RECONNECTING,
};

/* A sandbox's part. Unless it is closed, it holds the sandbox and the account. */
struct channel {
    struct sandbox *sandbox;
    enum channel_state state;
    GHashTable *jobs; /* by id */
    unsigned socket_count;
    GQueue ready; /* jobs that may have frames to send, in turn */
    GQueue queries;
    const struct guest_feed *feed; /* it keeps the channel open, but does not reconnect it */
    bool is_fed;                   /* this connection has asked for samples */

    /* What has been learnt. It outlasts a close. */
    struct channel_verdict verdict;
    int64_t refused_until; /* commands take the plain path meanwhile */
    enum bridge_start start;
    bool has_worked, is_proven; /* a hello has come; the self-test has passed the other way too */
    int64_t round_trip_us;
    bool has_round_trip;                  /* of this connection */
    uint64_t input_window, output_window; /* the latest of any job, for the next */

    uint64_t id, generation, epoch;
    struct remote *remote; /* its jobs that are not kept, from the first start */
    struct bridge *bridge;
    bool is_testing;
    int64_t used_at, input_at;
    struct timer answer_deadline, keep_awake, review;

    /* Between connections. */
    enum {
        CHANNEL_TRIES,
        CHANNEL_SLEEPS, /* with its sandbox */
        CHANNEL_DOZES,  /* connecting would keep an idle sandbox awake */
    } rest;
    struct fault cause;
    struct gate_pass pass;
    struct waiter deleted, phase_changed, account_changed;
    struct timer retry, patience;
    int64_t patience_ms, opened_at, busy_until;
    int failures; /* in a row; -1 once a connection has got somewhere */
};

struct channel *channel_of(struct sandbox *sandbox);
struct channel *channel_find(const struct sandbox *sandbox); /* NULL before its first use */
void channel_mark_unavailable(struct channel *channel, const struct fault *why);
const char *channel_state_name(const struct channel *channel);

/* A user has come, or has something new to send. It opens if it is closed: pass the gate first. */
void channel_want(struct channel *channel);

/* Soon looks whether it is still needed, and sends what is due. */
void channel_review(struct channel *channel);

/* The connection has ended, or is no good. */
void channel_break(struct channel *channel, enum bridge_end how, const struct fault *fault);
void channel_on_opened(void *channel, uint64_t epoch);

/* Whether it is open, or opening, for its feed alone. */
bool channel_only_feeds(const struct channel *channel);

/* Closes such a one. `deleted` is woken once its terminal is. */
void channel_give_way(struct channel *channel, struct waiter *deleted);

/* feed.c */
void feed_carry(struct sandbox *sandbox, const struct guest_feed *feed);
enum guest_link feed_link(const struct sandbox *sandbox);
bool feed_make_room(struct sandbox *sandbox, struct waiter *deleted);

/* traffic.c */
extern const struct bridge_events traffic_events;
GByteArray *traffic_greeting(struct channel *channel);
void traffic_send(struct channel *channel);
void traffic_ping(struct channel *channel); /* it breaks unless an answer comes */
void traffic_keep_awake(struct channel *channel);

/* What befalls a user. From SETBACK_LOST on, the channel has closed and has forgotten it. */
enum setback {
    SETBACK_DELAY, /* an attempt to connect has failed */
    SETBACK_ASLEEP,
    SETBACK_UNUSED, /* all jobs are idle */
    SETBACK_LOST,
    SETBACK_REFUSED,     /* the service gave no terminal */
    SETBACK_UNAVAILABLE, /* the guest cannot have a channel */
};

enum job_role {
    ROLE_TERMINAL,
    ROLE_SOCKET,
    ROLE_COMMAND,
    ROLE_FILES,  /* a file server; while it is held and not pinned, it is no use of the channel */
    ROLE_SCRIPT, /* the mount's own, which is no use of the channel */
};

/* Reference-counted: its owner holds it, and so does an event. */
struct channel_job {
    struct guest_job base;
    struct guest_start owner; /* `events` is NULL once that has let go */
    struct channel *channel;
    enum job_role role;
    struct channel_stream stream;
    struct window input_window, output_window;
    int64_t asked_us; /* when its start left, until that is answered */
    struct wire_records records;
    bool has_gap;
    int save_error; /* as `errors` last had it */
    GList turn;     /* `data` is set while it is in `ready` */

    bool is_joined;     /* it is in the channel's table */
    bool may_exist;     /* in the guest */
    bool needs_channel; /* else it can take the plain path */
    bool is_kept, was_kept, has_started, is_dying, is_pinned;
    uint64_t epoch;        /* as of its start */
    uint64_t caught_up_at; /* after an attach: one more than the end of its output then */
    int64_t joined_at, may_start_until;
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
};

/* job.c. With a `refusal`, that is all that its owner will hear. */
struct guest_job *job_start_on_channel(const struct guest_start *start, const struct job_plan *plan,
                                       const struct fault *refusal);
struct guest_job *job_recall(const struct guest_start *start, bool is_terminal);
struct channel_job *job_ref(struct channel_job *job);
void job_unref(struct channel_job *job);
void job_offer_turn(struct channel_job *job);
void job_await_answer(struct channel_job *job);
bool job_is_idle(const struct channel_job *job);
bool job_can_do_without(const struct channel_job *job); /* a terminal of the service's */
bool job_keeps_awake(const struct channel_job *job);
uint64_t job_window_max(const struct channel_job *job);
void job_leave(struct channel_job *job);

/* job_events.c */
bool job_take_frame(struct channel_job *job, struct wire_frame *frame);
void job_suffer(struct channel_job *job, enum setback setback, const struct fault *fault);
void job_end(struct channel_job *job, const struct guest_end *end);
void job_on_deadline(void *job);
bool job_describe(const struct wire_frame *frame, struct guest_description *description);

/* job_outcome.c */
void job_end_as_guest_says(struct channel_job *job);
void job_note_save_error(struct channel_job *job, uint64_t code);

/* query.c: a close or a search, repeated on each connection until it is answered. */
void query_close(struct channel *channel, uint64_t id, const struct api_terms *terms);
void query_search(struct sandbox *sandbox, const struct guest_search *search);
bool queries_append(struct channel *channel, bool is_greeting, GByteArray *out);
bool queries_take_frame(struct channel *channel, const struct wire_frame *frame);
void queries_fail(GQueue *queries, enum setback setback, const struct fault *fault);

/* Whether a close of one of the channel's own jobs is among them. */
bool queries_close_jobs(const GQueue *queries);

/* script.c */
bool script_carry(struct sandbox *sandbox, const struct api_exec *exec,
                  const struct api_terms *terms);
void script_ask_guest(struct sandbox *sandbox, const char *role, const struct api_terms *terms);

/* files.c */
extern const struct file_backend channel_files;

/* catch_up.c: sees each frame of a job before the job does. */
void catch_up_follow(const struct channel_job *job, const struct wire_frame *frame);

/* way.c */
bool channel_is_available(struct sandbox *sandbox, struct fault *fault);
