/* A directory in exec/: a script that is being written, and its runs. */
#pragma once

#include "miosafs/core/run.h"

#define COMMANDS_MAX 4096
#define SCRIPT_MAX (64 * 1024)
#define COMMAND_TIMEOUT_MAX_S 86400

/* Reference-counted. The sandbox holds one reference for as long as the directory exists. */
struct command {
    struct sandbox *sandbox;
    char *name;
    bool listed;
    int64_t timeout_sec;
    struct run *latest; /* NULL before the first */
    struct run *next;   /* unstarted, so that readers can wait on it */
    GByteArray *draft;  /* while `cmd` is open for writing */
    bool draft_refused;
};

/* Borrowed, or NULL. */
struct command *commands_find(const struct sandbox *sandbox, const char *name);

/* Borrowed. The caller unrefs the array. */
GPtrArray *commands_list(const struct sandbox *sandbox);

bool commands_add(struct sandbox *sandbox, const char *name, struct fault *fault);
void commands_remove_all(struct sandbox *sandbox);

struct command *command_ref(struct command *command);
void command_unref(struct command *command);

/* Kills a running one and removes the directory. */
void command_remove(struct command *command);

/* The run that an open made now should see, borrowed. It may not have started. */
struct run *command_run(const struct command *command);

/* One writer at a time, and none during a run. Ending the draft runs it, if it holds anything. */
bool command_begin_draft(struct command *command, struct fault *fault);
bool command_write_draft(struct command *command, const void *bytes, size_t size,
                         struct fault *fault);
void command_truncate_draft(struct command *command, size_t size);
void command_end_draft(struct command *command);
