/* One run of a command's script. It outlives the next run for as long as someone reads it. */
#pragma once

#include "miosafs/core/reaper.h"
#include "miosafs/core/scrollback.h"
#include "miosafs/core/session.h"
#include "miosafs/core/wrapper.h"

#define RUN_OUTPUT_MAX ((int64_t)1 << 30)
#define RUN_LOG_MAX (1024 * 1024)

struct spool {
    int fd; /* -1 until there is output */
    int64_t size;
};

/* Reference-counted. It holds a reference to itself from its start to its end. */
struct run {
    struct sandbox *sandbox;
    char *path; /* of its directory, for `errors` */
    struct session session;
    struct spool spools[2]; /* stdout, stderr */
    struct scrollback log;
    int64_t timeout_sec;
    GBytes *script;

    struct waiter step;
    struct guest_call *call;
    struct wrapper_reader reader;
    struct remote *remote;
    int64_t sent_at;
    struct timer time_limit, silence;
    bool resumed, spool_failed;

    /* Once it is being killed: the status that it will get, and why. */
    int verdict;
    struct fault *verdict_reason;
    struct waitlist killed;
};

struct run *run_create(struct sandbox *sandbox, const char *name);
struct run *run_ref(struct run *run);
void run_unref(struct run *run);

void run_start(struct run *run, GBytes *script, int64_t timeout_sec);

/* Shortens the time limit of a running one. False if that would lengthen it. */
bool run_limit_time(struct run *run, int64_t timeout_sec);

/* `waiter` is woken once it has ended; with a fault if it may live on. */
void run_kill(struct run *run, struct waiter *waiter);

/* Ends it here at once, and leaves the killing to the reaper. */
void run_abandon(struct run *run);

GBytes *run_status_text(const struct run *run);
