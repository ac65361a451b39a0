/*
 * A way into a guest: tables of operations for jobs and for files. A job is a terminal, one run of
 * a command, or a connection. Pass the gate first. No event or `done` comes from inside an
 * operation but `kill`, and none after `close` or `let_go`.
 */
#pragma once

#include "miosafs/core/guest/files.h"
#include "miosafs/core/guest/gate.h"
#include "miosafs/core/guest/remote.h"

/* libtsm, which draws `screen`, lacks sequences that xterm's entry promises. */
#define GUEST_TERM "TERM=screen-256color"

enum guest_fate {
    FATE_ENDED,
    FATE_REROUTED, /* it never started: launch it again, and it will go another way */
    FATE_DETACHED, /* it is kept, and may live on; `attach` can follow */
    FATE_TAKEN,    /* it is kept, and another mount has attached */
    FATE_DAMAGED,  /* it has ended, and the guest has only a part of its output and status */
};

/* The last event of a job, but for one that is attached again. */
struct guest_end {
    const struct fault *fault; /* NULL if it ended in order, with or without a status */
    bool never_started;
    struct api_exit exit;
    enum guest_fate fate;
    bool output_left_open; /* by a command's child, whose later output is dropped */
};

/* Kept work, as its guest describes it. The name is not checked. */
struct guest_description {
    uint64_t id;
    bool is_terminal, takes_input;
    const char *name;
    int cols, rows;
    int64_t age_ms, timeout_sec;
    const char *script; /* for a terminal, the modes that its lost output has set, as sequences */
    size_t script_size;
};

struct guest_events {
    void (*started)(void *context); /* after `attach`: the output so far has come */
    void (*output)(void *context, bool is_stderr, const void *bytes, size_t size);
    void (*sent)(void *context); /* a command's start has left; the backlog shrank */
    void (*ended)(void *context, const struct guest_end *end);

    /* These come only over the channel. The first is the answer to `attach`. */
    void (*described)(void *context, const struct guest_description *description);
    void (*skipped)(void *context, uint64_t size); /* that much of a terminal's output is lost */

    /* Optional, for a terminal; it may repeat itself. The name is not checked, and may be empty. */
    void (*foreground)(void *context, const char *name, bool is_shell);
};

/* But for `variables`, it must last as long as the job. */
struct guest_start {
    struct sandbox *sandbox;
    char *const *variables; /* NAME=value */
    const struct guest_events *events;
    void *context;
    const struct gate_pass *pass;
    uint64_t id; /* random */
    const char *name;
    bool is_kept;
};

struct guest_script {
    GBytes *text;
    int64_t timeout_sec; /* the owner keeps the limit too; this one matters without it */
    bool is_pipe;
    struct spool *input; /* what there is so far, or NULL for none; for a way with no `write` */
    bool has_live_input;
};

/* Each way's own struct begins with this. */
struct guest_job {
    const struct job_ops *ops;
    bool outlasts_pause; /* a terminal's owner may set it; it holds only over the channel */
};

/* `write`, `resize` and `signal` are for one that has started; a command's `write` for any. */
struct job_ops {
    /* Input is queued without limit. Resizes and its end keep their places in it. */
    void (*write)(struct guest_job *job, const void *bytes, size_t size);
    void (*resize)(struct guest_job *job, int cols, int rows);
    void (*end_input)(struct guest_job *job);
    size_t (*backlog)(const struct guest_job *job);
    void (*hold)(struct guest_job *job, bool held); /* its output */

    /* For commands. After a kill, `ended` has a fault if it may live on. */
    void (*kill)(struct guest_job *job);
    void (*signal)(struct guest_job *job, int number, struct waiter *waiter);

    void (*close)(struct guest_job *job); /* ends it for good, if it lives */
    const struct keeping_ops *keeping;    /* NULL on the plain path */
};

struct keeping_ops {
    bool (*is_whole)(const struct guest_job *job); /* the guest has all that keeping promises */
    void (*keep)(struct guest_job *job, bool is_kept, struct waiter *waiter);
    void (*limit_time)(struct guest_job *job, int64_t timeout_sec);

