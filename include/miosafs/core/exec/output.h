/* A run's two outputs: on disk for any number of readers, or as pipes for one each. */
#pragma once

#include "miosafs/base/spool.h"
#include "miosafs/core/session/scrollback.h"
#include "miosafs/core/session/session.h"

#define RUN_OUTPUT_MAX ((int64_t)1 << 30)
#define RUN_LOG_MAX (1024 * 1024)

struct run_stream {
    struct spool *spool;
    struct scrollback pipe;
    struct scrollback_reader taken; /* of `pipe`, whoever has it open */
    int readers;
};

/*
 * Invariants: `log` has had every byte of both streams. They use either their spools, of at most
 * RUN_OUTPUT_MAX each, or their pipes.
 */
struct run_output {
    struct session *session;
    bool is_pipe;                 /* set it before the run starts */
    struct run_stream streams[2]; /* stdout, stderr */
    struct scrollback log;

    bool is_refused; /* it could not be kept, and `refused` has been called */
    void (*refused)(struct session *session, const struct fault *reason);
    struct waiter flushed; /* it must leave before the session ends */
};

void run_output_init(struct run_output *output, struct session *session,
                     void (*refused)(struct session *, const struct fault *));
void run_output_finish(struct run_output *output);

void run_output_append(struct run_output *output, bool is_stderr, const void *bytes, size_t size);

/* All that the command has printed there; and what a reader at `position` has yet to read. */
int64_t run_output_total(const struct run_output *output, bool is_stderr);
int64_t run_output_unread(const struct run_output *output, bool is_stderr, uint64_t position);

/* As a stream's `peek` and `advance`. A pipe has its own position. */
void run_output_peek(struct run_output *output, bool is_stderr, uint64_t position, size_t size,
                     struct bytes_waiter *waiter);
void run_output_advance(struct run_output *output, bool is_stderr, size_t size);
