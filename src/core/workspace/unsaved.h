/* What could not be delivered: STATE_DIR/unsaved/NAME, described by NAME.about. */
#pragma once

#include "miosafs/core/account/sandbox.h"
#include "miosafs/core/guest/files.h"

struct unsaved_data {
    struct sandbox *sandbox;
    enum file_tree tree;
    char *path;         /* in the tree */
    GPtrArray *batches; /* in order; they must last until `done` */
    bool is_new;        /* the first would have made the file */
    bool is_incomplete; /* its writer had more, and was refused */

    /* For a journal's. The first two stand in for a sandbox that is gone. */
    struct account *account;
    const char *sandbox_id;
    char *change; /* what is noted if there are no bytes to keep; if NULL, nothing is */
};

/* Takes the path, the array and the change. Says in `errors` where it is. */
void unsaved_save(const struct unsaved_data *data, const struct fault *why,
                  void (*done)(void *context, bool is_kept), void *context);