    /* Until `may_start_until`, a job that the guest does not know may be yet to start. */
    void (*attach)(struct guest_job *job, int64_t may_start_until);
    bool (*is_input_closed)(const struct guest_job *job); /* it has closed its input */
    bool (*is_connected)(const struct guest_job *job);
    int (*save_error)(const struct guest_job *job); /* why a command is not whole on the disk */

    /* Whether the guest has all that it was given. */
    bool (*is_settled)(const struct guest_job *job);
    bool (*is_consumed)(const struct guest_job *job); /* and its program has it */
    void (*let_go)(struct guest_job *job);            /* frees it, and leaves the guest's alone */
};

struct guest_search {
    struct waiter *waiter;
    void (*found)(struct sandbox *sandbox, const struct guest_description *description);
};

#define GUEST_CONNECTED 'C'
#define GUEST_END_OF_OUTPUT 'E'

/* Samples that the guest sends unasked. */
struct guest_feed {
    void (*sample)(struct sandbox *sandbox, const char *text, size_t size);

    /* With `was_refused` nothing has reached the guest. */
    void (*ended)(struct sandbox *sandbox, const struct fault *fault, bool was_refused);
};

enum guest_link {
    GUEST_LINKED,       /* the channel is open */
    GUEST_LINKING,      /* it is in use, and not open */
    GUEST_FREE_TO_LINK, /* opening it is known to be no activity */
    GUEST_UNLINKED,
};

struct guest_ops {
    struct guest_job *(*open_terminal)(const struct guest_start *start, int cols, int rows);
    struct guest_job *(*start_command)(const struct guest_start *start,
                                       const struct guest_script *script);

    /* To the guest's loopback. It can be written to at once; its stderr has the marks below. */
    struct guest_job *(*connect)(const struct guest_start *start, int port);
    const struct file_backend *(*files)(struct sandbox *sandbox, enum file_tree tree); /* for now */

    /* Result: `exit`, and as `output` the text for sample_parse. */
    void (*probe)(struct sandbox *sandbox, bool two_readings, const struct api_terms *terms);

    /* One attempt. Result: `exit`; ENOENT means that it is gone, ENOTSUP that this mount cannot. */
    void (*remove)(const struct remote *remote, const struct api_terms *terms);

    /* As api_exec, if the channel is open; else false. It cannot be cancelled. */
    bool (*carry)(struct sandbox *sandbox, const struct api_exec *exec,
                  const struct api_terms *terms);

    /* False, with ENOTSUP, if the sandbox is known to have no channel. */
    bool (*has_channel)(struct sandbox *sandbox, struct fault *fault);
    void (*append_status)(struct sandbox *sandbox, GString *out);

    /* Kept work: one job by its id, detached; and a search for all of it. */
    struct guest_job *(*recall)(const struct guest_start *start, bool is_terminal);
    void (*search)(struct sandbox *sandbox, const struct guest_search *search);

    /* Has the channel carry a feed, until its `ended`; NULL ends that without one. */
    void (*feed)(struct sandbox *sandbox, const struct guest_feed *feed);
    enum guest_link (*link)(const struct sandbox *sandbox);

    /*
     * The service has refused this sandbox a terminal for its limit. True if a feed gives up its
     * own; `deleted` is then woken, later.
     */
    bool (*make_room)(struct sandbox *sandbox, struct waiter *deleted);

    /* Runs miosafs-guest in that role, on an open channel. Result: `exit` and `output`. */
    void (*ask_guest)(struct sandbox *sandbox, const char *role, const struct api_terms *terms);
};

static inline const struct guest_ops *guest_of(const struct sandbox *sandbox) {
    return sandbox->account->settings.guest;
}

#define guest_open_terminal(start, ...)                                                            \
    guest_of((start)->sandbox)->open_terminal(start, __VA_ARGS__)
#define guest_start_command(start, ...)                                                            \
    guest_of((start)->sandbox)->start_command(start, __VA_ARGS__)
#define guest_files(sandbox, tree) guest_of(sandbox)->files(sandbox, tree)
#define guest_probe(sandbox, ...) guest_of(sandbox)->probe(sandbox, __VA_ARGS__)
#define guest_remove(remote, terms) guest_of((remote)->sandbox)->remove(remote, terms)
