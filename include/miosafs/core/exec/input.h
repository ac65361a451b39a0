/* A run's `stdin`. What comes before its job runs waits on disk; after that it is a pipe. */
#pragma once

#include "miosafs/base/spool.h"
#include "miosafs/core/session/session.h"

#define RUN_INPUT_MAX ((int64_t)1 << 30)

enum run_input_state {
    INPUT_CLOSED, /* it was never opened, or the job needs nothing more */
    INPUT_OPEN,   /* before the run starts it stays so, also with no writer */
    INPUT_ENDING, /* the last writer has closed it; end of file follows the rest of the spool */
};

/*
 * Set `session` and zero the rest. Invariants: the job gets the spool's bytes in order, and never
 * gets end of file while some are unfed.
 */
struct run_input {
    struct session *session;
    struct spool *spool; /* NULL if it was never opened, and once the running job has all of it */
    enum run_input_state state;
    int writers;
    struct fault *failure; /* of a write, so that the run must not start */

    /* Attaching kept work again drops what was on its way. */
    bool has_gap;    /* so the present writers can neither go on nor end it */
    bool was_closed; /* by its last writer, with nothing missing */

    int64_t fed; /* of the spool, to the job */
    bool is_feeding;
    struct bytes_waiter read;
    struct waiter flushed;
    struct waitlist drained; /* room for more; or the end, as a fault */
};

void run_input_finish(struct run_input *input);

/* Open it before the run starts, or while it is INPUT_OPEN. The last close during a run ends it. */
void run_input_open(struct run_input *input);
void run_input_close(struct run_input *input);

/* Writers should wait on `drained` while there is no room; a write still takes 8 MiB. */
bool run_input_has_room(const struct run_input *input);
bool run_input_write(struct run_input *input, const void *bytes, size_t size, struct fault *fault);

/* Before each launch. False if the input is not whole. */
bool run_input_prepare(struct run_input *input, struct guest_script *script, struct fault *fault);

/* Passes on what the job has room for. Call it after a launch, a start, and `sent`. */
void run_input_feed(struct run_input *input);

/* It has been attached. `is_awaited` unless the guest has had the input's end. */
void run_input_resume(struct run_input *input, bool is_awaited);

/* The session has ended. */
void run_input_stop(struct run_input *input);
