/* A directory in exec/: a script that is being written, and its runs. */
#pragma once

#include "miosafs/core/exec/run.h"
#include "miosafs/core/session/reading.h"

#define COMMANDS_MAX 4096

/*
 * Reference-counted. The sandbox holds one reference for as long as the directory exists.
 *
 * Invariants: only `latest` can be under way, and a kept run's output is no pipe.
 */
struct command {
    struct sandbox *sandbox;
    char *name;
    bool listed;
    struct waiter must_end;
    int64_t timeout_sec;
    bool must_not_wake, goes_with_reader;
    struct reading_terms terms;
    struct run *latest; /* NULL before the first */
    struct run *next;   /* unstarted, so that readers can wait on it; it has most settings */
    GByteArray *draft;  /* while `cmd` is open for writing */
    bool draft_refused;
};

/* Borrowed, or NULL. */
struct command *commands_find(const struct sandbox *sandbox, const char *name);

/* Borrowed. The caller unrefs the array. */
GPtrArray *commands_list(const struct sandbox *sandbox);

bool commands_add(struct sandbox *sandbox, const char *name, struct fault *fault);

/* The same for one that an earlier mount kept. Its run is left detached. */
bool commands_restore(struct sandbox *sandbox, const struct kept_work *work, struct fault *fault);

struct command *command_ref(struct command *command);
void command_unref(struct command *command);

/* Kills a running one and removes the directory. */
void command_remove(struct command *command);

/* The run that an open made now should see, borrowed. It may not have started. */
struct run *command_run(const struct command *command);

/* For the run that is under way, if any, and for all later ones. */
void command_keep(struct command *command, bool is_kept, struct waiter *waiter);
bool command_set_timeout(struct command *command, int64_t timeout_sec, struct fault *fault);

/* For all later runs. */
bool command_use_pipes(struct command *command, struct fault *fault);

/* The run that input is for if `stdin` is opened now, borrowed; NULL if it cannot be. */
struct run *command_input_run(const struct command *command, struct fault *fault);

/* One writer at a time, and none during a run. Ending the draft runs it, if it holds anything. */
bool command_begin_draft(struct command *command, struct fault *fault);
bool command_write_draft(struct command *command, const void *bytes, size_t size,
                         struct fault *fault);
bool command_draft_will_run(const struct command *command);
void command_truncate_draft(struct command *command, size_t size);
void command_end_draft(struct command *command);

/* `result` or `since/`, of the run that an open sees now. One that does not wait answers at once.
 */
void command_read(struct command *command, struct reading_request request,
                  struct bytes_waiter *waiter);
bool command_result_is_pending(const struct command *command); /* a read now may wait */
