/*
 * A sandbox's channel. Its users are jobs (job.h), queries and a feed. channel.c opens and closes
 * it, reconnect.c makes its connections, and traffic.c carries its frames.
 */
#pragma once

#include "awake.h"
#include "fallback.h"
#include "job.h"
#include "miosafs/core/guest/channel/channel.h"

enum silence_state {
    SILENCE_LISTENING,
    SILENCE_PINGED,    /* the service, which answers for a busy guest too */
    SILENCE_COMPARING, /* a request on a new connection is under way */
    SILENCE_OUTRUN,    /* that has been answered */
};

/* While an answer is due, either `step` runs or `compared` waits. */
struct channel_silence {
    enum silence_state state;
    int64_t since, sending_until;
    int false_alarms;
    struct timer step;
    struct waiter compared;
};

/* What holds for one connection. It is zeroed for the next. */
struct channel_connection {
    struct bridge *bridge;
    int64_t hello_at;
    uint64_t version; /* the holder's */
    enum {
        SELF_TEST_NONE, /* none was sent, or it has passed */
        SELF_TEST_SENT,
        SELF_TEST_REJECTED, /* the holder has read nothing from there on */
    } self_test;
    bool is_fed;         /* it has asked for samples */
    bool has_progressed; /* a job has got further */
    struct timer answer_deadline;
    struct channel_silence silence;

    struct wire_link link;
    struct timer paced, resting;
    struct wire_frame receipt; /* that is due, if it has a type */
    int64_t least_transit_us;  /* of a probe, with the difference of the clocks */
    int64_t tested_us;         /* when the self-test left, until that is answered */
};

/* What decides whether the holder's probes are answered. */
struct channel_receipts {
    bool has_awaited_output;          /* the latest is of a kind that is acknowledged anyway */
    uint64_t terminal;                /* the last to print */
    int64_t until_us, measured_after; /* the end of a measurement; `input_at` as of its start */
};

/* An attempt to connect waits for `deleted`, then `delay`, then `gate`, and then has a bridge. */
struct channel_retry {
    struct waiter deleted; /* an earlier terminal, where that is in the way */
    struct timer delay;
    struct gate_pass gate;

    int failures;       /* in a row */
    struct fault cause; /* of the latest */
    int64_t paced_until;
    int64_t left_ms; /* of `reconnect=`; `countdown` spends it */
    struct timer countdown;
};

/* What has been learnt about the sandbox. It outlasts a close. */
struct channel_history {
    enum channel_proof proof;
    enum bridge_start start;
    struct fallback fallback;
    int64_t refused_until; /* commands and files take the plain path until then */
    int silent_breaks;     /* in a row, of connections that made no progress */
    int64_t round_trip_us;
    uint64_t input_rate, output_rate, output_window; /* as in struct pace, or 0 */
    bool output_has_filled;
};

/*
 * A part of the sandbox. Between two events:
 * - Unless it is closed, it holds the sandbox and the account. Closed, it waits for nothing.
 * - An attempt is at one of its four steps at most.
 * - It has a bridge when it is open, and none when it is closed, asleep or idle.
 * - The countdown runs only while it reconnects.
 * - Each job in `ready` is in `jobs`.
 */
struct channel {
    struct sandbox *sandbox;
    enum channel_state state;
    struct channel_connection connection;
    struct channel_retry retry;
    struct channel_history history;
    struct channel_receipts receipts;

    GHashTable *jobs; /* by id */
    unsigned socket_count;
    GQueue ready;   /* jobs that may have frames to send, in turn */
    GQueue waiting; /* those whose input waits for room on the link */
    GQueue queries;
    const struct channel_feed_events *feed; /* it keeps the channel open, but not reconnecting */
    GBytes *health;                         /* the latest WIRE_HEALTH, or NULL */
    int64_t health_at;

    uint64_t id, generation, epoch; /* as in the HELLO frames */
    struct remote *remote;          /* its jobs that are not kept, from the first start */
    int64_t used_at, input_at;
    struct timer review, keep_awake;
    struct waiter phase_changed, account_changed;
    struct waitlist wanted; /* woken when a job has something to send */
};

