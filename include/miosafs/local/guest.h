/* One running bubblewrap, seen from the server. Calls block; use a guest from one thread at once.
 */
#pragma once

#include "miosafs/local/jail.h"
#include "miosafs/local/message.h"

struct guest;

/* Returns once its init is ready. NULL on failure, with bubblewrap's own words. */
struct guest *guest_start(const struct jail *jail, struct refusal *refusal);

/* Returns once none of its processes is left. Accepts NULL. */
void guest_stop(struct guest *guest);
bool guest_is_alive(const struct guest *guest);

/* An order that init has taken up. It stays valid after its guest stops, and then reads as ended.
 */
struct job {
    int channel;
    int fds[REPORT_FDS];
};

/* On failure there is nothing to finish. */
bool guest_order(struct guest *guest, const struct order *order, struct job *job,
                 struct refusal *refusal);
void job_finish(struct job *job);

/* Refuses with what `code`, an errno met in the guest at `path`, means to a client. */
bool guest_refuse_path(struct refusal *refusal, int code, const char *path);

/* Copies one sandbox's files to another's directory, from inside a guest made for the purpose. */
bool guest_copy_files(const char *origin, const char *directory, struct refusal *refusal);
