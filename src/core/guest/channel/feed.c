/* A feed's place on the channel: the least of its users, which gives way to all others. */
#include "channel_private.h"

void feed_carry(struct sandbox *sandbox, const struct guest_feed *feed) {
    struct channel *channel = channel_of(sandbox);
    channel->feed = feed;
    if (feed && channel->state == CHANNEL_CLOSED)
        channel_want(channel);
    traffic_send(channel);
    channel_review(channel);
}

enum guest_link feed_link(const struct sandbox *sandbox) {
    const struct channel *channel = channel_find(sandbox);
    if (channel && channel->state != CHANNEL_CLOSED)
        return channel->state == CHANNEL_OPEN ? GUEST_LINKED : GUEST_LINKING;
    return channel && channel->start == BRIDGE_START_RUNS && channel->has_worked
               ? GUEST_FREE_TO_LINK
               : GUEST_UNLINKED;
}

bool feed_make_room(struct sandbox *sandbox, struct waiter *deleted) {
    const struct channel *own = channel_find(sandbox);
    /* On SOMA the limit is the sandbox's own. */
    if ((own && channel_only_feeds(own)) || sandbox_runs_soma(sandbox))
        return false;
    struct channel *youngest = NULL;
    GHashTableIter all;
    g_hash_table_iter_init(&all, sandbox->account->by_id);
    for (void *other; g_hash_table_iter_next(&all, NULL, &other);) {
        struct channel *channel = channel_find(other);
        if (channel && channel->state == CHANNEL_OPEN && channel_only_feeds(channel) &&
            (!youngest || channel->opened_at > youngest->opened_at))
            youngest = channel;
    }
    if (youngest)
        channel_give_way(youngest, deleted);
    return youngest != NULL;
}
