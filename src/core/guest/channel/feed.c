/* A feed's place on the channel. It is the least of its users, and yields its terminal to all. */
#include "channel_private.h"

void channel_feed(struct sandbox *sandbox, const struct channel_feed_events *feed) {
    struct channel *channel = channel_of(sandbox);
    channel->feed = feed;
    if (feed && channel->state == CHANNEL_CLOSED)
        channel_want(channel);
    traffic_send(channel);
    channel_review(channel);
}

bool channel_is_closed(const struct sandbox *sandbox) {
    const struct channel *channel = channel_find(sandbox);
    return !channel || channel->state == CHANNEL_CLOSED;
}

bool channel_opens_without_input(const struct sandbox *sandbox) {
    const struct channel *channel = channel_find(sandbox);
    return channel && channel->history.start == BRIDGE_START_RUNS &&
           channel->history.proof != PROOF_NONE;
}

static bool only_feeds(const struct channel *channel) {
    return channel && channel->feed && g_hash_table_size(channel->jobs) == 0 &&
           channel->queries.length == 0;
}

bool channel_free_terminal(struct sandbox *sandbox, struct waiter *deleted) {
    /* A feed displaces no other, and another sandbox's terminal is no help against its own limit.
     */
    if (only_feeds(channel_find(sandbox)) || sandbox_runtime(sandbox)->has_one_terminal)
        return false;
    struct channel *youngest = NULL;
    GHashTableIter all;
    g_hash_table_iter_init(&all, sandbox->account->by_id);
    for (void *other; g_hash_table_iter_next(&all, NULL, &other);) {
        struct channel *channel = channel_find(other);
        if (only_feeds(channel) && channel->state == CHANNEL_OPEN &&
            (!youngest || channel->connection.hello_at > youngest->connection.hello_at))
            youngest = channel;
    }
    struct fault fault;
    fault_set(&fault, EDQUOT, "close some terminals",
              "the organization has too many terminals, so the feed gave up its own");
    if (youngest)
        channel_close(youngest, ON_NO_TERMINAL, &fault, deleted);
    return youngest != NULL;
}
