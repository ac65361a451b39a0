/* A feed's place on the channel; and how a feed or an unused channel gives up its terminal. */
#include "channel_private.h"

void channel_feed(struct sandbox *sandbox, const struct channel_feed_events *feed) {
    struct channel *channel = channel_of(sandbox);
    channel->feed = feed;
    if (feed && channel->state == CHANNEL_CLOSED)
        channel_want(channel);
    traffic_send(channel);
    channel_review(channel);
}

GBytes *channel_health(const struct sandbox *sandbox, int64_t age_max_ms) {
    const struct channel *channel = channel_find(sandbox);
    return channel && clock_ms() - channel->health_at <= age_max_ms ? channel->health : NULL;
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
    return channel && channel->feed && !channel_has_users(channel);
}

/* A feed displaces no other, and no channel that was just in use. */
static bool gives_way(const struct channel *channel, bool is_to_feed) {
    if (!channel || channel->state != CHANNEL_OPEN)
        return false;
    return is_to_feed ? !channel->feed && channel_is_at_rest(channel) : !channel_has_users(channel);
}

/* The longest unused goes first, and then the youngest feed. */
static bool gives_way_sooner(const struct channel *one, const struct channel *other) {
    if (!one->feed != !other->feed)
        return !one->feed;
    return one->feed ? one->connection.hello_at > other->connection.hello_at
                     : one->used_at < other->used_at;
}

bool channel_free_terminal(struct sandbox *sandbox, struct waiter *deleted) {
    /* Another sandbox's terminal is no help against a limit of its own. */
    if (sandbox_runtime(sandbox)->has_one_terminal)
        return false;
    bool is_for_feed = only_feeds(channel_find(sandbox));
    struct channel *first = NULL;
    GHashTableIter all;
    g_hash_table_iter_init(&all, sandbox->account->by_id);
    for (void *other; g_hash_table_iter_next(&all, NULL, &other);) {
        struct channel *channel = channel_find(other);
        if (gives_way(channel, is_for_feed) && (!first || gives_way_sooner(channel, first)))
            first = channel;
    }
    struct fault fault;
    fault_set(&fault, EDQUOT, "close some terminals",
              "the organization has too many terminals, so the feed gave up its own");
    if (first)
        channel_close(first, ON_NO_TERMINAL, &fault, deleted);
    return first != NULL;
}
