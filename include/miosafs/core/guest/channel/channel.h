/*
 * The channel: one connection to each sandbox, which carries all its jobs and survives breaks.
 * Besides being a back end, it offers what the plain path cannot.
 */
#pragma once

#include "miosafs/core/guest/guest.h"

extern const struct guest_backend channel_backend;

/* False, with ENOTSUP, if it is off, or the sandbox is known to have no channel. */
bool channel_is_usable(struct sandbox *sandbox, struct fault *fault);
bool channel_is_closed(const struct sandbox *sandbox);
bool channel_opens_without_input(const struct sandbox *sandbox); /* as far as is known */
void channel_append_status(struct sandbox *sandbox, GString *out);

struct guest_socket {
    int port;
    const char *name;  /* a host to connect to, or a path to listen at; NULL for the loopback */
    bool listens;      /* a port of 0 is then any free one */
    uint64_t listener; /* in place of all that: the job whose next accepted connection this is */
};

/* It takes input at once. Its stderr has the marks of a KIND_SOCKET. */
struct guest_job *channel_open_socket(const struct guest_start *start,
                                      const struct guest_socket *socket);

/* Woken when a job next has something to send, which is activity anyway. */
void channel_await_use(struct sandbox *sandbox, struct waiter *waiter);

/* Runs miosafs-guest in that role, on an open channel. Result: `exit` and `output`. */
void channel_ask_guest(struct sandbox *sandbox, const char *role, const struct api_terms *terms);

/* A job of the plain path has only `is_connected` set, and so has no job at all. */
struct job_status {
    bool is_on_channel;
    bool is_connected;
    bool is_input_closed; /* by its program */
    bool is_settled;      /* the guest has all that the job was given */
    bool is_consumed;     /* and so has its program */
    bool has_all_output;  /* that the guest had at its latest state */
    bool is_whole;        /* the guest has all the output that keeping promises */
    int save_error;       /* why a kept command is not whole on the guest's disk */
    int port;             /* of a listener that has started */
};

struct job_status channel_job_status(const struct guest_job *job);

/* Closes a running pipe's stdout in the guest. False on the plain path, or with an old holder. */
bool channel_job_close_output(struct guest_job *job);

/* Has a terminal keep its sandbox awake until that time, as a command does; 0 undoes it. */
void channel_job_keep_awake(struct guest_job *job, int64_t until);

/* Kept work. These take only jobs that are on the channel. */
void channel_job_keep(struct guest_job *job, bool is_kept, struct waiter *waiter);
void channel_job_limit_time(struct guest_job *job, int64_t timeout_sec);
void channel_job_let_go(struct guest_job *job); /* frees it, and leaves the guest's alone */

/* A kept job by its id, detached. Until `may_start_until`, the guest may not know it yet. */
struct guest_job *channel_recall(const struct guest_start *start, bool is_terminal);
void channel_job_attach(struct guest_job *job, int64_t may_start_until);

typedef void channel_found(struct sandbox *sandbox, const struct guest_description *description);
void channel_search(struct sandbox *sandbox, channel_found *found, struct waiter *waiter);

/* Samples that the guest sends unasked. */
struct channel_feed_events {
    void (*sample)(struct sandbox *sandbox, const char *text, size_t size);

    /* With `was_refused` nothing has reached the guest. */
    void (*ended)(struct sandbox *sandbox, const struct fault *fault, bool was_refused);
};

/* Has the channel carry a feed, until its `ended`; NULL ends it without that event. */
void channel_feed(struct sandbox *sandbox, const struct channel_feed_events *feed);

/* The latest sample that came with a job's news, borrowed; NULL if it is older than that. */
GBytes *channel_health(const struct sandbox *sandbox, int64_t age_max_ms);

/* See `free_terminal` in struct guest_backends. */
bool channel_free_terminal(struct sandbox *sandbox, struct waiter *deleted);

/* Whether miosafs-guest is installed. */
bool channel_has_program(void);

/* The name of the one for a machine of uname(1), or NULL. */
const char *channel_program_for(const char *machine);
