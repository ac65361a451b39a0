/* The data of a store that failed: STATE_DIR/unsaved/NAME, described by NAME.about. */
#pragma once

#include "node.h"

/* It must last until `done`. */
struct unsaved_data {
    char *guest_path;
    int spool;     /* or -1 */
    GBytes *bytes; /* in place of the spool, or NULL */
    int64_t offset, size;
    bool appends;
    bool is_incomplete;       /* a write has failed */
    GArray *extents;          /* if only these parts are new; else NULL */
    const char *earlier_path; /* of an attempt that this one replaces, or NULL */
};

struct unsaved_outcome {
    const char *path;
    bool is_saved;
    bool spent_spool; /* saving took its room, so that it cannot be sent again */
};

/* Says in `errors` where it is. `done` may come at once. */
void unsaved_save(struct ws_node *node, const struct unsaved_data *data, const struct fault *why,
                  void (*done)(void *context, const struct unsaved_outcome *outcome),
                  void *context);
