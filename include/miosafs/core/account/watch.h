/* Keeps facts fresh for those who watch. Nothing is asked while there is no watch. */
#pragma once

#include "miosafs/core/account/sandbox.h"

/* Zero it. */
struct watch {
    struct poller *poller;   /* NULL unless it has begun */
    struct sandbox *sandbox; /* borrowed; NULL for the whole account */
    GList link;
    struct waiter refresh;
};

/* Each does nothing the second time. */
void watch_begin(struct watch *watch, struct account *account, struct sandbox *sandbox);
void watch_end(struct watch *watch);

/* Why its facts are not being kept fresh, or NULL. */
const struct fault *watch_trouble(const struct watch *watch);
