/* The mount's limits on what it remembers of all its guests: listings, and small files' content. */
#include "node.h"

#include <assert.h>
#include <string.h>

#define NODES_MAX 100000
/* A directory that is in use is not forgotten, however large. */
#define IN_USE_MS 2000
#define CONTENT_MAX ((size_t)32 * 1024 * 1024)
#define CONTENT_OVERHEAD 128
#define CONTENT_IDLE_MS 30000

struct cached_content {
    GBytes *bytes;
    GList link;
};

/*
 * `node_count` counts all nodes, and no node is in a queue twice. `content_size` is the sum over
 * `contents`, with CONTENT_OVERHEAD for each, and is at most CONTENT_MAX.
 */
static GQueue directories, contents; /* of nodes, the least recently used first */
static size_t node_count, content_size;
static struct timer trimming, emptying;

static void check_cache(void) {
    assert(directories.length <= node_count && contents.length <= node_count);
    assert(content_size >= (size_t)contents.length * CONTENT_OVERHEAD);
    assert(content_size <= (contents.length > 0 ? CONTENT_MAX : 0));
}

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

void cache_drop_content(struct ws_node *node) {
    g_autofree struct cached_content *content = g_steal_pointer(&node->content);
    if (!content)
        return;
    g_queue_unlink(&contents, &content->link);
    content_size -= g_bytes_get_size(content->bytes) + CONTENT_OVERHEAD;
    g_bytes_unref(content->bytes);
    if (contents.length == 0)
        timer_stop(&emptying);
}

void cache_forget(struct ws_node *node) {
    cache_drop_content(node);
    if (node->directory && node->directory->link.data)
        g_queue_unlink(&directories, &node->directory->link);
    assert(node_count > 0);
    if (--node_count == 0)
        timer_stop(&trimming);
    check_cache();
}

GBytes *cache_find_content(const struct ws_node *node) {
    return node->content ? node->content->bytes : NULL;
}

static void drop_all_content(void *unused G_GNUC_UNUSED) {
    while (contents.head)
        cache_drop_content(contents.head->data);
}

void cache_put_content(struct ws_node *node, GBytes *bytes) {
    struct cached_content content = {g_bytes_ref(bytes), .link.data = node};
    cache_drop_content(node);
    node->content = g_memdup2(&content, sizeof content);
    g_queue_push_tail_link(&contents, &node->content->link);
    content_size += g_bytes_get_size(bytes) + CONTENT_OVERHEAD;
    timer_start(&emptying, CONTENT_IDLE_MS, drop_all_content, NULL);
    while (content_size > CONTENT_MAX)
        cache_drop_content(contents.head->data);
    check_cache();
}

void cache_apply_step(struct ws_node *node, struct file_step step, const void *bytes) {
    bool empties = step.offset == STEP_RESIZES && step.size == 0;
    GBytes *old = empties ? NULL : cache_find_content(node);
    size_t old_size = old ? g_bytes_get_size(old) : 0;
    int64_t size = file_step_size_after(step, (int64_t)old_size);
    if ((!old && !empties) || size > FILE_WRITE_BYTES_MAX) {
        cache_drop_content(node);
        return;
    }
    old = old ? g_bytes_ref(old) : g_bytes_new(NULL, 0);
    cache_drop_content(node);
    GByteArray *image = g_byte_array_set_size(g_bytes_unref_to_array(old), (guint)size);
    if ((size_t)size > old_size)
        memset(image->data + old_size, 0, (size_t)size - old_size);
    if (bytes && step.size > 0)
        memcpy(image->data + (step.offset == STEP_APPENDS ? (int64_t)old_size : step.offset), bytes,
               (size_t)step.size);
    g_autoptr(GBytes) content = g_byte_array_free_to_bytes(image);
    cache_put_content(node, content);
}
