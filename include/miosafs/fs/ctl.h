/* A `ctl` file: a table of verbs. All lines of a write are checked before the first one runs. */
#pragma once

#include "miosafs/fs/tree.h"

/* For a verb that says how long a read waits. */
#define DEADLINE_MAX_MS 3600000

/* One line of a write. It is gone once its waiter has been woken. */
struct ctl_request {
    const struct place *place; /* the `ctl`, with its sandbox, terminal or command */
    const struct verb *verb;
    char **arguments;        /* ends with NULL */
    const char *text;        /* all of them, as they were written */
    struct waitlist *closed; /* woken when the writer's open ends; NULL for a rename */
    bool is_first;           /* in its write */
    int64_t number;          /* the first argument, if the verb has `max` */
    struct api_blueprint blueprint;
};

/* It needs `name`, `summary`, and `run` or `apply`. A table ends with a row that has no name. */
struct verb {
    const char *name, *usage, *summary;
    unsigned arguments_min;
    bool takes_more;    /* than `arguments_min` */
    bool takes_hash;    /* a word that begins with # is no comment */
    bool makes_name;    /* its first argument is a new name, which may not come twice */
    bool attaches;      /* to the place's kept work, before it runs */
    bool syncs;         /* what the mount has written to the sandbox's files, before it runs */
    bool confirms_name; /* `check` is repeated on fresh facts, as an open channel lets them age */
    bool is_typing;     /* only its failures are traced, as the times of keys betray passwords */
    int64_t min, max;   /* if `max` is set, the first argument is a number in this range */
    int variant;        /* tells apart the rows that share a function */

    /* Refuses bad input. It may fill in `number` and `blueprint`. */
    bool (*check)(struct ctl_request *request, struct fault *fault);

    /* A rename onto `ctl` does not wait for `run`, so this refuses what is known to fail there. */
    bool (*precheck)(const struct ctl_request *request, struct fault *fault);

    /* Whether it first waits for the place's session to have started. */
    bool (*awaits_start)(const struct ctl_request *request);

    /* The work. `run` wakes the waiter, now or later; `apply` stands in if it never waits. */
    bool (*apply)(const struct ctl_request *request, struct fault *fault);
    void (*run)(const struct ctl_request *request, struct waiter *waiter);
};

extern const struct sink ctl_sink;
extern const struct verb mount_verbs[], sandbox_verbs[], terminal_verbs[], command_verbs[];

/* What reading a `ctl` gives, and one line of that. */
GBytes *ctl_text(const struct place *place);
void ctl_append_verb(GString *out, const char *name, const char *usage, const char *summary);

/* For `awaits_start`. */
bool ctl_always(const struct ctl_request *request);

/* For the `run` of terminals and commands alike. */
void ctl_set_deadline(const struct ctl_request *request, struct waiter *waiter);
void ctl_set_until(const struct ctl_request *request, struct waiter *waiter);

/* A signal's name or number, if any, becomes `number`; the default is SIGKILL. */
bool ctl_check_signal(struct ctl_request *request, struct fault *fault);

/* tree/preparation.c */
bool ctl_check_text(struct ctl_request *request, struct fault *fault);
bool ctl_check_variable(struct ctl_request *request, struct fault *fault);
bool ctl_set_directory(const struct ctl_request *request, struct fault *fault);
bool ctl_set_variable(const struct ctl_request *request, struct fault *fault);
bool ctl_add_to_script(const struct ctl_request *request, struct fault *fault);

/* tree/ports.c */
bool ctl_check_forward(struct ctl_request *request, struct fault *fault);
bool ctl_forward(const struct ctl_request *request, struct fault *fault);
void ctl_unforward(const struct ctl_request *request, struct waiter *waiter);
bool ctl_check_reverse(struct ctl_request *request, struct fault *fault);
void ctl_reverse(const struct ctl_request *request, struct waiter *waiter);
bool ctl_check_unreverse(struct ctl_request *request, struct fault *fault);
bool ctl_unreverse(const struct ctl_request *request, struct fault *fault);

#define TEXT_ARGUMENT 1, .takes_more = true, .takes_hash = true
#define CD_VERB                                                                                    \
    "cd", "DIR", "before its start: the directory to start in", TEXT_ARGUMENT,                     \
        .check = ctl_check_text, .apply = ctl_set_directory
#define ENV_VERB                                                                                   \
    "env", "NAME=VALUE", "before its start: a variable, over those of the sandbox", TEXT_ARGUMENT, \
        .check = ctl_check_variable, .apply = ctl_set_variable
#define DEADLINE_VERB                                                                              \
    "deadline", "MS", "the longest that a read waits for the answer (at first 10000)", 1,          \
        .max = DEADLINE_MAX_MS, .run = ctl_set_deadline
#define UNTIL_VERB                                                                                 \
    "until", "[TEXT]",                                                                             \
        "have result and since/ return once the output has that text; or undo that",               \
        .takes_more = true, .takes_hash = true, .run = ctl_set_until

#define CTL_ENTRY(table)                                                                           \
    .name = "ctl", .text = ctl_text, .sink = &ctl_sink, .verbs = (table),                          \
    .attaching = NEVER_ATTACHES
