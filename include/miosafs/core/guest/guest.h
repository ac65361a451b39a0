/*
 * Work inside a sandbox. Two back ends can do it, the channel and the plain path, and the functions
 * at the end choose between them. A job is a terminal, one run of a command, or a connection.
 *
 * Pass the gate first. No event or `done` comes from inside an operation but `kill`, and none after
 * a job is closed or let go.
 */
#pragma once

#include "miosafs/core/guest/files.h"
#include "miosafs/core/guest/gate.h"
#include "miosafs/core/guest/remote.h"
#include "miosafs/wire/protocol.h"

/* libtsm, which draws `screen`, lacks sequences that xterm's entry promises. */
#define GUEST_TERM "TERM=screen-256color"

#define GUEST_LACKED_MEMORY "the kernel killed the command, as the guest ran out of memory"

enum guest_fate {
    FATE_ENDED,
    FATE_REROUTED, /* it never started: launch it again, and the other back end gets it */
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

/* The program that has a terminal. */
struct guest_foreground {
    char name[WIRE_PROGRAM_NAME_MAX + 1]; /* not checked; empty if it is not known */
    bool is_shell;
    enum wire_waiting waiting;
    bool may_go_on;      /* it waits for input, and also for something else */
    bool is_relay;       /* it passes on the bytes of another terminal, as ssh does */
    bool has_background; /* other programs of the terminal run */
    int last_exit_code;  /* negative if it is not known */
    bool lacked_memory;  /* the command that ended so */
};

struct guest_events {
    void (*started)(void *context); /* after `attach`: the output so far has come */
    void (*output)(void *context, bool is_stderr, const void *bytes, size_t size);
    void (*sent)(void *context); /* a command's start has left; the backlog shrank */
    void (*ended)(void *context, const struct guest_end *end);

    /* These come only over the channel. The first is the answer to `attach`. */
    void (*described)(void *context, const struct guest_description *description);
    void (*skipped)(void *context, uint64_t size); /* that much of a terminal's output is lost */

    /* Optional, for a terminal; it may repeat itself. */
    void (*foreground)(void *context, const struct guest_foreground *foreground);
};

/* But for `variables` and `directory`, it must last as long as the job. */
struct guest_start {
    struct sandbox *sandbox;
    char *const *variables; /* NAME=value */
    const struct guest_events *events;
    void *context;
    const struct gate_pass *pass;
    uint64_t id; /* random */
    const char *name;
    bool is_kept;
    const char *directory; /* an absolute path, or NULL for the workspace */
};

struct guest_script {
    GBytes *text;
    int64_t timeout_sec; /* the owner keeps the limit too; this one matters without it */
    bool is_pipe;
    struct spool *input; /* what there is so far, or NULL for none; for the plain path */
    bool has_live_input;
    bool drains; /* a pipe waits for its outputs to close; only the channel can */
};

struct guest_terminal {
    int cols, rows;
    const char *script; /* in place of the login shell, or NULL */
};

/* Each back end's own struct begins with this. */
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
};

enum guest_work {
    WORK_TERMINAL,
    WORK_COMMAND,
    WORK_FILES,
    WORK_SCRIPT, /* a short one of the mount's own */
};

/* How well a back end suits some work now. The better one gets it; at a tie, the channel. */
enum backend_fit {
    FIT_NONE,
    FIT_FALLBACK,
    FIT_GOOD,
    FIT_ONLY, /* the other must not have it */
};

struct guest_backend {
    enum backend_fit (*fit)(struct sandbox *sandbox, enum guest_work work);
    struct guest_job *(*open_terminal)(const struct guest_start *start,
                                       const struct guest_terminal *terminal);
    struct guest_job *(*start_command)(const struct guest_start *start,
                                       const struct guest_script *script);
    struct api_call *(*exec)(struct sandbox *sandbox, const struct api_exec *exec,
                             const struct api_terms *terms);
    void (*remove)(const struct remote *remote, const struct api_terms *terms);
    const struct file_backend *files;
};

/* A byte stream to a program in the guest, which is all that the channel needs. */
struct guest_transport {
    /* The stream is a job with `write` and `backlog`. It may run a shell in place of `argv`. */
    struct guest_job *(*open)(const struct guest_start *start, char *const *argv, int cols,
                              int rows);

    /*
     * `deleted`, if any, is woken after the first attempt to delete it, or at once. With `can_wait`
     * that attempt waits while the rate budget is short.
     */
    void (*close)(struct guest_job *stream, struct waiter *deleted, bool can_wait);

    /* Once it has started. The service answers a ping, which ends the silence but is no input. */
    void (*ping)(struct guest_job *stream);
    int64_t (*silence_ms)(const struct guest_job *stream);
};

/* The daemon gives this to the account, so neither back end names the other. */
struct guest_backends {
    const struct guest_backend *channel, *plain;
    const struct guest_transport *transport;

    /*
     * The service has refused this sandbox a terminal, for its limit. True if a feed or an unused
     * channel gives up its own; `deleted` is then woken later.
     */
    bool (*free_terminal)(struct sandbox *sandbox, struct waiter *deleted);
};

static inline const struct guest_backends *guest_backends(const struct sandbox *sandbox) {
    return sandbox->account->settings.backends;
}

/* For back ends: a job has reached that state. */
void guest_trace_job(const struct guest_start *start, const char *backend, const char *kind,
                     const char *state, int code);

struct guest_job *guest_open_terminal(const struct guest_start *start,
                                      const struct guest_terminal *terminal);
struct guest_job *guest_start_command(const struct guest_start *start,
                                      const struct guest_script *script);
const struct file_backend *guest_files(struct sandbox *sandbox, enum file_tree tree); /* for now */

/* As api_exec, but over the channel if that is open. It then returns NULL, and cannot be cancelled.
 */
struct api_call *guest_exec(struct sandbox *sandbox, const struct api_exec *exec,
                            const struct api_terms *terms);

/* One attempt. Result: `exit`; ENOENT means that it is gone, ENOTSUP that this mount cannot. */
void guest_remove(const struct remote *remote, const struct api_terms *terms);

/* Result: `exit`, and as `output` the text for sample_parse. */
void guest_probe(struct sandbox *sandbox, bool two_readings, const struct api_terms *terms);

/*
 * A script for any POSIX shell, which exits 0 whatever the guest lacks. With `two_readings` it
 * waits 200 ms between two readings of the CPU; otherwise it does not wait.
 */
const char *probe_script(bool two_readings);