/* channel.c */
struct channel *channel_of(struct sandbox *sandbox);
struct channel *channel_find(const struct sandbox *sandbox); /* NULL before its first use */

/* The only function that changes the state. The caller then does what the event asks for. */
void channel_transition(struct channel *channel, enum channel_event event, const struct fault *why);

/* A user has come, or has something new to send. It opens if it is closed: pass the gate first. */
void channel_want(struct channel *channel);

/* Soon looks whether it is still needed, and sends what is due. */
void channel_review(struct channel *channel);

/* Ends the connection or the attempt. `deleted`, if any, is woken once its terminal is deleted. */
void channel_disconnect(struct channel *channel, struct waiter *deleted);

/* For the events that lead to CHANNEL_CLOSED. */
void channel_close(struct channel *channel, enum channel_event event, const struct fault *why,
                   struct waiter *deleted);

bool channel_has_users(const struct channel *channel);  /* other than a feed */
bool channel_is_at_rest(const struct channel *channel); /* nor has it had one recently */
bool channel_has_job(const struct channel *channel, bool (*is_meant)(const struct channel_job *));
void channel_tell_jobs(struct channel *channel,
                       void (*tell)(struct channel_job *job, const struct fault *why),
                       const struct fault *why);
struct awake_facts channel_awake_facts(const struct channel *channel);

/* reconnect.c */
void reconnect_begin(struct channel *channel); /* the first attempt, which passes no gate */
void reconnect_soon(struct channel *channel);  /* the next, unless one is under way */
void reconnect_for_closes(struct channel *channel);
void reconnect_on_phase_change(struct channel *channel);
void channel_on_hello(void *channel, uint64_t epoch);
void channel_on_break(void *channel, enum bridge_end how, const struct fault *fault);

/* traffic.c */
extern const struct bridge_events traffic_events;
GByteArray *traffic_greeting(struct channel *channel);
void traffic_send(struct channel *channel);
void traffic_ping(struct channel *channel); /* it breaks unless an answer comes */
void traffic_keep_awake(struct channel *channel);

/* flow.c */
void flow_greet(const struct channel *channel, struct wire_frame *hello);
void flow_on_hello(void *channel, const struct wire_frame *hello);
void flow_end(struct channel *channel);
void flow_note_answer(struct channel *channel, int64_t *asked_us); /* and clears that */
void flow_steer(struct channel_job *job);
void flow_forget(struct channel_job *job);

/* Sees each frame first, and inflates it into `room`. False if it breaks a rule. */
bool flow_take(struct channel *channel, struct wire_frame *frame, uint8_t room[COMPRESSION_ROOM]);

/* Sends a receipt that is due, and gives the jobs that wait the next turns if there is room. */
void flow_send(struct channel *channel);
void flow_take_turn(struct channel_job *job, GByteArray *out, bool *is_answered);

/* silence.c: breaks an open connection that has died. */
void silence_watch(struct channel *channel, size_t sent_size); /* an answer is due */
void silence_stop(struct channel *channel);

/* query.c: a close or a search, repeated on each connection until it is answered. */
void query_close(struct channel *channel, uint64_t id, const struct api_terms *terms);
bool queries_append(struct channel *channel, bool is_greeting, GByteArray *out);
bool queries_take_frame(struct channel *channel, const struct wire_frame *frame);
void queries_fail(GQueue *queries, const struct fault *fault);

/* Whether a close of one of the channel's own jobs is among them. */
bool queries_close_jobs(const GQueue *queries);
bool queries_have_unsent_close(const GQueue *queries); /* a clean-up's too */

/* script.c */
struct api_call *script_exec(struct sandbox *sandbox, const struct api_exec *exec,
                             const struct api_terms *terms);

/* files.c */
extern const struct file_backend channel_files;

/* catch_up.c: sees each frame of a job before the job does. */
void catch_up_follow(const struct channel_job *job, const struct wire_frame *frame);

/* backend.c */
void channel_mark_unavailable(struct channel *channel, const struct fault *why);
