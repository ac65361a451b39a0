/* A `ctl` file: a table of verbs. All lines of a write are checked before the first one runs. */
#pragma once

#include "miosafs/fs/tree.h"

/* For a verb that says how long a read waits. */
#define DEADLINE_MAX_MS 3600000

/* One line, checked. */
struct order {
    const struct verb *verb;
    char **arguments;
    bool is_first;
    int64_t number;
    struct api_blueprint blueprint;
};

/* A table ends with a row that has no name. */
struct verb {
    const char *name, *usage, *summary;
    unsigned arguments_min;
    bool takes_more;    /* than `arguments_min` */
    bool takes_hash;    /* a word that begins with # is no comment */
    bool makes_name;    /* its first argument */
    bool attaches;      /* the place's kept work, first */
    bool syncs;         /* what the mount has written to the sandbox's files, first */
    bool confirms_name; /* `check` is repeated, where only a channel has vouched for the name */
    int64_t min, max;   /* if `max` is set, the argument is a number in this range */
    bool (*check)(const struct place *place, struct order *order, struct fault *fault);

    /* Optional: what is known to make it fail, for a rename, which does not wait for `run`. */
    bool (*foresee)(const struct place *place, const struct order *order, struct fault *fault);

    /* Optional: whether it first waits for the place's session to have started. */
    bool (*awaits_start)(const struct order *order);

    void (*run)(const struct place *place, const struct order *order, struct waiter *waiter);
};

extern const struct sink ctl_sink;
extern const struct verb mount_verbs[], sandbox_verbs[], terminal_verbs[], command_verbs[];

GBytes *ctl_text(const struct place *place);

/* For `awaits_start`. */
bool ctl_always(const struct order *order);

#define CTL_ENTRY(table)                                                                           \
    .name = "ctl", .text = ctl_text, .sink = &ctl_sink, .verbs = (table),                          \
    .attaching = NEVER_ATTACHES
