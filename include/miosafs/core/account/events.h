/* `watch/events`: what happens to the account's sandboxes, as lines of JSON. */
#pragma once

#include "miosafs/base/lines.h"
#include "miosafs/core/account/watch.h"

struct event_reader {
    struct line_reader lines;
    struct account *account;
    struct sandbox *sandbox; /* borrowed; NULL for the whole account */
    struct watch watch;
    GList link; /* `data` is set once it listens */
    struct waiter refreshed;
    struct waitlist listening;
};

/* It listens once the facts are fresh, so that it hears of no earlier change. */
void events_open(struct event_reader *reader, struct account *account, struct sandbox *sandbox,
                 struct waiter *listening);
void events_close(struct event_reader *reader);

/* A key of an event: a text, or a number that is not negative; with neither it is null. */
struct event_key {
    const char *name, *text;
    int64_t number;
};
#define TEXT_KEY(name, text) {(name), (text), -1}

/* `keys` ends with one that has no name. "destroyed" also ends the readers of that sandbox. */
void events_announce(struct sandbox *sandbox, const char *event, const struct event_key *keys);
