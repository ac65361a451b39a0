/* One running bubblewrap, seen from the server. Calls block; use it from one thread at once. */
#pragma once

#include "miosafs/local/jail/layout.h"
#include "miosafs/local/jail/message.h"

struct jail;

/* Returns once its init is ready. NULL on failure, with bubblewrap's own words. */
struct jail *jail_start(const struct jail_layout *layout, struct local_error *error);

/* Returns once none of its processes is left. Accepts NULL. */
void jail_stop(struct jail *jail);

/* These four never block, and any thread may call them. An ended jail is still to be stopped. */
void jail_end(const struct jail *jail);
bool jail_is_alive(const struct jail *jail);
bool jail_is_empty(const struct jail *jail);   /* only init is known to run in it */
char *jail_proc_path(const struct jail *jail); /* or NULL; the caller frees it */

/* On failure there is nothing to finish. */
bool jail_submit(struct jail *jail, const struct jail_request *request,
                 struct jail_operation *operation, struct local_error *error);

/* Refuses with what `code`, an errno met in the guest at `path`, means to a client. */
bool jail_refuse_path(struct local_error *error, int code, const char *path);

/* Copies one sandbox's files to another's directory, from inside a guest made for the purpose. */
bool jail_copy_files(const char *origin, const char *directory, struct local_error *error);
