/* A `ctl` file: a table of verbs. All lines of a write are checked before the first one runs. */
#pragma once

#include "miosafs/fs/tree.h"

/* One line, checked. */
struct order {
    const struct verb *verb;
    char **arguments;
    int64_t number;
    struct api_blueprint blueprint;
};

/* A table ends with a row that has no name. */
struct verb {
    const char *name, *usage, *summary;
    unsigned arguments_min;
    bool takes_more;  /* than `arguments_min` */
    bool takes_hash;  /* a word that begins with # is no comment */
    int64_t min, max; /* if `max` is set, the argument is a number in this range */
    bool (*check)(const struct place *place, struct order *order, struct fault *fault);
    void (*run)(const struct place *place, const struct order *order, struct waiter *waiter);
};

extern const struct sink ctl_sink;
extern const struct verb mount_verbs[], sandbox_verbs[], terminal_verbs[], command_verbs[];

GBytes *ctl_text(const struct place *place);

#define CTL_ENTRY(table) .name = "ctl", .text = ctl_text, .sink = &ctl_sink, .verbs = (table)
