/* The mount's limit on the names that it remembers of all its guests. */
#include "content.h"

#include <assert.h>

#define NODES_MAX 100000
/* A directory that is in use is not forgotten, however large. */
#define IN_USE_MS 2000

/* `node_count` counts all nodes, and no node is in the queue twice. */
static GQueue directories; /* of nodes, the least recently used first */
static size_t node_count;
static struct timer trimming;

static void trim(void *unused G_GNUC_UNUSED) {
    for (struct ws_node *oldest;
         node_count > NODES_MAX / 10 * 9 && (oldest = g_queue_peek_head(&directories));) {
        if (clock_ms() - oldest->directory->used_at < IN_USE_MS && node_count < 2 * NODES_MAX)
            return;
        if (directories.length == 1)
            return;
        g_queue_unlink(&directories, &oldest->directory->link);
        oldest->directory->link.data = NULL;
        node_forget_listing(oldest);
    }
}

void cache_touch(struct ws_node *node) {
    struct ws_directory *directory = node->directory;
    if (directory->link.data)
        g_queue_unlink(&directories, &directory->link);
    directory->link.data = node;
    directory->used_at = clock_ms();
    g_queue_push_tail_link(&directories, &directory->link);
}

void cache_note_released(struct ws_node *node) {
    if (node->directory->link.data)
        return;
    node->directory->link.data = node;
    g_queue_push_head_link(&directories, &node->directory->link);
}

void cache_count(void) {
    if (++node_count > NODES_MAX && !timer_is_running(&trimming))
        timer_start(&trimming, 0, trim, NULL);
}

void cache_forget(struct ws_node *node) {
    content_drop(node);
    if (node->directory && node->directory->link.data)
        g_queue_unlink(&directories, &node->directory->link);
    assert(node_count > 0);
    if (--node_count == 0)
        timer_stop(&trimming);
    assert(directories.length <= node_count);
}
