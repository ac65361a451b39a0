/* Feeds: samples that guests send unasked, for `watch/metrics` and `watch_all`. */
#pragma once

#include "miosafs/base/lines.h"
#include "miosafs/core/account/sandbox.h"

struct feed_reader {
    struct line_reader lines;
    struct feed *feed; /* NULL once its lines have ended */
    GList link;
};

/* False, with ENOTSUP, if the sandbox is known to have no channel. Close it either way. */
bool feed_open(struct feed_reader *reader, struct sandbox *sandbox, struct fault *fault);
void feed_close(struct feed_reader *reader);

/* Gives every sandbox a feed, from now on. */
void feeds_watch_all(struct account *account);

/* As metrics_sample, but it never probes. */
void feed_await_report(struct sandbox *sandbox, struct waiter *waiter);
