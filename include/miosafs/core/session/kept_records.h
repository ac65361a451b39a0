/* STATE_DIR/kept/SANDBOX_ID/ID: a key file for each kept job, so that later mounts can list it. */
#pragma once

#include "miosafs/core/account/sandbox.h"

struct kept_work {
    uint64_t id;
    bool is_terminal;
    const char *name;        /* not checked */
    int64_t may_start_until; /* an earlier mount may be starting it until then */
    bool is_recorded;
};

enum kept_content {
    KEPT_ABSENT,
    KEPT_STARTING,
    KEPT_STARTED,
};

/* Touches no disk. Failures that no waiter hears of go to `errors`. */
struct kept_record *kept_record_create(struct sandbox *sandbox, const struct kept_work *work);

/* Off the loop, and the mount does not end before it. `waiter` may be NULL. */
void kept_record_save(struct kept_record *record, enum kept_content content, struct waiter *waiter);

/* What was last asked for stays on disk. Accepts NULL. */
void kept_record_release(struct kept_record *record);

/* Offers the records of this account's sandboxes. Others stay for 30 days after their last use. */
void kept_records_load(struct account *account,
                       void (*found)(struct sandbox *sandbox, const struct kept_work *work));
